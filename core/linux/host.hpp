#pragma once

#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "core/linux/cgroup_mounts.hpp"
#include "core/linux/gpu_nodes.hpp"
#include "core/linux/process.hpp"
#include "core/support/directory.hpp"

namespace gputally {

/// What the Linux sources share. They run in turn on one thread, each adding to what the earlier
/// ones found. A job on a worker may use the directories, and nothing else.
struct Host {
  struct Settings {
    std::string root = "/";
    std::vector<std::string> watch;
    bool requests = true;
    /// How long a source waits for its worker.
    Nanos deadline = std::chrono::seconds(1);
  };

  /// Throws std::invalid_argument if the root has no `proc`.
  explicit Host(Settings given);

  /// The process with this key, new if need be.
  Process& process(ProcessKey key);
  /// Starts a poll of the tasks.
  void begin_pass();
  /// Ends a poll that listed every process but cannot see exits. One that has gone is published
  /// once more, so that its cgroup is read for what ended it, and is then forgotten.
  void retire_missing();
  /// For the source that reads the tasks. /proc is assumed until it says otherwise.
  void take_cgroup_paths_from(CgroupOrigin origin);
  void take_cgroup_paths_from_proc();

  const Settings settings;
  const std::shared_ptr<const Directory> root;
  const std::shared_ptr<const Directory> proc;
  /// gputally's own PID in `proc`, if it is there.
  const std::optional<std::uint32_t> self;
  /// `proc` shows this process's own PID namespace, so its PIDs may be passed to the kernel.
  const bool proc_is_ours;
  /// This process may read all of `proc`. A refusal then comes from a security policy or a
  /// sandbox, and no capability would mend it.
  const bool may_read_all;

  CgroupOrigin cgroup_origin{};
  CgroupMounts cgroup_mounts;
  GpuNodes nodes;
  Memberships memberships;
  std::unordered_map<ProcessKey, Process, ProcessKey::Hash> processes;
  /// Those in this poll's snapshot, from the identity source on.
  std::vector<Process*> published;
  /// The eBPF source has read this poll's tasks, so the /proc source need not.
  bool tasks_read = false;

 private:
  /// When this pass and the last one began, on the clock of process start times.
  std::optional<Nanos> pass_began_;
  std::optional<Nanos> last_pass_began_;
};

/// The host root, or a directory below it. Throws std::invalid_argument.
std::shared_ptr<const Directory> open_host_directory(const std::string& path);

/// The inode of this process's PID namespace; 0 if that is the host's.
std::uint64_t own_pid_namespace();

}  // namespace gputally
