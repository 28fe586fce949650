#pragma once

#include "core/gpu/drm/drm_reader.hpp"
#include "core/gpu/gpu_merger.hpp"
#include "core/gpu/nvml/nvml_reader.hpp"
#include "core/gpu/sleep_policy.hpp"
#include "core/linux/allocations/allocation_reader.hpp"
#include "core/linux/cgroup/cgroup_reader.hpp"
#include "core/linux/devices/devices_reader.hpp"
#include "core/linux/naming/identity_reader.hpp"
#include "core/linux/net/net_reader.hpp"
#include "core/linux/tasks/proc_reader.hpp"

namespace gputally {

/// One poll of a Linux host. `sample` shows the order of the readers and all that passes between
/// them.
class LinuxSampler : public Sampler {
 public:
  struct Settings {
    std::string root = "/";
    std::vector<std::string> watch;
    std::vector<Gpu> extra_gpus;
    Frameworks frameworks;
    std::string release_file;
    std::string job_map;
    bool requests = true;
    /// How long a reader waits for work that may hang.
    Nanos deadline = std::chrono::seconds(1);
  };

  LinuxSampler(const std::shared_ptr<const Host>& host, std::unique_ptr<TracingReader> tracing,
               Settings settings);

  Snapshot sample(SourceLog& log) override;

 private:
  /// The C library would keep what a burst of processes has used, amid what is still in use.
  void return_free_memory();
  [[nodiscard]] NvmlRequest nvml_request(const GpuNodes& nodes) const;
  /// Reads through eBPF, or else /proc.
  Read<TaskList> read_tasks(SourceLog& log, const TaskQuery& query);

  std::shared_ptr<const Host> host_;
  std::string release_file_;
  Nanos last_trim_ = monotonic_now();
  DevicesReader devices_;
  SleepPolicy sleep_;
  NvmlReader nvml_;
  std::unique_ptr<TracingReader> tracing_;
  ProcReader proc_;
  CgroupReader cgroups_;
  NetReader net_;
  DrmReader drm_;
  IdentityReader identity_;
  GpuMerger merger_;
  AllocationReader allocations_;
};

}  // namespace gputally
