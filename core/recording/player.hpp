#pragma once

#include "core/engine/engine.hpp"
#include "core/ledger/ledger.hpp"
#include "core/support/file.hpp"

namespace gputally {

/// Gives the reports that an engine with these rules would have given while a recording was made.
/// It throws std::invalid_argument, naming the file and line, for what is no recording.
class Player {
 public:
  Player(File file, std::string path, const Rules& rules, Log log);

  /// Absent from the end of the recording on, and after a refusal.
  std::optional<Report> next();

 private:
  /// Takes the next line, with its newline if it has one. Empty at the end.
  std::string read_line(std::size_t limit);
  [[noreturn]] void refuse(const std::string& problem);

  File file_;
  std::string path_;
  Ledger ledger_;
  Log log_;
  std::int64_t line_number_ = 0;
};

}  // namespace gputally
