#include "core/gpu/drm/device_counters.hpp"

#include <algorithm>

namespace gputally {
namespace {

/// xe is awake for a while after anything touches it, gputally's own reads included.
constexpr double kXeWakingShare = 0.1;
/// amdgpu serves `gpu_metrics` from a cache, so in a shorter window its sums may stand still.
constexpr std::chrono::milliseconds kShortestWindow{50};

void set_percent(Metric id, double share, Readings& readings) {
  readings.set(id, static_cast<std::int64_t>(std::clamp(share, 0.0, 1.0) * 100000));
}

void add_amdgpu(const GpuMetrics& before, const GpuMetrics& now, double seconds, DeviceUse& use,
                Readings& readings) {
  const auto share = [&](std::uint32_t GpuMetrics::*sum) {
    return std::min(static_cast<double>(now.*sum - before.*sum) / (seconds * 1000 * 100), 1.0);
  };
  use.shares = {{kAnyEngine, share(&GpuMetrics::graphics_activity)},
                {kMemoryEngine, share(&GpuMetrics::memory_activity)}};
  set_percent(metric("utilization_percent"), use.shares[kAnyEngine], readings);
  set_percent(metric("memory_activity_percent"), use.shares[kMemoryEngine], readings);
  if (!before.link_kib || now.link_kib < before.link_kib) return;
  use.traffic_bytes_s =
      std::min(static_cast<double>(*now.link_kib - *before.link_kib) * 1024 / seconds, 1e15);
  readings.set(metric("link_bytes_s"), static_cast<std::int64_t>(*use.traffic_bytes_s * 1000));
}

}  // namespace

void add_own_use(const DeviceCounters& before, const DeviceCounters& now, DeviceSample& device) {
  if (now.at - before.at < kShortestWindow) return;
  const double seconds = to_seconds(now.at - before.at);
  DeviceUse use{.from = before.at, .until = now.at, .whole_window = true};
  if (before.amdgpu && now.amdgpu) {
    add_amdgpu(*before.amdgpu, *now.amdgpu, seconds, use, device.readings);
  } else if (before.npu_busy_us && now.npu_busy_us >= before.npu_busy_us) {
    const double busy = static_cast<double>(*now.npu_busy_us - *before.npu_busy_us) / 1e6 / seconds;
    use.shares[kAnyEngine] = std::min(busy, 1.0);
    set_percent(metric("utilization_percent"), busy, device.readings);
  } else if (before.xe_idle_ms && now.xe_idle_ms >= before.xe_idle_ms) {
    const double idle = static_cast<double>(*now.xe_idle_ms - *before.xe_idle_ms) / 1e3 / seconds;
    // Only a GPU that stays awake says anything that its clients' counters do not.
    if (1 - idle < kXeWakingShare) return;
    use.shares[kAnyEngine] = 1 - idle;
    set_percent(metric("utilization_percent"), 1 - idle, device.readings);
  } else {
    return;
  }
  device.use = std::move(use);
}

}  // namespace gputally
