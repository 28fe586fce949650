#include "core/gpu/nvml/gpu_queue.hpp"

#include <algorithm>

namespace gputally::nvml {
namespace {

/// After a round this long, a wait for the next poll could let samples leave the driver's ring.
constexpr std::chrono::seconds kAskAheadAfter{4};
constexpr std::chrono::seconds kLongestUsualRound{10};
/// A round may take this many times as long as those before it. One that reads the GPU's health
/// makes over twice the calls, and each call may queue behind those of all the other GPUs.
constexpr int kMostRoundGrowth = 10;

}  // namespace

GpuQueue::Plan GpuQueue::plan(Nanos now, Nanos deadline) {
  Plan plan;
  if (owed_ > 0) {
    plan.ask = owed_ == 1 && received_.empty() && now - since_ > kAskAheadAfter;
  } else if (received_.empty()) {
    plan = {true, true};
  } else {
    // After a quick round nothing is asked, which brings the rounds level with the polls again.
    plan.ask = received_.size() == 1 && received_.back().duration > deadline;
  }
  if (plan.ask && owed_++ == 0) since_ = now;
  return plan;
}

bool GpuQueue::receive(Round round, Nanos now) {
  if (owed_ == 0) return false;
  --owed_;
  since_ = now;
  usual_duration_ = std::max(round.duration, usual_duration_ / 2);
  received_.push_back(std::move(round));
  return true;
}

const Round* GpuQueue::take(Nanos now, bool& is_new) {
  is_new = !received_.empty();
  if (is_new) {
    last_ = std::move(received_.front());
    received_.pop_front();
  }
  const bool on_time =
      silent_for(now) < std::min<Nanos>(usual_duration_ * kMostRoundGrowth, kLongestUsualRound);
  return last_ && (is_new || on_time) ? &*last_ : nullptr;
}

}  // namespace gputally::nvml
