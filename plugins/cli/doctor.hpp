#pragma once

#include <algorithm>
#include <filesystem>
#include <string>
#include <vector>

#include "core/model/health.hpp"
#include "core/model/report.hpp"
#include "plugins/cli/screen.hpp"
#include "plugins/common/options/options.hpp"

namespace gputally {

/// Something that is wrong, and the commands that mend it. The doctor runs none of them.
struct Fault {
  std::string why;
  std::vector<std::string> commands;
  bool is_advice = false;  ///< Following it would help, and the host is healthy without.
};

/// How one source or agent is.
struct Finding {
  std::string subject;
  std::string state;
  std::string remark;  ///< Worth knowing, and no fault.
  std::vector<Fault> faults;
  /// False for an agent that nobody relies on for gputally. Its faults are then only the steps
  /// that would set it up.
  bool in_use = true;

  [[nodiscard]] bool healthy() const {
    return std::ranges::all_of(faults, &Fault::is_advice) || !in_use;
  }
};

struct Diagnosis {
  std::size_t gpus = 0;
  std::size_t owners = 0;
  std::vector<Finding> sources;
  std::vector<Finding> agents;

  [[nodiscard]] bool healthy() const;
};

/// If `required_agents` names any, only those are judged, and each must run gputally.
/// `watch_warning` is the collector's.
Diagnosis diagnose(const Report& report, const Options& options,
                   const std::vector<std::string>& required_agents,
                   const std::string& watch_warning);
std::string to_text(const Diagnosis& diagnosis, Screen screen);
std::string to_json(const Diagnosis& diagnosis);

constexpr std::size_t kLargestConfigMib = 16;

/// The lines of an agent's configuration, less comments.
std::vector<std::string> settings_in(std::string_view text);

/// An agent's settings: the lines of these files, and of the `.conf` files in these folders, less
/// comments. What cannot be read adds a fault.
std::vector<std::string> read_settings(const std::vector<std::filesystem::path>& places,
                                       std::vector<Fault>& faults);

/// Whether one of `settings` has all of `words`, in any letter case.
bool has_setting(const std::vector<std::string>& settings,
                 std::initializer_list<std::string_view> words);

// CMake picks the files that define these two.

/// The commands that mend a source with this cause. There are none if it needs no mending, or if no
/// command would do it.
std::vector<std::string> commands_for(Cause cause, const Report& report, const Options& options);

std::vector<Finding> examine_agents(const Options& options);

}  // namespace gputally
