#pragma once

#include "core/engine/engine.hpp"
#include "core/ledger/ledger.hpp"
#include "core/recording/format.hpp"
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
  recording::LineCutter::Piece read_piece(std::size_t limit);
  [[noreturn]] void refuse(const std::string& problem);

  File file_;
  std::string path_;
  Ledger ledger_;
  Log log_;
  recording::LineCutter cutter_;
  std::int64_t line_number_ = 0;
  bool is_at_line_start_ = true;
};

}  // namespace gputally
