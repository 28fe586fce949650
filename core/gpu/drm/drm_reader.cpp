#include "core/gpu/drm/drm_reader.hpp"

#include <algorithm>

namespace gputally {
namespace {

bool is_drm_gpu(const Gpu& gpu) {
  return gpu.family == Gpu::Family::Drm && gpu.can_work;
}

}  // namespace

Read<GpuReading> DrmReader::Memory::read(const Directory& root, GpuNodes nodes,
                                         std::vector<Holder> holders) {
  DrmFileReader files(root);
  GpuReading reading{.clients = clients.read(std::move(holders), nodes, files)};
  const Nanos at = monotonic_now();
  auto before = std::exchange(counters, {});
  for (const Gpu& gpu : nodes.gpus) {
    if (!is_drm_gpu(gpu)) continue;
    DeviceSample& device = reading.devices.emplace_back(gpu.sample());
    device.read_at = at;
    device.readings = files.device(gpu);
    device.lists_clients = true;
    add_own_use(before[gpu.id], counters[gpu.id] = files.counters(gpu), device);
  }
  Read<GpuReading> read{std::move(reading), at, {}, files.dropped()};
  if (files.denied()) {
    read.health = {Status::Denied, Cause::MissingCapability,
                   "other users' GPU use is hidden: grant CAP_SYS_PTRACE"};
  }
  return read;
}

Read<GpuReading> DrmReader::read(const GpuNodes& nodes, const std::vector<Holder>& holders) {
  std::vector<Holder> ours;
  std::ranges::copy_if(holders, std::back_inserter(ours), [&](const Holder& holder) {
    return std::ranges::any_of(holder.files, [&](const GpuFile& file) {
      return is_drm(file.device) || file.device.major == nodes.kfd_major;
    });
  });
  if (ours.empty() && std::ranges::none_of(nodes.gpus, is_drm_gpu)) {
    return {GpuReading{}, {}, {Status::Absent, Cause::NoDevice, "there is no DRM or accel device"}};
  }
  auto outcome = worker_.run(deadline_, [memory = memory_, root = root_, nodes, ours] {
    return memory->read(*root, nodes, ours);
  });
  if (outcome.answer) return std::move(*outcome.answer);
  return {.health = unanswered(outcome, {Status::Stalled, Cause::DriverBlocked,
                                         "a DRM driver's files do not answer"})};
}

}  // namespace gputally
