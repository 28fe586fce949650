#pragma once

#include <deque>

#include "core/support/clock.hpp"

namespace gputally::bpf {

/// Decides for how much of the time the syscall hooks may be attached. It has no clock.
///
/// Time is cut into slots. While counts are exact, the hooks stay on for the whole of each. While
/// they are sampled, each slot has one window, at a random place in it.
class SyscallBudget {
 public:
  struct Slot {
    Nanos length = std::chrono::seconds(1);
    int weight = 1;  ///< The window is one part in so many of the slot.

    [[nodiscard]] bool is_exact() const { return weight == 1; }
    [[nodiscard]] Nanos window() const { return length / weight; }
  };

  /// What a slot came to.
  struct Outcome {
    Nanos window{};
    Nanos in_hooks{};   ///< On the CPU that spent the most there.
    Nanos switching{};  ///< The CPU time that attaching and detaching took.
  };

  /// `share` is of any one CPU's time.
  explicit SyscallBudget(double share) : share_(share) {}

  [[nodiscard]] const Slot& next() const { return next_; }
  void note(const Outcome& outcome);

 private:
  struct Past {
    Nanos length;
    double demand;  ///< The share of a CPU that the hooks would have taken, had they stayed on.
    Nanos switching;
  };

  void plan_window();

  double share_;
  Slot next_;
  int seconds_over_ = 0;
  std::deque<Past> recent_;
  Nanos recent_length_{};
};

}  // namespace gputally::bpf
