#include "plugins/cli/agent_processes_linux.hpp"

#include "core/support/text.hpp"
#include "plugins/cli/grants_linux.hpp"

namespace gputally {
namespace {

constexpr std::string_view kDeleted = " (deleted)";

/// A part of /proc/PID/status. Its lines of capabilities are like `CapEff:\t0000000000080004`.
struct ProcessStatus {
  std::string name;  ///< Empty for a process that has ended.
  std::int64_t parent = 0;
  bool root = false;
  Capabilities effective = 0;
  Capabilities bounding = 0;
  Capabilities ambient = 0;
};

std::string folder_of(std::int64_t pid) {
  return "proc/" + std::to_string(pid);
}

ProcessStatus read_status(const Directory& root, std::int64_t pid) {
  const std::string text = root.read(folder_of(pid) + "/status").or_empty();
  if (find_keyed(text, "State").value_or("").starts_with('Z')) return {};
  // A set that is not shown is not held against the process.
  const auto set = [&](std::string_view key) {
    return parse_number<Capabilities>(find_keyed(text, key).value_or(""), 16)
        .value_or(kNeededCapabilities);
  };
  return {.name = std::string(find_keyed(text, "Name").value_or("")),
          .parent = find_keyed_number(text, "PPid").value_or(0),
          .root = find_keyed_number(text, "Uid") == 0,
          .effective = set("CapEff"),
          .bounding = set("CapBnd"),
          .ambient = set("CapAmb")};
}

std::optional<ServingProcess> as_collectd(const Directory& root, std::uint32_t pid,
                                          const ProcessStatus& status) {
  const auto maps = root.read(folder_of(pid) + "/maps", kLargeFile);
  const bool outdated = maps && contains(*maps, "/gputally.so" + std::string(kDeleted));
  if (maps && !outdated && !contains(*maps, "/gputally.so\n")) return std::nullopt;
  return ServingProcess{.pid = pid,
                        .lacking = lacking_from(status.effective),
                        .outdated = outdated,
                        .certain = static_cast<bool>(maps)};
}

/// A program of gputally's own gives up the capabilities for eBPF once that is loaded. Its bounding
/// set still says whether it could have had them.
ServingProcess as_child(const Directory& root, std::uint32_t pid, const ProcessStatus& status) {
  const ProcessStatus parent = read_status(root, status.parent);
  const Capabilities for_reading = lacking_from(status.effective) & kReadingCapabilities;
  // Only root gets the wider capabilities that the bounding set may allow in their place.
  Capabilities allowed = status.root ? status.bounding : status.bounding & kNeededCapabilities;
  if (status.effective == 0) allowed = 0;
  const Capabilities for_tracing = lacking_from(allowed) & kTracingCapabilities;
  return {.pid = pid,
          .lacking = for_reading | for_tracing,
          .inherits_capabilities = status.root || lacking_from(parent.ambient) == 0,
          .outdated = root.read_link(folder_of(pid) + "/exe").or_empty().ends_with(kDeleted)};
}

}  // namespace

AgentProcesses find_agent_processes(const Directory& root, const std::string& agent) {
  AgentProcesses found;
  for (const std::uint32_t pid : root.list_numbers("proc").or_empty()) {
    const ProcessStatus status = read_status(root, pid);
    found.running = found.running || status.name == agent;
    if (agent == "collectd" && status.name == agent) {
      if (const auto process = as_collectd(root, pid, status)) found.serving.push_back(*process);
    }
    // Netdata 2 starts its plugins through a helper, so there the name alone must tell.
    if ((agent == "netdata" && status.name == "gputally.plugin") ||
        (agent == "telegraf" && status.name == "gputally" &&
         read_status(root, status.parent).name == agent)) {
      found.serving.push_back(as_child(root, pid, status));
    }
  }
  return found;
}

}  // namespace gputally
