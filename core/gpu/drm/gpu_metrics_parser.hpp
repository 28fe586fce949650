#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace gputally {

/// The running sums in amdgpu's binary file `gpu_metrics`.
struct GpuMetrics {
  /// The firmware adds the busy percentage to each of these every millisecond. They wrap.
  std::uint32_t graphics_activity = 0;
  std::uint32_t memory_activity = 0;
  std::optional<std::uint64_t> link_kib;  ///< What all xGMI links have read and written.
};

/// Knows the tables 1.4 to 1.8, those of the MI300 family. Any other gives nullopt.
std::optional<GpuMetrics> parse_gpu_metrics(std::string_view bytes);

}  // namespace gputally
