#pragma once

#include <string>
#include <string_view>

#include "core/model/source.hpp"
#include "plugins/common/options.hpp"

// What differs between operating systems. CMake picks the file that defines it.

namespace gputally {

std::string default_config_path();

/// This platform's sources, in order. Throws std::invalid_argument if an option does not fit the
/// host.
Sources make_sources(const Options& options);

/// For a program, after it has read the user's files and before it starts any thread: takes up the
/// privileges and limits that it was granted.
void raise_privileges(const Options& options);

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
