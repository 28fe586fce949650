#include "core/ledger/idle_clock.hpp"

#include <algorithm>
#include <utility>

namespace gputally {
namespace {

constexpr std::chrono::minutes kLongestPause{5};
/// A driver that samples names a client with 1 % of a busy GPU 18 times in this long, on average.
constexpr std::chrono::minutes kLongestSilenceOfWorker{5};

}  // namespace

void IdleClock::start(Nanos moment) {
  *this = {};
  covered_until_ = moment;
}

void IdleClock::restore(const SavedClock& saved) {
  idle_for_ = saved.idle_for;
  covered_until_ = saved.covered_until;
  last_named_ = saved.last_named;
}

IdleClock::Step IdleClock::advance(Verdict verdict, Window window, Nanos now) {
  if (verdict == Verdict::NoEvidence) return {};
  const Nanos gap = window.from - covered_until_;
  const bool has_gap = gap > kEdgeSlack;
  const Nanos from = has_gap ? window.from : covered_until_;
  const Nanos until = now - window.until < kEdgeSlack ? now : window.until;
  Step step{.covered = std::max(until - from, Nanos{})};
  covered_until_ = std::max(covered_until_, until);
  if (std::exchange(has_sign_of_use_, false) ? has_gap : gap > kLongestPause) idle_for_ = {};

  idle_for_ = verdict >= Verdict::MayHaveWorked ? Nanos{} : idle_for_ + step.covered;
  if (verdict >= Verdict::Named) last_named_ = now;
  const bool named_lately = last_named_ && now - *last_named_ < kLongestSilenceOfWorker;
  if (verdict == Verdict::Working) step.activity = Activity::Active;
  if (verdict == Verdict::Idle || (verdict == Verdict::SilentBesideOthers && !named_lately)) {
    step.activity = Activity::Idle;
  }
  return step;
}

}  // namespace gputally
