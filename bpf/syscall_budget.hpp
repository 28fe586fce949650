#pragma once

#include <deque>
#include <vector>

#include "bpf/load_swings.hpp"
#include "bpf/spread_places.hpp"
#include "core/support/clock.hpp"

namespace gputally::bpf {

/// Decides for how much of the time the syscall hooks may be attached. It has no clock.
///
/// Time is cut into slots. While counts are exact, the hooks stay on for the whole of each. While
/// they are sampled, a slot has one or a few equal turns. Each of those is cut into equal parts,
/// and a random one of them is its window.
class SyscallBudget {
 public:
  struct Slot {
    Nanos length = std::chrono::seconds(1);
    int turns = 1;
    int weight = 1;  ///< A window is one part in so many of its turn.
    int part = 0;    ///< Which of them it is.

    [[nodiscard]] bool is_exact() const { return weight == 1; }
    [[nodiscard]] Nanos window() const { return length / turns / weight; }
    [[nodiscard]] Nanos before_window(int turn) const { return window() * (turn * weight + part); }
  };

  /// What a slot came to.
  struct Outcome {
    Nanos counted{};    ///< The length of its windows in all.
    Nanos in_hooks{};   ///< On the CPU that spent the most there.
    Nanos switching{};  ///< The CPU time that attaching and detaching took, for one window.
    std::vector<LoadSwings::Calls> windows;  ///< What each saw. An exact slot has none.
  };

  /// `share` is of any one CPU's time.
  SyscallBudget(double share, std::uint32_t seed) : share_(share), places_(seed) {}

  [[nodiscard]] const Slot& next() const { return next_; }
  void note(const Outcome& outcome);

 private:
  struct Past {
    double demand;  ///< The share of a CPU that the hooks would have taken, had they stayed on.
    Nanos switching;
  };

  void plan_window();

  double share_;
  SpreadPlaces places_;
  LoadSwings swings_;
  Slot next_;
  int seconds_over_ = 0;
  std::deque<Past> recent_;
};

}  // namespace gputally::bpf
