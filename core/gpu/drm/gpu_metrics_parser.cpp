#include "core/gpu/drm/gpu_metrics_parser.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <limits>

namespace gputally {
namespace {

/// Each revision of the table moves its members. These are offsets in kgd_pp_interface.h's structs.
struct Layout {
  char revision;
  std::size_t activity;  ///< `gfx_activity_acc`, which `mem_activity_acc` follows.
  std::size_t links;     ///< `xgmi_read_data_acc`, which `xgmi_write_data_acc` follows.
};
constexpr auto kLayouts =
    std::to_array<Layout>({{4, 56, 104}, {5, 88, 144}, {6, 68, 128}, {7, 76, 136}, {8, 76, 136}});
constexpr std::size_t kLinkCounters = 16;

/// The driver leaves all ones in a member that the firmware does not fill.
template <typename Number>
std::optional<Number> number_at(std::string_view bytes, std::size_t offset) {
  Number number{};
  std::memcpy(&number, bytes.data() + offset, sizeof number);
  return number != std::numeric_limits<Number>::max() ? std::optional(number) : std::nullopt;
}

}  // namespace

std::optional<GpuMetrics> parse_gpu_metrics(std::string_view bytes) {
  // The header is the table's size in two bytes, its format and its revision.
  if (bytes.size() < 4 || bytes[2] != 1) return std::nullopt;
  const auto* layout = std::ranges::find(kLayouts, bytes[3], &Layout::revision);
  if (layout == kLayouts.end() || bytes.size() < layout->links + kLinkCounters * 8)
    return std::nullopt;
  const auto graphics = number_at<std::uint32_t>(bytes, layout->activity);
  const auto memory = number_at<std::uint32_t>(bytes, layout->activity + 4);
  if (!graphics || !memory) return std::nullopt;
  GpuMetrics metrics{*graphics, *memory};
  for (std::size_t i = 0; i < kLinkCounters; ++i) {
    if (const auto kib = number_at<std::uint64_t>(bytes, layout->links + i * 8)) {
      metrics.link_kib = metrics.link_kib.value_or(0) + *kib;
    }
  }
  return metrics;
}

}  // namespace gputally
