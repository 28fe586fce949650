#pragma once

#include <algorithm>
#include <mutex>
#include <utility>

#include "core/support/clock.hpp"

namespace gputally::bpf {

/// Adds up the share of the time for which syscalls were counted. Any thread may call it.
class CoverageMeter {
 public:
  /// From now on, calls are counted for this share of the time.
  void set(double share) {
    const std::lock_guard lock(mutex_);
    add_up();
    share_ = share;
  }

  /// The mean share since the last call.
  double take() {
    const std::lock_guard lock(mutex_);
    add_up();
    const Nanos span = std::exchange(span_, {});
    return 1 - to_seconds(std::exchange(missed_, {})) / to_seconds(std::max(span, Nanos{1}));
  }

 private:
  void add_up() {
    const Nanos now = monotonic_now();
    const Nanos passed = now - std::exchange(added_until_, now);
    span_ += passed;
    missed_ += part_of(passed, 1 - share_);
  }

  std::mutex mutex_;
  double share_ = 1;
  Nanos added_until_ = monotonic_now();
  Nanos span_{};
  Nanos missed_{};
};

}  // namespace gputally::bpf
