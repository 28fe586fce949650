#include "core/linux/holders_source.hpp"

#include <algorithm>
#include <set>

namespace gputally {
namespace {

using Devices = std::vector<DeviceSample>;

DeviceSample& device_for(const Gpu& gpu, Devices& devices) {
  const auto found = std::ranges::find_if(devices, [&](const DeviceSample& device) {
    return device.gpu == gpu.id ||
           (!gpu.pci_address.empty() && device.pci_address == gpu.pci_address);
  });
  return found != devices.end() ? *found : devices.emplace_back(gpu.sample());
}

/// Null for a node that stands for no one GPU, such as a control node.
const DeviceSample* device_for(DeviceNumber node, const GpuNodes& nodes, Devices& devices) {
  if (const Gpu* gpu = nodes.find(node)) return &device_for(*gpu, devices);
  if (node.major != kNvidiaMajor || node.minor >= kNvidiaControlMinors) return nullptr;
  const auto found = std::ranges::find(devices, node.minor, &DeviceSample::nvidia_minor);
  if (found != devices.end()) return &*found;
  return &device_for({.id = "nvidia" + std::to_string(node.minor), .vendor = "nvidia"}, devices);
}

}  // namespace

Health HoldersSource::collect(Snapshot& snapshot) {
  for (const Gpu& gpu : host_->nodes.gpus) {
    DeviceSample& device = device_for(gpu, snapshot.devices);
    if (gpu.leave_alone || gpu.family == Gpu::Family::Plain) device.readings.set(metric("up"), 1);
    if (gpu.may_suspend) device.readings.set(metric("suspended"), gpu.suspended ? 1 : 0);
  }
  std::multimap<std::uint32_t, std::string> listed;
  for (const ClientSample& client : snapshot.clients) {
    if (!client.foreign) listed.emplace(client.pid, client.gpu);
  }

  for (Process* process : host_->published) {
    if (!process->holds_gpu()) continue;
    std::set<std::string> unlisted;
    for (const GpuFile& file : process->gpu_files) {
      const DeviceSample* device = device_for(file.device, host_->nodes, snapshot.devices);
      if (device != nullptr && !device->lists_clients) unlisted.insert(device->gpu);
    }
    // CUDA opens every GPU and uses one. While the driver is silent, its last word on that holds.
    std::erase_if(process->contexts,
                  [&](const std::string& gpu) { return !unlisted.contains(gpu); });
    const auto [first, last] = listed.equal_range(process->key.pid);
    for (auto entry = first; entry != last; ++entry) process->contexts.insert(entry->second);
    for (const std::string& gpu : unlisted) {
      const auto device = std::ranges::find(snapshot.devices, gpu, &DeviceSample::gpu);
      const bool elsewhere =
          device->nvidia_minor && !process->contexts.empty() && !process->contexts.contains(gpu);
      const bool has_client =
          std::any_of(first, last, [&](const auto& one) { return one.second == gpu; });
      if (elsewhere || has_client) continue;
      snapshot.clients.push_back({.gpu = gpu,
                                  .id = "holder " + std::to_string(process->key.pid),
                                  .pid = process->key.pid});
    }
  }
  return {};
}

}  // namespace gputally
