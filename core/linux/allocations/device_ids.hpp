#pragma once

#include <optional>
#include <string_view>

#include "core/gpu/gpu_nodes.hpp"
#include "core/linux/allocations/records.hpp"

namespace gputally {

/// The GPU or partition that a scheduler calls `id`. It is absent for anything else, such as a NIC.
///
/// An id is a UUID (`GPU-…`, `MIG-…`), a PCI address, `amdgpu_xcp_2`, a node (`nvidia2`, `card0`,
/// `renderD128`), or `#2` for the third GPU or MIG instance in PCI order. `index2` is the third
/// NVIDIA GPU. `/gi1` after a GPU names its MIG instance, and `-mig-…` one that is not told.
/// `::3`, `/vgpu3` and Intel's `-3` number a time slice.
std::optional<Grant> find_grant(std::string_view id, const std::vector<DeviceSample>& devices,
                                const GpuNodes& nodes);

/// Gives the records' GPUs their own names.
std::vector<AllocationSample> allocation_samples(const std::vector<AllocationRecord>& records,
                                                 const std::vector<DeviceSample>& devices,
                                                 const GpuNodes& nodes);

}  // namespace gputally
