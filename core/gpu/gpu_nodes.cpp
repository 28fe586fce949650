#include "core/gpu/gpu_nodes.hpp"

#include <algorithm>

namespace gputally {

DeviceSample Gpu::sample() const {
  return {.gpu = id,
          .vendor = vendor,
          .model = model,
          .driver = driver,
          .pci_address = pci_address,
          .node = node};
}

bool GpuNodes::is_gpu(DeviceNumber device) const {
  return std::ranges::any_of(matches, [&](const Match& match) {
    return match.major == device.major && match.minor.value_or(device.minor) == device.minor;
  });
}

const Gpu* GpuNodes::find(DeviceNumber device) const {
  for (const Gpu& gpu : gpus) {
    if (std::ranges::find(gpu.nodes, device) != gpu.nodes.end()) return &gpu;
  }
  return nullptr;
}

void add_gpu_file(std::vector<GpuFile>& files, GpuFile file) {
  const bool known = std::ranges::any_of(files, [&](const GpuFile& other) {
    return other.device == file.device && (other.fd == file.fd || !is_drm(file.device));
  });
  if (!known) files.push_back(file);
}

}  // namespace gputally
