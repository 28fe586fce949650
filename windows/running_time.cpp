#include "windows/running_time.hpp"

#include <utility>

namespace gputally {
namespace {

using Ticks = std::chrono::duration<std::int64_t, std::ratio<1, 10000000>>;

/// No engine has run for longer.
constexpr Ticks kMostAtStart = std::chrono::hours(24 * 365 * 5);
/// A driver may credit a long job only at its end, so a step may be this much more than the time
/// for which the counter has been seen to stand still.
constexpr Nanos kBurstAllowance = std::chrono::seconds(60);

}  // namespace

void RunningTime::read(std::optional<std::int64_t> ticks, int parts, Nanos now) {
  timely_ = false;
  const bool after_gap = std::exchange(missed_, !ticks);
  if (!ticks) return;
  const auto last = std::exchange(last_, ticks);
  const bool comparable = std::exchange(parts_, parts) == parts;
  const Nanos still_for = now - moved_at_;
  if (last != ticks) moved_at_ = now;
  if (!last) {
    if (*ticks >= 0 && Ticks(*ticks) <= kMostAtStart) total_ = Ticks(*ticks);
    return;
  }
  const Ticks step(static_cast<std::int64_t>(static_cast<std::uint64_t>(*ticks) -
                                             static_cast<std::uint64_t>(*last)));
  const auto most = std::chrono::duration_cast<Ticks>(still_for + kBurstAllowance);
  if (!comparable || step < Ticks{} || step > most) return;
  total_ += step;
  timely_ = !after_gap;
}

}  // namespace gputally
