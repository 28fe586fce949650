#pragma once

#include "core/model/snapshot.hpp"
#include "core/support/file.hpp"

namespace gputally {

/// Writes a recording. Each line is whole on disk when `add` returns, so it may be killed at will.
class Recorder {
 public:
  /// Throws std::invalid_argument if the file cannot be made, or has something in it.
  explicit Recorder(const std::string& path);

  /// Throws std::runtime_error.
  void add(ReportInput input);

 private:
  std::string path_;
  File file_;
  bool begun_ = false;
  std::shared_ptr<const std::vector<std::string>> syscall_names_;
};

}  // namespace gputally
