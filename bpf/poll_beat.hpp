#pragma once

#include <atomic>
#include <utility>

#include "core/support/clock.hpp"

namespace gputally::bpf {

/// Learns at what part of a second the polls come, if they come whole seconds apart. Slots that end
/// there give each report the same number of windows, so that none goes without rates.
class PollBeat {
 public:
  /// Only one thread may call it at a time.
  void note_poll(Nanos now) {
    constexpr std::chrono::milliseconds kJitter{50};
    const Nanos gap = now - std::exchange(last_poll_, now);
    if (gap > kJitter && std::chrono::abs(past_whole_seconds(gap)) < kJitter) beat_ = now;
  }

  /// The beat that is nearest to `time`.
  [[nodiscard]] Nanos nearest(Nanos time) const {
    return time - past_whole_seconds(time - beat_.load());
  }

 private:
  static Nanos past_whole_seconds(Nanos span) {
    return span - std::chrono::round<std::chrono::seconds>(span);
  }

  Nanos last_poll_{};
  std::atomic<Nanos> beat_{};
};

}  // namespace gputally::bpf
