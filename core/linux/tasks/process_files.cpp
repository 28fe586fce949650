#include "core/linux/tasks/process_files.hpp"

#include "core/support/kept_file.hpp"

namespace gputally {

Result<ProcessFiles> ProcessFiles::open(const Directory& proc, std::uint32_t pid, bool keeps) {
  auto directory = proc.below(std::to_string(pid));
  if (!directory) return directory.error();
  const bool is_kept = keeps && directory->make_lasting();
  return ProcessFiles(std::move(*directory), pid, is_kept);
}

std::string ProcessFiles::path_of(Often which) const {
  // The process's own `io` would include the children that it has reaped.
  if (which == Often::Io) return "task/" + std::to_string(pid_) + "/io";
  if (which == Often::Stat) return "stat";
  return which == Often::Status ? "status" : "schedstat";
}

Result<std::string> ProcessFiles::read(Often which) {
  Descriptor& file = files_.at(static_cast<std::size_t>(which));
  if (is_kept_ && !file) {
    if (const auto opened = directory_.open_file(path_of(which))) file = copy_to_keep(*opened);
  }
  if (std::string text; file && read_from_start(file, text)) return text;
  return directory_.read_record(path_of(which));
}

}  // namespace gputally
