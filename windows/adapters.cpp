#include "windows/adapters.hpp"

#include <algorithm>

#include "core/model/vendors.hpp"

namespace gputally {
namespace {

constexpr std::chrono::minutes kListingPeriod{1};

DeviceSample device_of(const Adapter& adapter, bool by_address) {
  DeviceSample device{.gpu = by_address ? adapter.pci_address : luid_text(adapter.luid),
                      .vendor = std::string(vendor_name(adapter.vendor_id.value_or(0))),
                      .model = adapter.name,
                      .pci_address = by_address ? adapter.pci_address : "",
                      .luid = luid_text(adapter.luid),
                      .readings = adapter.sizes};
  device.readings.set(metric("up"), 1);
  if (!adapter.name.empty() || adapter.software) {
    device.readings.set(metric("software"), adapter.software ? 1 : 0);
  }
  return device;
}

}  // namespace

std::map<Luid, DeviceSample> AdapterDirectory::devices(const std::set<Luid>& counted, Nanos now) {
  if (now >= next_listing_ || !std::ranges::includes(asked_, counted)) {
    if (now >= next_listing_) asked_.clear();
    asked_.insert(counted.begin(), counted.end());
    adapters_ = list_(asked_);
    next_listing_ = now + kListingPeriod;
  }
  std::map<Luid, DeviceSample> devices;
  std::set<std::string> addresses;
  // DXGI may list one card under two LUIDs. The one that has counters gets the address.
  for (const bool has_counters : {true, false}) {
    for (const Adapter& adapter : adapters_) {
      if (counted.contains(adapter.luid) != has_counters) continue;
      const bool addressed = !adapter.pci_address.empty() && !adapter.software;
      const bool first = addressed && addresses.insert(adapter.pci_address).second;
      if (has_counters || first || !addressed)
        devices.emplace(adapter.luid, device_of(adapter, first));
    }
  }
  for (const Luid luid : counted) devices.emplace(luid, device_of({luid}, false));
  return devices;
}

}  // namespace gputally
