#include "core/linux/linux_sampler.hpp"

#include <malloc.h>

#include "core/linux/allocations/device_ids.hpp"
#include "core/linux/snapshot_parts.hpp"

namespace gputally {

Snapshot LinuxSampler::sample(SourceLog& log) {
  const auto devices = run_reader(log, devices_);
  const GpuNodes nodes = sleep_.apply(devices.or_empty(), devices.at);
  const auto nvml = run_reader(log, nvml_, nvml_request(nodes));
  const auto tasks = read_tasks(log, {nodes, merger_.listed_pids({&nvml}), nvml_.child_pid()});
  if (!tasks.value) return {.spoiled = true};

  // These two are quick and give counters, so they follow the tasks at once and share their time.
  const auto cgroups = run_reader(log, cgroups_, *tasks.value);
  const auto net = run_reader(log, net_, *tasks.value);
  const auto holders = holders_among(*tasks.value);
  const auto drm = run_reader(log, drm_, nodes, holders);
  const auto named = run_reader(log, identity_, *tasks.value);
  const auto given = run_reader(log, allocations_);
  auto gpus = run_reader(log, merger_, nodes, GpuMerger::Drivers{&nvml, &drm}, holders);
  if (!named.value || !gpus.value) return {.spoiled = true};

  auto allocations = allocation_samples(given.or_empty().records, gpus.value->devices, nodes);

  // The one backward edge: what this poll found decides which GPUs the next one leaves alone.
  sleep_.observe(*gpus.value, gpus.at);
  return_free_memory();
  return {.time = tasks.at,
          .sees_all_holders = tasks.value->sees_all_holders,
          .processes = process_samples(*named.value, tasks.value->suspended_for),
          .groups = group_samples(*named.value, cgroups.or_empty(), net.or_empty()),
          .devices = std::move(gpus.value->devices),
          .clients = std::move(gpus.value->clients),
          .syscall_names = tasks.value->syscall_names,
          .allocations = std::move(allocations),
          .has_scheduler = given.or_empty().has_scheduler,
          .allocations_hidden = !given.value || given.value->unusable > 0,
          .syscall_coverage = tasks.value->syscall_coverage,
          .syscall_time = tasks.value->syscall_time};
}

LinuxSampler::LinuxSampler(const std::shared_ptr<const Host>& host,
                           std::unique_ptr<TracingReader> tracing, Settings settings)
    : host_(host),
      release_file_(std::move(settings.release_file)),
      devices_(host->root, std::move(settings.extra_gpus), settings.deadline),
      nvml_(settings.root, settings.deadline),
      tracing_(std::move(tracing)),
      proc_(host, std::move(settings.watch), settings.requests),
      cgroups_(host),
      net_(host),
      drm_(host->root, settings.deadline),
      identity_(host, std::move(settings.frameworks), settings.deadline),
      allocations_(host, std::move(settings.job_map), settings.deadline) {}

void LinuxSampler::return_free_memory() {
  constexpr std::chrono::seconds kPeriod{15};
  const Nanos now = monotonic_now();
  if (now - last_trim_ < kPeriod) return;
  last_trim_ = now;
  ::malloc_trim(0);
}

NvmlRequest LinuxSampler::nvml_request(const GpuNodes& nodes) const {
  NvmlRequest request;
  for (const Gpu& gpu : nodes.gpus) {
    if (gpu.family != Gpu::Family::Nvidia) continue;
    (gpu.leave_alone ? request.asleep : request.awake).push_back(gpu.pci_address);
  }
  if (host_->root->exists_for_caller("./" + release_file_)) request.released_by = release_file_;
  // A driver gives the PIDs of the host or of its caller, depending on its version. WSL runs
  // everything in a PID namespace, and the merge sorts its PIDs out.
  request.foreign_pids = host_->proc->is_procfs() && own_pid_namespace() != 0 && !nodes.dxg;
  return request;
}

Read<TaskList> LinuxSampler::read_tasks(SourceLog& log, const TaskQuery& query) {
  auto traced = run_reader(log, *tracing_, query);
  if (!tracing_->in_use()) return run_reader(log, proc_, query);
  log.begin(ProcReader::kSource);
  log.end({}, 0);
  return traced;
}

}  // namespace gputally
