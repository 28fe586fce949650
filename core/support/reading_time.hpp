#pragma once

#include <ctime>

#include "core/support/allowance.hpp"

namespace gputally {

/// The CPU time that this thread has had, in the kernel too.
inline Nanos thread_cpu_time() {
  timespec time{};
  ::clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return std::chrono::seconds(time.tv_sec) + Nanos(time.tv_nsec);
}

/// What one reader may spend on one tenant: so many seconds at once, and 2 % of a core in the long
/// run.
class ReadingTime {
 public:
  ReadingTime() : ReadingTime(0.5) {}
  explicit ReadingTime(double at_once)
      : seconds_(at_once, part_of(std::chrono::seconds(50), at_once)) {}

  [[nodiscard]] bool is_spent(Nanos now) const { return seconds_.left(now) <= 0; }
  [[nodiscard]] bool is_unused(Nanos now) const { return seconds_.is_full(now); }
  void spend(Nanos time, Nanos now) { seconds_.spend(to_seconds(time), now); }

 private:
  Allowance seconds_;
};

}  // namespace gputally
