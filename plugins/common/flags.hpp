#pragma once

#include <optional>
#include <string>
#include <vector>

#include "plugins/common/options.hpp"

namespace gputally {

/// What a program's arguments ask for.
struct Invocation {
  std::string command;  ///< Empty for none.
  std::vector<Setting> settings;
  std::optional<std::int64_t> count;
  bool signal_on_stdin = true;
  std::optional<double> agent_interval;
  /// Set if there is only this to print, as for --help.
  std::string answer;
};

/// These throw std::invalid_argument with a message for the user.
Invocation parse_command_line(int argc, const char* const* argv);
Invocation parse_netdata_arguments(int argc, const char* const* argv);

}  // namespace gputally
