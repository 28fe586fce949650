#include "core/gpu/gpu_merger.hpp"

#include <algorithm>
#include <map>

namespace gputally {
namespace {

using Devices = std::vector<DeviceSample>;

constexpr Metric kUp = metric("up");

template <typename Range>
auto find_same(Range& devices, const std::string& gpu, const std::string& pci_address) {
  return std::ranges::find_if(devices, [&](const DeviceSample& device) {
    return device.gpu == gpu || (!pci_address.empty() && device.pci_address == pci_address);
  });
}

/// Adds what sysfs tells without waking the GPU. A suspended GPU is quiet.
void add_power_state(const Gpu& gpu, Nanos now, DeviceSample& device) {
  const bool unasked = gpu.leave_alone || gpu.family == Gpu::Family::Plain;
  if (unasked && !device.readings.get(kUp)) device.readings.set(kUp, 1);
  if (gpu.may_suspend) device.readings.set(metric("suspended"), gpu.suspended ? 1 : 0);
  if (gpu.suspended_since) {
    device.use = {*gpu.suspended_since, now, true};
    device.use->shares[kAnyEngine] = 0;
  }
}

/// Lays what a later reader says over `device`. With `replaces_use`, the earlier use goes.
void overlay(DeviceSample& device, const DeviceSample& later, bool replaces_use) {
  // An address serves as the name only until some reader has a better one.
  if (later.gpu != later.pci_address) device.gpu = later.gpu;
  for (const auto text : {&DeviceSample::vendor, &DeviceSample::model, &DeviceSample::driver,
                          &DeviceSample::pci_address, &DeviceSample::luid, &DeviceSample::node}) {
    if (!(later.*text).empty()) device.*text = later.*text;
  }
  if (replaces_use) {
    device.readings.erase_if([](Metric id) { return info(id).unit == Unit::Percent; });
    device.prefer_own_utilization = device.lists_clients = false;
    device.partitions.clear();
    device.use.reset();
  }
  const bool lost = device.readings.get(kUp) == 0;
  for (const auto& [id, value] : later.readings) device.readings.set(id, value);
  if (lost) device.readings.set(kUp, 0);
  if (later.nvidia_minor) device.nvidia_minor = later.nvidia_minor;
  if (later.read_at) device.read_at = later.read_at;
  if (later.use) device.use = later.use;
  if (!later.partitions.empty()) device.partitions = later.partitions;
  if (!later.xids.empty()) device.xids = later.xids;
  device.prefer_own_utilization = device.prefer_own_utilization || later.prefer_own_utilization;
  device.lists_clients = device.lists_clients || later.lists_clients;
  device.unread = !device.lists_clients && (device.unread || later.unread);
}

void add_reading(const GpuReading& reading, GpuReading& merged) {
  for (const DeviceSample& later : reading.devices) {
    const auto is_its = [&](const ClientSample& client) { return client.gpu == later.gpu; };
    auto device = find_same(merged.devices, later.gpu, later.pci_address);
    if (device == merged.devices.end()) device = merged.devices.insert(device, {later.gpu});
    const std::string earlier_name = device->gpu;
    const bool replaces_use = later.lists_clients || std::ranges::any_of(reading.clients, is_its);
    if (replaces_use) {
      std::erase_if(merged.clients,
                    [&](const ClientSample& client) { return client.gpu == earlier_name; });
    }
    overlay(*device, later, replaces_use);
    for (const ClientSample& client : reading.clients) {
      if (is_its(client)) merged.clients.emplace_back(client).gpu = device->gpu;
    }
  }
}

bool has_file(const Holder& holder, DeviceNumber node) {
  return std::ranges::count(holder.files, node, &GpuFile::device) > 0;
}

/// Under WSL a driver knows the GPUs of Windows, and perhaps its PIDs, but not every Linux holder.
/// The dxg node is a device of its own only where no driver names what is behind it.
void join_dxg(DeviceNumber dxg, const std::vector<Holder>& holders, GpuReading& merged) {
  if (merged.devices.empty()) {
    merged.devices.push_back({.gpu = "dxg", .driver = "dxgkrnl", .node = "dxg"});
    merged.devices.back().readings.set(kUp, 1);
  }
  for (DeviceSample& device : merged.devices) device.lists_clients = false;
  if (merged.devices.size() == 1) merged.devices.front().node = "dxg";
  for (ClientSample& client : merged.clients) {
    client.foreign = std::ranges::none_of(holders, [&](const Holder& holder) {
      return holder.key.pid == client.pid && has_file(holder, dxg);
    });
  }
}

/// Null for a node that stands for no one GPU, such as a control node.
const DeviceSample* device_of(DeviceNumber node, const GpuNodes& nodes, Devices& devices) {
  if (node == nodes.dxg) return devices.size() == 1 ? &devices.front() : nullptr;
  if (const Gpu* gpu = nodes.find(node)) {
    const auto found = find_same(devices, gpu->id, gpu->pci_address);
    return found != devices.end() && gpu->can_work ? &*found : nullptr;
  }
  if (node.major != kNvidiaMajor || node.minor >= kNvidiaControlMinors) return nullptr;
  const std::string name = "nvidia" + std::to_string(node.minor);
  const auto found = std::ranges::find(devices, name, &DeviceSample::node);
  if (found != devices.end()) return &*found;
  return &devices.emplace_back(DeviceSample{.gpu = name, .vendor = "nvidia", .node = name});
}

}  // namespace

DeviceSample as_unread(const DeviceSample& device) {
  DeviceSample unread = device;
  unread.readings.erase_if([&](Metric id) { return id != kUp || device.readings.get(kUp) != 0; });
  unread.use.reset();
  unread.read_at.reset();
  for (PartitionSample& partition : unread.partitions) partition.use.reset();
  unread.lists_clients = false;
  unread.unread = true;
  return unread;
}

void GpuMerger::add_holders(const GpuNodes& nodes, const std::vector<Holder>& holders,
                            GpuReading& merged) {
  std::map<std::uint32_t, std::set<std::string>> listed;
  for (const ClientSample& client : merged.clients) {
    if (!client.foreign) listed[client.pid].insert(client.gpu);
  }
  auto before = std::exchange(contexts_, {});
  for (const Holder& holder : holders) {
    std::map<std::string, bool> unlisted;  // Whether each is NVIDIA's.
    for (const GpuFile& file : holder.files) {
      const DeviceSample* device = device_of(file.device, nodes, merged.devices);
      if (device == nullptr || device->lists_clients) continue;
      unlisted[device->gpu] = device->vendor == "nvidia";
    }
    const Contexts& last = before[holder.key];
    const std::set<std::string>& described = listed[holder.key.pid];
    std::set<std::string> gpus = described;
    for (const DeviceSample& device : merged.devices) {
      const bool still_open = unlisted.contains(device.gpu) || (device.unread && !last.had_files);
      if (still_open && last.gpus.contains(device.gpu)) gpus.insert(device.gpu);
    }
    if (!gpus.empty()) contexts_[holder.key] = {gpus, !holder.files.empty()};
    // CUDA opens every GPU and uses one. While the driver is silent, its last word on that holds.
    const bool has_context = std::ranges::any_of(merged.devices, [&](const DeviceSample& device) {
      return device.vendor == "nvidia" && gpus.contains(device.gpu);
    });
    for (const auto& [gpu, is_nvidia] : unlisted) {
      if (!is_nvidia || !has_context) gpus.insert(gpu);
    }
    for (const std::string& gpu : gpus) {
      if (described.contains(gpu)) continue;
      merged.clients.push_back({gpu, "holder " + std::to_string(holder.key.pid), holder.key.pid});
    }
  }
}

Read<GpuReading> GpuMerger::read(const GpuNodes& nodes, const Drivers& drivers,
                                 const std::vector<Holder>& holders) {
  GpuReading merged;
  for (const Gpu& gpu : nodes.gpus) {
    if (gpu.can_work) merged.devices.push_back(gpu.sample());
  }
  last_devices_.resize(drivers.size());
  for (std::size_t i = 0; i < drivers.size(); ++i) {
    Devices& last = last_devices_[i];
    if (drivers[i]->value) {
      last = drivers[i]->value->devices;
      add_reading(*drivers[i]->value, merged);
    } else {
      std::ranges::transform(last, last.begin(), as_unread);
      add_reading({last}, merged);
    }
  }
  for (const Gpu& gpu : nodes.gpus) {
    const auto device = find_same(merged.devices, gpu.id, gpu.pci_address);
    if (device != merged.devices.end()) add_power_state(gpu, monotonic_now(), *device);
  }
  if (nodes.dxg) join_dxg(*nodes.dxg, holders, merged);
  // Where no driver lists the clients, only descriptors on a known node can tell who they are.
  for (DeviceSample& device : merged.devices) {
    device.hides_clients = !device.lists_clients && device.node.empty();
  }
  add_holders(nodes, holders, merged);
  return {std::move(merged)};
}

std::vector<std::uint32_t> GpuMerger::listed_pids(const Drivers& drivers) const {
  std::vector<std::uint32_t> pids;
  std::set<std::string> silent;
  for (std::size_t i = 0; i < drivers.size(); ++i) {
    for (const ClientSample& client : drivers[i]->or_empty().clients) {
      if (!client.foreign) pids.push_back(client.pid);
    }
    for (const DeviceSample& device : drivers[i]->or_empty().devices) {
      if (device.unread) silent.insert(device.gpu);
    }
    if (drivers[i]->value || i >= last_devices_.size()) continue;
    for (const auto& [key, contexts] : contexts_)
      silent.insert(contexts.gpus.begin(), contexts.gpus.end());
  }
  for (const auto& [key, contexts] : contexts_) {
    const auto is_silent = [&](const std::string& gpu) { return silent.contains(gpu); };
    if (!contexts.had_files && std::ranges::any_of(contexts.gpus, is_silent))
      pids.push_back(key.pid);
  }
  std::ranges::sort(pids);
  return pids;
}

}  // namespace gputally
