#pragma once

#include <string>
#include <string_view>

#include "core/model/sampler.hpp"
#include "plugins/common/options/options.hpp"

// What differs between operating systems. CMake picks the file that defines it.

namespace gputally {

/// On Windows a program runs itself as its NVML child. If this is that run, the call never returns.
void serve_as_child_if_asked();

/// For the start of a program: switches off the privileges that came with its file, so that the
/// files that its caller names are opened with the caller's rights.
void suspend_privileges();

/// This platform's sampler. In a program of gputally's own this takes the privileges up,
/// and then gives up those that a poll does not need, so no thread may have started. Throws
/// std::invalid_argument if an option does not fit the host.
std::unique_ptr<Sampler> make_sampler(const Options& options);

/// A warning that names the entries of `watch-cgroups` that no cgroup's path has now. It is empty
/// if there are none, or if the cgroups cannot all be seen.
std::string check_watch_list(const Options& options);

/// The program's standard output, for its protocol alone. Whatever else is printed there from now
/// on, as a driver's library may, goes to standard error.
class ProtocolOutput {
 public:
  ProtocolOutput();

  /// Writes all of `text` at once. False if nobody reads any more.
  [[nodiscard]] bool write(std::string_view text) const;

  struct Size {
    std::size_t columns = 0;
    std::size_t lines = 0;
  };
  /// Absent unless it is a terminal.
  [[nodiscard]] std::optional<Size> terminal_size() const;

 private:
  int fd_;
};

/// Blocks for what comes next on standard input. Empty at its end.
std::string read_input();

}  // namespace gputally
