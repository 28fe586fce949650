#include "bpf/syscall_budget.hpp"

#include <algorithm>
#include <cmath>

namespace gputally::bpf {
namespace {

/// A burst of under five seconds touches at most six exact slots.
constexpr int kMostSecondsOver = 6;
constexpr std::chrono::seconds kMemory{5};
/// Demand must fall this far under the budget, so that a load near it does not flip the mode.
constexpr double kCalmShare = 0.8;
/// With longer slots, a minute does not tell the rate of a load that comes in a burst each second
/// to within a tenth.
constexpr std::chrono::milliseconds kShortestSlot{100};
/// In a shorter window, the hooks would be attached mostly while they wait to be detached.
constexpr std::chrono::milliseconds kShortestWindow{2};
/// Switching costs more on a host with many threads. It may take this part of the budget.
constexpr double kSwitchingShare = 0.5;
constexpr double kLargestWeight = 10'000;

}  // namespace

void SyscallBudget::note(const Outcome& outcome) {
  const double demand = to_seconds(outcome.in_hooks) / to_seconds(outcome.window);
  if (next_.is_exact()) {
    seconds_over_ = std::max(seconds_over_ + (demand > share_ ? 1 : -1), 0);
    if (seconds_over_ <= kMostSecondsOver) return;
    seconds_over_ = 0;
    recent_.clear();
    recent_length_ = {};
  }
  recent_.push_back({next_.length, demand, outcome.switching});
  recent_length_ += next_.length;
  while (recent_length_ - recent_.front().length >= kMemory) {
    recent_length_ -= recent_.front().length;
    recent_.pop_front();
  }
  plan_window();
}

void SyscallBudget::plan_window() {
  double demand = 0;
  Nanos switching{};
  for (const Past& past : recent_) {
    demand += past.demand * to_seconds(past.length) / to_seconds(recent_length_);
    switching += past.switching / std::ssize(recent_);
  }
  if (recent_length_ >= kMemory && demand < share_ * kCalmShare) {
    next_ = {};
    return;
  }
  next_.weight = static_cast<int>(std::clamp(std::ceil(demand / share_), 2.0, kLargestWeight));
  next_.length = std::max<Nanos>({kShortestSlot, kShortestWindow * next_.weight,
                                  part_of(switching, 1 / (share_ * kSwitchingShare))});
}

}  // namespace gputally::bpf
