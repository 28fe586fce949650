#include "core/linux/allocations/device_ids.hpp"

#include <algorithm>

#include "core/support/text.hpp"

namespace gputally {
namespace {

/// The GPUs in PCI order, or with `by_partition` their MIG instances in their stead.
std::optional<Grant> at_position(std::string_view number, const std::vector<DeviceSample>& devices,
                                 bool by_partition) {
  std::vector<const DeviceSample*> ordered;
  // A node that has NVIDIA GPUs counts only those, and not its built-in graphics.
  const bool has_nvidia = std::ranges::count(devices, "nvidia", &DeviceSample::vendor) > 0;
  for (const DeviceSample& device : devices) {
    if (!has_nvidia || device.vendor == "nvidia") ordered.push_back(&device);
  }
  std::ranges::stable_sort(ordered, {}, &DeviceSample::pci_address);
  std::vector<Grant> grants;
  for (const DeviceSample* device : ordered) {
    if (!by_partition || device->partitions.empty()) {
      grants.push_back({device->gpu});
      continue;
    }
    for (const PartitionSample& part : device->partitions) grants.push_back({device->gpu, part.id});
  }
  const auto position = parse_number<std::size_t>(number);
  return position && *position < grants.size() ? std::optional(grants[*position]) : std::nullopt;
}

std::optional<Grant> by_name(std::string_view name, const std::vector<DeviceSample>& devices,
                             const GpuNodes& nodes) {
  if (name.starts_with("card")) {
    const std::string_view card = take_until(name, '-');
    const auto gpu = std::ranges::find_if(
        nodes.gpus, [&](const Gpu& one) { return base_name(one.card) == card; });
    if (gpu == nodes.gpus.end()) return std::nullopt;
    name = gpu->node;
  }
  // The kernel writes `amdgpu_xcp.2` or `amdgpu_xcp_2`, depending on its version.
  std::string dotted(name);
  if (name.starts_with("amdgpu_xcp_")) dotted[dotted.rfind('_')] = '.';
  for (const DeviceSample& device : devices) {
    if (name == device.gpu || dotted == device.gpu || name == device.pci_address ||
        name == device.node) {
      return Grant{device.gpu};
    }
    for (const PartitionSample& part : device.partitions) {
      if (std::ranges::count(part.uuids, name) > 0) return Grant{device.gpu, part.id};
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<Grant> find_grant(std::string_view id, const std::vector<DeviceSample>& devices,
                                const GpuNodes& nodes) {
  id = id.substr(0, std::min({id.find("::"), id.find("/vgpu"), id.find("-mig-")}));
  std::string_view name = take_until(id, '/');
  if (name.empty()) return std::nullopt;
  std::optional<Grant> grant;
  if (strip_prefix(name, "#")) {
    grant = at_position(name, devices, true);
  } else if (strip_prefix(name, "index")) {
    grant = at_position(name, devices, false);
  } else {
    grant = by_name(name, devices, nodes);
  }
  if (grant && strip_prefix(id, "gi")) grant->partition = id;
  return grant;
}

std::vector<AllocationSample> allocation_samples(const std::vector<AllocationRecord>& records,
                                                 const std::vector<DeviceSample>& devices,
                                                 const GpuNodes& nodes) {
  std::vector<AllocationSample> samples;
  for (const AllocationRecord& record : records) {
    std::vector<Grant> gpus;
    for (const std::string& id : record.device_ids) {
      const auto grant = find_grant(id, devices, nodes);
      if (!grant) continue;
      const auto same = std::ranges::find_if(gpus, [&](const Grant& one) {
        return one.gpu == grant->gpu && one.partition == grant->partition;
      });
      if (same != gpus.end()) {
        ++same->replicas;
      } else {
        gpus.push_back(*grant);
      }
    }
    samples.push_back({record.owner, std::move(gpus), record.from, record.until});
  }
  return samples;
}

}  // namespace gputally
