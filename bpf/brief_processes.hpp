#pragma once

#include <map>
#include <tuple>
#include <unordered_map>
#include <unordered_set>

#include "bpf/cgroup_sets.hpp"
#include "bpf/traced_task.hpp"

namespace gputally::bpf {

/// Sums the processes that have started and ended since the last pass, as their records are read.
///
/// Such a process has no row, and counts only toward its owner. So those that are named alike are
/// added to the first of them, and a storm of forks costs the rest of the poll nothing. A tenant's
/// names are limited too: the processes past that go into a task that is `unnamed`.
class BriefProcesses {
 public:
  /// `listed` has the PIDs that drivers name, sorted. The task iterator has run at `now`.
  BriefProcesses(TracedTable& table, const CgroupSets& cgroups,
                 const std::vector<std::uint32_t>& listed, Nanos now)
      : table_(table), cgroups_(cgroups), listed_(listed), now_(now) {}

  /// Takes a process one of whose threads has been reported for the last time, and may erase it.
  void take(TracedTask& process);

 private:
  /// All that an owner is named from: the cgroups, the user, the parent and the program.
  using Naming =
      std::tuple<std::uint64_t, std::optional<std::uint32_t>, std::uint32_t, std::string>;

  /// The parent's PID if it is alive, so that the process may be named after it; else 0.
  std::uint32_t live_parent(const TracedTask& process);

  TracedTable& table_;
  const CgroupSets& cgroups_;
  const std::vector<std::uint32_t>& listed_;
  Nanos now_;
  std::map<Naming, TracedTask*> sums_;
  std::unordered_map<TenantKey, std::size_t> namings_;
  std::optional<std::unordered_set<std::uint32_t>> live_pids_;
};

}  // namespace gputally::bpf
