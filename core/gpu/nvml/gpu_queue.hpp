#pragma once

#include <deque>

#include "core/gpu/nvml/protocol.hpp"

namespace gputally::nvml {

/// Paces the rounds of one GPU, so that each reaches exactly one poll however late it comes.
///
/// A quick driver is asked at each poll, which waits for the answer. A slow one is asked a poll
/// ahead, and nobody waits for it.
class GpuQueue {
 public:
  struct Plan {
    bool ask = false;
    bool wait = false;
  };

  /// Call this at the start of a poll, and send the request if it says to ask.
  Plan plan(Nanos now, Nanos deadline);
  /// Says whether the round had been asked for.
  bool receive(Round round, Nanos now);
  [[nodiscard]] bool has_round() const { return !received_.empty(); }
  /// The round for this poll, or null if the GPU is overdue. While a slow driver keeps its usual
  /// pace, the last round stands. `is_new` says whether no earlier poll has had it.
  const Round* take(Nanos now, bool& is_new);

  [[nodiscard]] bool has_ever_answered() const { return last_.has_value(); }
  /// How long the GPU has owed an answer.
  [[nodiscard]] Nanos silent_for(Nanos now) const { return owed_ > 0 ? now - since_ : Nanos{}; }

 private:
  std::deque<Round> received_;
  std::optional<Round> last_;
  int owed_ = 0;
  Nanos since_{};  ///< When the round that is under way began.
  Nanos usual_duration_{};
};

}  // namespace gputally::nvml
