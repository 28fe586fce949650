#include "core/gpu/nvml/known_gpus.hpp"

#include <algorithm>

#include "core/gpu/gpu_merger.hpp"
#include "core/gpu/nvml/protocol.hpp"

namespace gputally::nvml {
namespace {

constexpr std::size_t kMostXidCodes = 256;
constexpr Metric kUp = metric("up");

}  // namespace

void KnownGpus::add(const DeviceSample& device) {
  // The GPU may have been known by its address alone, or have replaced another card.
  std::erase_if(gpus_, [&](const auto& entry) {
    return entry.first != device.gpu && !device.pci_address.empty() &&
           entry.second.pci_address == device.pci_address;
  });
  if (gpus_.size() >= kMostGpus && !gpus_.contains(device.gpu)) return;
  DeviceSample& known = gpus_[device.gpu];
  auto xids = std::move(known.xids);
  const bool stays_lost = known.readings.get(kUp) == 0 && !device.readings.get(kUp);
  known = device;
  known.xids = std::move(xids);
  if (stays_lost) known.readings.set(kUp, 0);
}

void KnownGpus::count_xid(const std::string& gpu, std::int64_t code) {
  const auto known = gpus_.find(gpu);
  if (known == gpus_.end()) return;
  auto& xids = known->second.xids;
  if (xids.size() >= kMostXidCodes && !xids.contains(code)) return;
  xids[code] = {xids[code].count + 1, unix_now() / std::chrono::seconds(1)};
}

bool KnownGpus::mark_unnamed_lost(std::size_t count, const std::vector<std::string>& addresses,
                                  const std::set<std::string>& named) {
  std::map<std::string, std::string> names;  // By address.
  for (const std::string& address : addresses) names[address] = address;
  for (const auto& [name, gpu] : gpus_)
    names[gpu.pci_address.empty() ? name : gpu.pci_address] = name;
  std::erase_if(names, [&](const auto& entry) { return named.contains(entry.second); });
  // With more than that, some of them may only be hidden from this container.
  if (names.size() != count) return false;
  for (const auto& [address, name] : names) {
    const DeviceSample unnamed{
        .gpu = name, .vendor = "nvidia", .driver = "nvidia", .pci_address = address};
    gpus_.try_emplace(name, unnamed).first->second.readings.set(kUp, 0);
  }
  return true;
}

std::vector<DeviceSample> KnownGpus::take_devices() {
  std::vector<DeviceSample> devices;
  for (auto& [name, gpu] : gpus_) {
    // The child sets this total, to 0, on a GPU whose XIDs it would hear of.
    if (gpu.readings.get(metric("xids_total"))) {
      for (const auto& [code, xid] : gpu.xids) gpu.readings.add(metric("xids_total"), xid.count);
    }
    devices.push_back(gpu);
    gpu = as_unread(gpu);
  }
  return devices;
}

}  // namespace gputally::nvml
