#pragma once

#include <memory>
#include <unordered_set>

#include "bpf/cgroup_sets.hpp"
#include "bpf/file_tracker.hpp"
#include "bpf/front_marks.hpp"
#include "bpf/request_tracker.hpp"
#include "bpf/ring.hpp"
#include "bpf/syscall_hooks.hpp"

namespace gputally::bpf {

/// Keeps a table of processes up to date from loaded programs.
class Tracer {
 public:
  /// `budget` is the share of a CPU that the syscall hooks may take. Throws std::system_error.
  Tracer(const Host& host, std::vector<std::string> watch, std::shared_ptr<Programs> programs,
         bool hooks, std::optional<double> budget);

  /// One poll. Throws std::system_error.
  Read<TaskList> read(const TaskQuery& query);

 private:
  Read<TaskList> make_pass(const TaskQuery& query);
  /// Says whether the process is to be kept.
  bool settle(TracedTask& process, Nanos now);
  struct Settled {
    std::vector<Task*> found;
    std::vector<TracedTask*> live;  ///< Those of them that have not exited.
  };
  /// Brings the table up to date with a pass's records.
  Settled settle_all(const std::vector<std::uint32_t>& listed, Nanos now);
  void write_hook_counts(TracedTask& process) const;
  /// From when the hooks have seen every ioctl.
  [[nodiscard]] Nanos ioctls_seen_since() const;

  const Host& host_;
  TracedTable table_;
  std::shared_ptr<Programs> programs_;
  bool hooks_;
  std::optional<SyscallHooks> syscalls_;
  RequestTracker requests_;
  FrontMarks fronts_;
  Ring ring_;
  CgroupSets cgroups_;
  FileTracker files_;
  std::uint64_t dropped_ = 0;
  bool is_table_whole_ = false;  ///< It has all that the passes so far have listed.
  /// The processes in which gputally has run NVML, for as long as the table has them.
  std::unordered_set<ProcessKey, ProcessKey::Hash> own_children_;
};

}  // namespace gputally::bpf
