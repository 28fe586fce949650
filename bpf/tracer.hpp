#pragma once

#include <memory>

#include "bpf/cgroup_sets.hpp"
#include "bpf/file_tracker.hpp"
#include "bpf/ring.hpp"

namespace gputally::bpf {

/// Keeps the host's processes up to date from loaded programs.
class Tracer {
 public:
  Tracer(Host& host, std::unique_ptr<Programs> programs, const gt_config& config, bool hooks);

  /// One poll. Gives the number of events that were lost since the last.
  std::int64_t read(const Snapshot& snapshot);

 private:
  /// Says whether the process is to be kept.
  bool settle(Process& process, Nanos now);
  void count_requests(Nanos now);
  void write_hook_counts(Process& process) const;

  Host& host_;
  std::unique_ptr<Programs> programs_;
  bool hooks_;
  bool requests_;
  bool histogram_;
  Ring ring_;
  CgroupSets cgroups_;
  FileTracker files_;
  std::uint64_t dropped_ = 0;
};

}  // namespace gputally::bpf
