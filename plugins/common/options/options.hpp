#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/ledger/rules.hpp"

namespace gputally {

enum class BpfMode : std::uint8_t { Auto, Trace, Poll, Off };

/// Each has defaults of its own.
enum class Frontend : std::uint8_t { CommandLine, Telegraf, Netdata, Collectd };

struct Options {
  Frontend frontend = Frontend::CommandLine;
  /// Seconds. Absent where the agent's own interval, or else the default, is to serve.
  std::optional<double> interval;
  std::vector<std::string> watch_cgroups;
  std::vector<std::string> devices;
  /// One of `devices` that is missing is reported and waited for, and not refused.
  bool waits_for_devices = false;
  BpfMode bpf = BpfMode::Auto;
  double overhead_percent = 1;
  bool runqueue_histogram = false;
  bool requests = true;
  std::string host_root = "/";
  std::string release_file = "/run/gputally.release";
  std::string job_map_dir;
  std::string state_dir;
  int keep_days = 90;
  std::string frameworks_path;
  std::string frameworks;  ///< The text of that file.
  std::string replay;
  std::vector<std::string> metrics;  ///< Patterns, for a MetricSelection.
  std::vector<std::string> identifier_labels;
  Rules rules;

  [[nodiscard]] double interval_or_default() const { return interval.value_or(2); }
  /// How long a source waits for a driver before it is called stalled.
  [[nodiscard]] std::chrono::milliseconds deadline() const {
    return std::chrono::milliseconds(
        static_cast<int>(std::clamp(interval_or_default() * 500, 250.0, 1000.0)));
  }
};

/// One option: a flag, a key in the config file, and a CamelCase key in collectd.
struct OptionInfo {
  std::string_view name;
  std::string_view value;  ///< How its value is written in help. Empty for a yes/no option.
  std::string_view fallback;
  std::string_view help;
  /// Throws std::invalid_argument, saying what was expected.
  std::function<void(Options&, std::string_view)> set;
  /// Set for an option that may be repeated.
  std::vector<std::string> Options::*list = nullptr;
};

std::span<const OptionInfo> option_table();

/// The config file that is read unless another is named. CMake picks the file that defines this.
std::string default_config_path();

/// One option as somebody wrote it.
struct Setting {
  std::string key;
  std::string value;
  std::string origin;  ///< Where, for messages: "/etc/gputally.conf, line 3". May be empty.
  bool bare = false;   ///< The key stood alone, which turns a yes/no option on.
  /// The value with the quotes and comment that it has in a config file. A list is read from this.
  std::optional<std::string> written;
};

/// The frontend's defaults, then the environment, then the config file, then `settings`, among
/// which the key `config` names that file. Throws std::invalid_argument with a message for the
/// user.
Options resolve_options(Frontend frontend, const std::vector<Setting>& settings);

}  // namespace gputally
