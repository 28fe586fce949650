#pragma once

#include <functional>
#include <map>
#include <set>
#include <vector>

#include "core/model/snapshot.hpp"
#include "windows/instance_name.hpp"

namespace gputally {

/// What the system says of one adapter. Whatever it does not say is empty.
struct Adapter {
  Luid luid = 0;
  std::string name;
  std::optional<std::uint32_t> vendor_id;
  std::string pci_address;
  bool software = false;
  Readings sizes;
};

/// The adapters that DXGI lists, and those among `more` that only the kernel knows, such as NPUs.
std::vector<Adapter> list_adapters(const std::set<Luid>& more);

/// Gives each LUID a device that lasts. A LUID changes with every boot and driver update, so the
/// PCI address is the name wherever it is known.
class AdapterDirectory {
 public:
  using Lister = std::function<std::vector<Adapter>(const std::set<Luid>&)>;

  explicit AdapterDirectory(Lister list) : list_(std::move(list)) {}

  /// A device for each LUID in `counted`, and for each other adapter that is not the twin of one.
  std::map<Luid, DeviceSample> devices(const std::set<Luid>& counted, Nanos now);

 private:
  Lister list_;
  std::vector<Adapter> adapters_;
  std::set<Luid> asked_;
  Nanos next_listing_{};
};

}  // namespace gputally
