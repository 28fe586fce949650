#pragma once

#include <algorithm>
#include <mutex>
#include <utility>

#include "core/support/clock.hpp"

namespace gputally::bpf {

/// Adds up the time for which syscalls were counted. Any thread may call it.
class CoverageMeter {
 public:
  struct Reading {
    double share;    ///< The mean since the last reading.
    Nanos measured;  ///< The time that all counts so far stand for.
  };

  /// From now on, calls are counted for this share of the time.
  void set(double share) {
    const std::lock_guard lock(mutex_);
    add_up();
    share_ = share;
  }

  /// A window is about to open, whose counts are multiplied by `weight`. A reading within it takes
  /// it for past once it has most of those counts.
  void note_window(Nanos from, Nanos length, int weight) {
    const std::lock_guard lock(mutex_);
    add_up();
    window_middle_ = from + length / 2;
    window_stands_for_ = length * weight;
  }

  Reading take() {
    const std::lock_guard lock(mutex_);
    add_up();
    const Nanos span = std::exchange(span_, {});
    const Nanos missed = std::exchange(missed_, {});
    return {1 - to_seconds(missed) / to_seconds(std::max(span, Nanos{1})), measured_};
  }

 private:
  void add_up() {
    const Nanos now = monotonic_now();
    const Nanos passed = now - std::exchange(added_until_, now);
    span_ += passed;
    missed_ += part_of(passed, 1 - share_);
    if (share_ == 1) measured_ += passed;
    if (now >= window_middle_) measured_ += std::exchange(window_stands_for_, {});
  }

  std::mutex mutex_;
  double share_ = 1;
  Nanos added_until_ = monotonic_now();
  Nanos span_{};
  Nanos missed_{};
  Nanos measured_{};
  Nanos window_middle_{};
  Nanos window_stands_for_{};
};

}  // namespace gputally::bpf
