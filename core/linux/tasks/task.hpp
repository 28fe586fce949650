#pragma once

#include <memory>
#include <string>
#include <vector>

#include "core/gpu/gpu_nodes.hpp"
#include "core/linux/host/cgroup_mounts.hpp"
#include "core/linux/host/membership.hpp"
#include "core/model/sampler.hpp"

namespace gputally {

/// A listening TCP socket.
struct Listener {
  std::uint32_t fd = 0;
  std::uint64_t inode = 0;
  std::int64_t queue = 0;
  std::optional<std::int64_t> limit;
};

/// What the kernel says of one process. Only the reader of tasks writes it. Each poll walks all
/// tasks many times, so what most walks look at comes first.
struct Task {
  ProcessKey key;
  bool born = false;  ///< The process started after the last poll.
  bool ran = false;   ///< The process has had a CPU since the last poll.
  bool exited = false;
  bool listed = false;  ///< A driver names the process.
  bool files_hidden = false;
  bool is_kin = false;  ///< The process belongs to the owner of a holder.
  std::shared_ptr<const Membership> cgroups;
  /// The holder that the process descends from and is named after, where no cgroup names an owner.
  const Task* ancestor = nullptr;
  std::vector<GpuFile> gpu_files;
  std::vector<Listener> listeners;
  /// A reader that cannot tell listeners from other sockets gives all their inodes, sorted.
  std::vector<std::uint64_t> sockets;
  std::uint64_t network_namespace = 0;
  std::string comm;
  std::optional<std::uint32_t> uid;
  std::uint64_t runs = 0;       ///< This changes when the process has run.
  std::uint64_t image = 0;      ///< This changes with an exec.
  std::uint64_t code_size = 0;  ///< This changes when a library is loaded.
  Readings readings;
  Counts syscalls;
  Counts waits;
  std::optional<Nanos> last_ioctl;
  std::optional<Nanos> exited_at;
  ThreadSigns thread_signs;
  /// If this is above 0, the task sums so many ended processes whose names were not kept.
  std::int64_t unnamed = 0;
  std::uint32_t parent = 0;  ///< The parent's PID.

  [[nodiscard]] bool holds_gpu() const { return !exited && (listed || !gpu_files.empty()); }
  [[nodiscard]] bool watched() const { return cgroups && cgroups->watched; }
  [[nodiscard]] bool covered() const { return !exited && (holds_gpu() || watched() || is_kin); }
  [[nodiscard]] TenantKey tenant() const {
    return cgroups && cgroups->tenant ? *cgroups->tenant : uid.value_or(0);
  }
  /// Whether the process keeps descriptors for others, as systemd and logind do.
  [[nodiscard]] bool is_keeper() const { return key.pid == 1 || comm == "systemd-logind"; }
  /// Whether the process runs a job or container for somebody else.
  [[nodiscard]] bool is_supervisor() const;
  /// A supervisor may keep a vendor's library open for its own accounts, which is no holding.
  [[nodiscard]] bool is_holder() const { return holds_gpu() && (listed || !is_supervisor()); }
};

/// The processes that are covered, and those whose coverage has just ended.
struct TaskList {
  /// They belong to the reader, and last until its next read. Each has its cgroups.
  std::vector<const Task*> tasks;
  CgroupOrigin cgroup_origin{};
  bool sees_all_holders = true;
  std::shared_ptr<const std::vector<std::string>> syscall_names;
  /// Start times count the time for which the host was suspended, and the poll's clock does not.
  std::optional<Nanos> suspended_for;
  std::optional<double> syscall_coverage;
  std::optional<Nanos> syscall_time;
};

/// What a reader of tasks is to look for.
struct TaskQuery {
  const GpuNodes& nodes;
  std::vector<std::uint32_t> listed;  ///< The PIDs that drivers name, sorted.
  /// The PID of the process in which gputally runs NVML. It holds every GPU, and is not reported.
  std::optional<std::uint32_t> own_child;
};

/// Reads tasks through eBPF. It is an interface so that nothing in `core` needs libbpf.
class TracingReader {
 public:
  static constexpr std::string_view kSource = "bpf";

  virtual ~TracingReader() = default;
  virtual Read<TaskList> read(const TaskQuery& query) = 0;
  /// False if it cannot work here, so that /proc must be read instead.
  [[nodiscard]] virtual bool in_use() const = 0;
};

}  // namespace gputally
