// amdgpu's binary file gpu_metrics.

#include <limits>
#include <vector>

#include "core/gpu/drm/gpu_metrics_parser.hpp"
#include "fuzzing.hpp"

void gputally::fuzzing::try_input(std::string_view input) {
  const auto metrics = parse_gpu_metrics(input);
  if (!metrics) return;
  // All ones mean that the firmware has not filled a member.
  constexpr auto kUnfilled = std::numeric_limits<std::uint32_t>::max();
  ensure(metrics->graphics_activity != kUnfilled && metrics->memory_activity != kUnfilled);

  // A table that is cut short gives the same figures or none. The copy lets ASan see its end.
  const std::vector<char> shorter(input.begin(), input.end() - 1);
  const auto again = parse_gpu_metrics({shorter.data(), shorter.size()});
  ensure(!again || (again->graphics_activity == metrics->graphics_activity &&
                    again->memory_activity == metrics->memory_activity &&
                    again->link_kib == metrics->link_kib));
}
