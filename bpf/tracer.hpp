#pragma once

#include <memory>
#include <unordered_set>

#include "bpf/cgroup_sets.hpp"
#include "bpf/file_tracker.hpp"
#include "bpf/ring.hpp"

namespace gputally::bpf {

/// Keeps a table of processes up to date from loaded programs.
class Tracer {
 public:
  Tracer(const Host& host, std::vector<std::string> watch, std::unique_ptr<Programs> programs,
         const gt_config& config, bool hooks);

  /// One poll. Throws std::system_error.
  Read<TaskList> read(const TaskQuery& query);

 private:
  Read<TaskList> make_pass(const TaskQuery& query);
  /// Says whether the process is to be kept.
  bool settle(TracedTask& process, Nanos now);
  void count_requests(Nanos now);
  void write_hook_counts(TracedTask& process) const;

  const Host& host_;
  TracedTable table_;
  std::unique_ptr<Programs> programs_;
  bool hooks_;
  bool requests_;
  bool histogram_;
  Ring ring_;
  CgroupSets cgroups_;
  FileTracker files_;
  std::uint64_t dropped_ = 0;
  /// The processes in which gputally has run NVML, for as long as the table has them.
  std::unordered_set<ProcessKey, ProcessKey::Hash> own_children_;
};

}  // namespace gputally::bpf
