#pragma once

#include <map>

#include "core/linux/tasks/task_table.hpp"

namespace gputally::bpf {

/// What the hooks have counted for one thread, or for all of a process's, besides its histograms.
struct HookCounts {
  std::int64_t ioctls = 0;
  std::int64_t requests = 0;
  std::int64_t request_ns = 0;
  std::int64_t reply_writes = 0;
  std::int64_t wait_ns = 0;
  std::int64_t file_events = 0;  ///< Each is a reason to look at the descriptors again.

  HookCounts& operator+=(const HookCounts& more) {
    ioctls += more.ioctls;
    requests += more.requests;
    request_ns += more.request_ns;
    reply_writes += more.reply_writes;
    wait_ns += more.wait_ns;
    return *this;
  }
};

/// What one thread's last record said. Its counts start anew, in another run, if coverage lapses.
struct HookRun {
  std::uint64_t thread_start = 0;
  Nanos seen{};
  HookCounts counts;
  Counts histogram;  ///< Its syscalls or its waits.
};

/// What the hooks have counted for a process.
struct Hooked {
  HookCounts counts;
  /// By the thread's id and the moment at which the run began.
  std::map<std::pair<std::uint64_t, std::uint64_t>, HookRun> runs;
};

/// The descriptors that the last scan of a process found.
struct Probes {
  std::vector<std::uint32_t> fds;
  std::vector<GpuFile> unprobed;  ///< The GPUs' files beyond the room for probes.
};

/// A task, with what the eBPF reader keeps of it.
struct TracedTask : TaskEntry {
  std::uint32_t host_pid = 0;
  std::uint32_t host_parent = 0;
  std::uint64_t cgroup_key = 0;
  bool has_cgroups = false;  ///< `cgroups` is what `cgroup_key` stands for.
  bool serves = false;       ///< It has listened or answered, and so has request fields.
  std::uint32_t file_slots = 0;
  std::int64_t inflight = 0;
  Nanos reported{};  ///< When any record last told of the process.
  Nanos passed{-1};  ///< When the iterator last listed it.
  Nanos slept{-1};   ///< When the iterator last said that nothing had changed.
  std::optional<std::int64_t> scanned_events;
  std::unique_ptr<Probes> probes;  ///< It is null for most, which have no GPU and no listener.
  std::unique_ptr<Hooked> hooked;  ///< It is null until a hook has counted something.

  [[nodiscard]] HookCounts hook_counts() const { return hooked ? hooked->counts : HookCounts{}; }
  Hooked& make_hooked() {
    if (!hooked) hooked = std::make_unique<Hooked>();
    return *hooked;
  }
};

using TracedTable = TaskTable<TracedTask>;

}  // namespace gputally::bpf
