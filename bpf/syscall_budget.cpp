#include "bpf/syscall_budget.hpp"

#include <algorithm>
#include <cmath>

namespace gputally::bpf {
namespace {

/// A burst of under five seconds touches at most six exact slots.
constexpr int kMostSecondsOver = 6;
/// Fewer windows may all miss a load that comes in short bursts.
constexpr std::size_t kSlotsRemembered = 15;
/// Demand must fall this far under the budget, so that a load near it does not flip the mode.
constexpr double kCalmShare = 0.8;
/// A slot's switching is taken to cost at least this. The kernel patches its own code for it, which
/// on a virtual machine slows busy processes on other CPUs, where no clock of gputally's sees it.
constexpr std::chrono::milliseconds kLeastSwitching{5};
/// Switching may take this part of the budget, and the windows the rest. It costs more on a host
/// with many threads.
constexpr double kSwitchingShare = 0.5;
/// With fewer, a minute does not tell the rate of a load that works for a fifth of each second to
/// within a tenth.
constexpr int kTurnsForBursts = 4;
constexpr double kLargestWeight = 10'000;

}  // namespace

void SyscallBudget::note(const Outcome& outcome) {
  const double demand = to_seconds(outcome.in_hooks) / to_seconds(outcome.counted);
  if (next_.is_exact()) {
    seconds_over_ = std::max(seconds_over_ + (demand > share_ ? 1 : -1), 0);
    if (seconds_over_ <= kMostSecondsOver) return;
    seconds_over_ = 0;
    recent_.clear();
    swings_.forget();
  }
  for (const LoadSwings::Calls& calls : outcome.windows) {
    swings_.note_window(outcome.counted / std::ssize(outcome.windows), calls);
  }
  if (recent_.size() == kSlotsRemembered) recent_.pop_front();
  recent_.push_back({demand, outcome.switching});
  plan_window();
}

void SyscallBudget::plan_window() {
  double demand = 0;
  Nanos switching{};
  for (const Past& past : recent_) {
    demand += past.demand / static_cast<double>(recent_.size());
    switching += past.switching / std::ssize(recent_);
  }
  if (recent_.size() == kSlotsRemembered && demand < share_ * kCalmShare) {
    next_ = {};
    return;
  }
  const double for_windows = share_ * (1 - kSwitchingShare);
  next_.weight = static_cast<int>(std::clamp(std::ceil(demand / for_windows), 2.0, kLargestWeight));
  next_.turns = swings_.are_all_steady() ? 1 : kTurnsForBursts;
  next_.part = static_cast<int>(places_.next() * next_.weight);
  // Slots are whole seconds, because polls and most timers are.
  next_.length = std::chrono::ceil<std::chrono::seconds>(part_of(
      std::max<Nanos>(switching * next_.turns, kLeastSwitching), 1 / (share_ * kSwitchingShare)));
}

}  // namespace gputally::bpf
