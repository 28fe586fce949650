#pragma once

#include "core/gpu/drm/gpu_metrics_parser.hpp"
#include "core/model/gpu_samples.hpp"

namespace gputally {

/// The running sums by which a DRM or accel device tells of its own use, where it has any.
struct DeviceCounters {
  Nanos at{};
  std::optional<GpuMetrics> amdgpu;
  std::optional<std::int64_t> npu_busy_us;
  std::optional<std::int64_t> xe_idle_ms;
};

/// Gives `device` the use and the readings that the growth of its counters shows.
void add_own_use(const DeviceCounters& before, const DeviceCounters& now, DeviceSample& device);

}  // namespace gputally
