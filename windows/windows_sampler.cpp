#include "windows/windows_sampler.hpp"

#include <filesystem>

namespace gputally {

Snapshot WindowsSampler::sample(SourceLog& log) {
  const auto nvml = run_reader(log, nvml_, nvml_request());
  const auto pdh = run_reader(log, pdh_);
  const GpuMerger::Drivers drivers{&nvml, &pdh};
  auto processes = run_reader(log, processes_, merger_.listed_pids(drivers), nvml_.child_pid());
  if (!processes.value) return {.spoiled = true};

  std::vector<Holder> holders;
  for (const ProcessSample& process : *processes.value) {
    if (process.holds_gpu) holders.push_back({process.key});
  }
  GpuReading gpus = merger_.read({}, drivers, holders).value.value();
  std::erase_if(gpus.clients,
                [&](const ClientSample& client) { return client.pid == nvml_.child_pid(); });
  return {.time = processes.at,
          .processes = std::move(*processes.value),
          .devices = std::move(gpus.devices),
          .clients = std::move(gpus.clients)};
}

NvmlRequest WindowsSampler::nvml_request() const {
  std::error_code ignored;
  return {.released_by = std::filesystem::exists(release_file_, ignored) ? release_file_ : ""};
}

}  // namespace gputally
