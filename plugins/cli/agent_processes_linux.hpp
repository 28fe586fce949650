#pragma once

#include <string>
#include <vector>

#include "core/linux/host/capabilities.hpp"
#include "core/support/directory.hpp"

namespace gputally {

/// A process in which gputally runs for an agent: collectd itself, or another agent's child.
struct ServingProcess {
  std::uint32_t pid = 0;
  /// The needed capabilities that it could not start with.
  Capabilities lacking = 0;
  /// Its agent hands capabilities on, as root or from an ambient set, so its file needs none.
  bool inherits_capabilities = false;
  /// Its file of gputally has been replaced or removed since it started.
  bool outdated = false;
  /// False for a collectd whose loaded plugins the caller may not see.
  bool certain = true;
};

struct AgentProcesses {
  bool running = false;
  std::vector<ServingProcess> serving;
};

/// What runs now of `telegraf`, `collectd` or `netdata`, on the host below `root`.
AgentProcesses find_agent_processes(const Directory& root, const std::string& agent);

}  // namespace gputally
