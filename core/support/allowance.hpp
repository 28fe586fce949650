#pragma once

#include <algorithm>

#include "core/support/clock.hpp"

namespace gputally {

/// A token bucket: `most` may be spent at once, and all of it comes back within `period`. It may be
/// overdrawn, by work whose cost is known only afterwards.
class Allowance {
 public:
  constexpr Allowance(double most, Nanos period) : most_(most), period_(period) {}

  [[nodiscard]] double left(Nanos now) const {
    return most_ * (1 - to_seconds(std::max(full_at_ - now, Nanos{})) / to_seconds(period_));
  }
  [[nodiscard]] bool is_full(Nanos now) const { return now >= full_at_; }
  void spend(double amount, Nanos now) {
    full_at_ = std::max(full_at_, now) + part_of(period_, amount / most_);
  }

 private:
  double most_;
  Nanos period_;
  Nanos full_at_{};
};

}  // namespace gputally
