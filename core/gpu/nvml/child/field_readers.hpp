#pragma once

#include <array>

#include "core/gpu/nvml/child/gpu_calls.hpp"
#include "core/model/gpu_samples.hpp"

// Each figure here stands or falls alone: a call that fails leaves its field out.

namespace gputally::nvml {

/// The UUID, model, PCI address and minor number. `gpu` is empty if it cannot be told.
DeviceSample read_identity(GpuCalls& gpu);

/// Memory, power and energy, which are read in every round.
void read_load(GpuCalls& gpu, Readings& readings);

/// Temperature, clocks, limits and errors, which change slowly.
Readings read_health(GpuCalls& gpu);

/// Turns the byte counters of PCIe and NVLink into rates, for a GPU that has no GPM.
class TrafficReader {
 public:
  struct Rates {
    std::optional<double> pcie_bytes_s;
    std::optional<double> link_bytes_s;
  };

  Rates read(GpuCalls& gpu, Nanos now);

 private:
  std::array<std::optional<double>, 4> last_{};
  Nanos last_at_{};
  bool unsupported_ = false;
};

}  // namespace gputally::nvml
