#include "core/linux/drm_source.hpp"

#include <algorithm>

namespace gputally {

void DrmSource::Round::run(const Directory& root) {
  DrmFiles files(root);
  clients = reader.read(std::move(holders), nodes, files);
  devices.clear();
  for (const Gpu& gpu : nodes.gpus) {
    if (gpu.family != Gpu::Family::Drm) continue;
    DeviceSample& device = devices.emplace_back(gpu.sample());
    device.readings = files.device(gpu);
    device.lists_clients = true;
  }
  malformed = files.malformed();
  denied = files.denied();
}

std::vector<DrmHolder> DrmSource::holders() const {
  std::vector<DrmHolder> found;
  for (const Process* process : host_->published) {
    if (!process->holds_gpu()) continue;
    DrmHolder holder{process->key, process->key.pid == 1 || process->comm == "systemd-logind"};
    for (const GpuFile& file : process->gpu_files) {
      if (is_drm(file.device)) holder.files.push_back(file);
      holder.holds_kfd = holder.holds_kfd || file.device.major == host_->nodes.kfd_major;
    }
    if (holder.holds_kfd || !holder.files.empty()) found.push_back(std::move(holder));
  }
  return found;
}

Health DrmSource::collect(Snapshot& snapshot) {
  const auto stalled = [] { return Health{Status::Stalled, "a DRM driver's files do not answer"}; };
  if (worker_.busy()) return stalled();
  round_->holders = holders();
  const auto& gpus = host_->nodes.gpus;
  if (round_->holders.empty() &&
      std::ranges::find(gpus, Gpu::Family::Drm, &Gpu::family) == gpus.end()) {
    return {Status::Absent, "there is no DRM or accel device"};
  }
  round_->nodes = host_->nodes;
  worker_.start([round = round_, root = host_->root] { round->run(*root); });
  if (!worker_.wait(host_->settings.deadline)) return stalled();

  std::ranges::move(round_->devices, std::back_inserter(snapshot.devices));
  std::ranges::move(round_->clients, std::back_inserter(snapshot.clients));
  drop(round_->malformed);
  if (!round_->denied) return {};
  return {Status::Denied, "other users' GPU use is hidden: grant CAP_SYS_PTRACE"};
}

}  // namespace gputally
