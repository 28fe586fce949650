#pragma once

#include <algorithm>

#include "core/support/clock.hpp"

namespace gputally {

/// Spaces the attempts at something ever further apart. The first attempt is due at once.
class BackOff {
 public:
  constexpr BackOff(Nanos first, Nanos longest, int growth = 2)
      : first_(first), longest_(longest), growth_(growth) {}

  [[nodiscard]] bool due(Nanos now) const { return now >= last_attempt_ + wait_; }
  /// The wait that follows the last attempt.
  [[nodiscard]] Nanos wait() const { return wait_; }
  [[nodiscard]] Nanos last_attempt() const { return last_attempt_; }

  void note_attempt(Nanos now) {
    last_attempt_ = now;
    wait_ = std::clamp(wait_ * growth_, first_, longest_);
  }
  void reset() { last_attempt_ = wait_ = {}; }

 private:
  Nanos first_;
  Nanos longest_;
  int growth_;
  Nanos last_attempt_{};
  Nanos wait_{};
};

}  // namespace gputally
