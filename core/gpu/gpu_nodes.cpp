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
  constexpr std::size_t kMostOnOneNode = 256;
  std::size_t count = 0;
  GpuFile* latest = nullptr;
  // From the end, where a node that is full says so at once.
  for (std::size_t place = files.size(); place-- > 0;) {
    GpuFile& other = files[place];
    if (other.device != file.device) continue;
    if (other.stands_for_more || other.fd == file.fd || !is_drm(file.device)) return;
    if (count++ == 0) latest = &other;
  }
  if (count < kMostOnOneNode) {
    files.push_back(file);
  } else {
    latest->stands_for_more = true;
  }
}

}  // namespace gputally
