#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "plugins/common/options/options.hpp"

namespace gputally {

struct CommandInfo {
  std::string_view name;
  std::string_view arguments;  ///< As in a synopsis.
  std::string_view help;
};

inline constexpr std::string_view kPurpose =
    "Says who holds each GPU, whether they use it, how long it has sat idle, and what starves it.";

inline constexpr auto kCommands = std::to_array<CommandInfo>({
    {"top", "[--count N]", "The table, redrawn each interval."},
    {"report",
     "[OWNER] [--since 7d] [--by owner|user|namespace|account|gpu] [--format table|json|csv]",
     "The GPU time of ended and running owners, the most wasteful first."},
    {"json", "[--count N]", "One JSON object for each row and line."},
    {"telegraf", "[--signal stdin|none]", "Line protocol, for Telegraf's execd input."},
    {"doctor", "[--agent telegraf|collectd|netdata] [--json]",
     "Whether each source and agent works, and the commands that mend it."},
    {"record", "FILE [--count N] [--json]", "Write raw snapshots to FILE, for --replay."},
    {"slurm", "prolog|epilog", "Record a job's GPUs, from Slurm's Prolog and Epilog."},
    {"metrics", "", "The metric catalogue."},
});

/// The option that names the config file, which is no key in it.
OptionInfo config_option();

/// An option's help and default, as plain text.
std::string help_of(const OptionInfo& option);

/// What a program's arguments ask for.
struct Invocation {
  std::string command;  ///< Empty for none.
  std::vector<Setting> settings;
  std::optional<std::int64_t> count;
  bool signal_on_stdin = true;
  std::string recording;
  std::string slurm_hook;
  struct {
    std::string owner;
    std::optional<double> since_seconds;
    std::string by = "owner";
    std::string format = "table";
  } report;
  bool prints_json = false;
  std::vector<std::string> agents;  ///< Those that the doctor is to judge.
  std::optional<double> agent_interval;
  /// Set if there is only this to print, as for --help.
  std::string answer;
};

/// These throw std::invalid_argument with a message for the user.
Invocation parse_command_line(int argc, const char* const* argv);
Invocation parse_netdata_arguments(int argc, const char* const* argv);

}  // namespace gputally
