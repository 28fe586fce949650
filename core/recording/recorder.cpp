#include "core/recording/recorder.hpp"

#include <filesystem>
#include <utility>

#include "core/recording/format.hpp"

namespace gputally {

Recorder::Recorder(const std::string& path)
    : path_(path), file_(open_named_file("record", path, "ab")) {
  std::error_code not_regular;
  if (std::filesystem::file_size(path, not_regular) > 0 && !not_regular) {
    throw bad_file("record", path, "it exists; name a new file");
  }
}

void Recorder::add(ReportInput input) {
  for (Snapshot& snapshot : input.snapshots) {
    // The ledger keeps the last names that it was given.
    if (std::exchange(syscall_names_, snapshot.syscall_names) == snapshot.syscall_names) {
      snapshot.syscall_names.reset();
    }
  }
  // The header waits for this, so that a run that fails to start leaves nothing in the way.
  const std::string text =
      (std::exchange(begun_, true) ? "" : recording::header_line()) + recording::to_line(input);
  if (std::fwrite(text.data(), 1, text.size(), file_.get()) != text.size() ||
      std::fflush(file_.get()) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot write to " + printable(path_));
  }
}

}  // namespace gputally
