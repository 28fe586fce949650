#pragma once

#include "core/support/clock.hpp"

namespace gputally {

/// When to read a figure that seldom changes unless some processes run: at each poll while they run
/// or it changes, and otherwise now and then.
class RestSchedule {
 public:
  static constexpr std::chrono::seconds kLongestRest{10};

  /// The processes have run, or the figure has changed.
  void stir(Nanos now) { awake_until_ = now + kAwakeFor; }
  void note_read(Nanos now) { read_at_ = now; }

  [[nodiscard]] bool is_due(Nanos now, Nanos shortest_gap = {}) const {
    return now - read_at_ >= (now < awake_until_ ? shortest_gap : Nanos(kLongestRest));
  }

 private:
  /// A process that has stalled runs no more, and its pressure takes two seconds to show.
  static constexpr std::chrono::milliseconds kAwakeFor{4500};

  Nanos awake_until_{};
  Nanos read_at_{};
};

}  // namespace gputally
