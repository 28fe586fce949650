#include "core/ledger/spin_clock.hpp"

#include <algorithm>

namespace gputally {

void SpinClock::advance(const GpuEffort& gpu, std::optional<double> use, double storage_bytes_s,
                        Nanos elapsed) {
  constexpr double kLeastTrafficBytesPerSecond = 1e6;
  spinning_for.reset();
  if (!use || !gpu.watts || !gpu.limit_watts || !gpu.memory_percent) return;
  const bool looks_full = *use >= 0.95;
  const bool draws_little =
      *gpu.watts < *gpu.limit_watts * 0.3 && *gpu.watts < most_watts.value_or(0) / 2;
  const bool moves_nothing = *gpu.memory_percent < 5 && gpu.tensor_percent.value_or(0) < 1 &&
                             gpu.link_bytes_s.value_or(0) < kLeastTrafficBytesPerSecond &&
                             storage_bytes_s < kLeastTrafficBytesPerSecond;
  unbroken = looks_full && draws_little && moves_nothing ? unbroken + elapsed : Nanos{};
  spinning_for = unbroken;
  // Power that a neighbour draws tells nothing of this owner's work.
  if (*use >= 0.5) most_watts = std::max(most_watts, gpu.watts);
}

}  // namespace gputally
