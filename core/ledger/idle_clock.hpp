#pragma once

#include <optional>

#include "core/ledger/evidence.hpp"
#include "core/model/account.hpp"

namespace gputally {

/// Readers run one after another, so the edges of their windows miss the snapshots' by a little.
constexpr std::chrono::milliseconds kEdgeSlack{300};

/// The part of the past that a verdict is about.
struct Window {
  Nanos from{};
  Nanos until{};

  [[nodiscard]] Nanos length() const { return std::max(until - from, Nanos{}); }
};

/// Turns the verdicts on one holder or device into its `activity` and `idle_seconds`. The clock
/// pauses while there is no evidence, and counts each moment once however the windows overlap.
class IdleClock {
 public:
  struct Step {
    Activity activity = Activity::Unknown;
    Nanos covered{};  ///< The time that the verdict accounts for, and that no earlier one did.
  };

  /// Starts the clock from 0. Nothing before `moment` counts.
  void start(Nanos moment);
  /// Notes a sign of use, which resets the clock unless a later window covers this moment.
  void note_sign_of_use() { has_sign_of_use_ = true; }
  Step advance(Verdict verdict, Window window, Nanos now);

  [[nodiscard]] Nanos idle_for() const { return idle_for_; }
  [[nodiscard]] SavedClock save() const { return {idle_for_, covered_until_, last_named_}; }
  void restore(const SavedClock& saved);

 private:
  Nanos idle_for_{};
  Nanos covered_until_{};
  std::optional<Nanos> last_named_;
  bool has_sign_of_use_ = false;
};

}  // namespace gputally
