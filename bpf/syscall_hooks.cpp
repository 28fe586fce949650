#include "bpf/syscall_hooks.hpp"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <mutex>
#include <random>

#include "bpf/poll_beat.hpp"
#include "bpf/syscall_budget.hpp"
#include "bpf/syscall_timer.hpp"
#include "core/support/reading_time.hpp"

namespace gputally::bpf {

class SyscallHooks::Switch {
 public:
  Switch(std::shared_ptr<const Programs> programs, double budget)
      : programs_(std::move(programs)),
        control_(programs_->control()),
        budget_(budget, std::random_device()()) {
    unhooked_.measure();
    if (const Errno error = count_exactly(); error.code != 0) {
      throw std::system_error(error.code, std::generic_category(), "cannot attach to syscalls");
    }
  }

  void run() {
    take_activity();
    for (Nanos began = monotonic_now(); !stopping_;) {
      SyscallBudget::Slot slot = budget_.next();
      if (!slot.is_exact()) slot.length = polls.nearest(began + slot.length) - began;
      budget_.note(slot.is_exact() ? run_exact(began, slot) : run_sampled(began, slot));
      // Slots follow each other with no gap, unless the thread was kept waiting for a whole one.
      const Nanos now = monotonic_now();
      began = now - began > 2 * slot.length || slot.is_exact() ? now : began + slot.length;
    }
  }

  void stop() {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
    stopped_.notify_all();
  }

  CoverageMeter coverage;
  PollBeat polls;

 private:
  void sleep_until(Nanos time) {
    std::unique_lock lock(mutex_);
    stopped_.wait_until(lock, std::chrono::steady_clock::time_point(time),
                        [&] { return stopping_.load(); });
  }

  Errno count_exactly() {
    auto entry = programs_->attach(Programs::Hooks::SyscallEntry);
    auto exit = entry ? programs_->attach(Programs::Hooks::SyscallExit) : entry.error();
    coverage.set(exit ? 1 : 0);
    if (!exit) return exit.error();
    lasting_ = {std::move(*entry), std::move(*exit)};
    std::atomic_ref(control_.exact_since) = static_cast<__u64>(monotonic_now().count());
    return {};
  }

  struct Activity {
    std::int64_t busiest_runs = 0;  ///< On the CPU where the hook ran most.
    LoadSwings::Calls sampled{};
  };

  /// What the hook has done since the last call.
  Activity take_activity() {
    const std::vector<gt_hook_counts> before = counts_;
    const __u32 only = 0;
    bpf_map_lookup_elem(programs_->maps().hook_runs, &only, counts_.data());
    Activity activity;
    for (std::size_t cpu = 0; cpu < counts_.size(); ++cpu) {
      const auto runs = static_cast<std::int64_t>(counts_[cpu].runs - before[cpu].runs);
      activity.busiest_runs = std::max(activity.busiest_runs, runs);
      for (std::size_t place = 0; place < GT_CALLER_PLACES; ++place) {
        activity.sampled[place] += counts_[cpu].sampled[place] - before[cpu].sampled[place];
      }
    }
    return activity;
  }

  /// What the hooks add to a covered process's syscall. They must be attached.
  Nanos time_hooks() {
    // Beside another tracer the slow path is already taken, and gputally still answers for a part.
    constexpr Nanos kLeast{40};
    // A CPU's speed drifts between the two timings. Where mitigations make every call slow, that
    // can hide the whole of the hooks' cost.
    constexpr double kLeastShare = 0.1;
    const std::atomic_ref timed(control_.timed_tgid);
    timed = control_.own_tgid;
    hooked_.measure();
    timed = 0;
    const Nanos hooked = hooked_.median();
    return std::max({hooked - unhooked_.median(), kLeast, part_of(hooked, kLeastShare)});
  }

  void open_window(Nanos from, Nanos length, int weight, Nanos call_cost) {
    constexpr std::chrono::milliseconds kLongestSlice{2};
    const Nanos slice = length / (length / kLongestSlice + 1) + Nanos{1};
    const auto fixed_share = [&](Nanos whole, double most) {
      return static_cast<__u32>(std::min(to_seconds(call_cost) / to_seconds(whole), most) *
                                int{GT_WHOLE});
    };
    gt_window& window = control_.window;
    std::atomic_ref(window.until) = 0;
    window.from = static_cast<__u64>(from.count());
    window.slice_ns = static_cast<__u32>(slice.count());
    window.weight = static_cast<__u32>(weight);
    window.call_share = fixed_share(slice, 0.1);
    window.most_share = fixed_share(unhooked_.median() + call_cost, 0.8);
    std::atomic_ref(window.until) = static_cast<__u64>((from + length).count());
  }

  SyscallBudget::Outcome run_exact(Nanos began, const SyscallBudget::Slot& slot) {
    sleep_until(began);
    const bool is_attached = lasting_ || count_exactly().code == 0;
    const Nanos call_cost = is_attached ? time_hooks() : Nanos{};
    sleep_until(began + slot.length);
    return {std::max(monotonic_now() - began, slot.length),
            call_cost * take_activity().busiest_runs};
  }

  SyscallBudget::Outcome run_sampled(Nanos began, const SyscallBudget::Slot& slot) {
    coverage.set(1.0 / slot.weight);
    std::atomic_ref(control_.exact_since) = 0;
    lasting_.reset();
    SyscallBudget::Outcome outcome{.counted = slot.window() * slot.turns};
    for (int turn = 0; turn < slot.turns && !stopping_; ++turn) {
      sleep_until(began + slot.before_window(turn));
      unhooked_.measure();
      const Nanos cpu_before = thread_cpu_time();
      const Nanos call_cost = run_window(slot);
      outcome.switching += (thread_cpu_time() - cpu_before) / slot.turns;
      const Activity activity = take_activity();
      outcome.in_hooks += call_cost * activity.busiest_runs;
      outcome.windows.push_back(activity.sampled);
    }
    return outcome;
  }

  /// Gives what the hook added to a call.
  Nanos run_window(const SyscallBudget::Slot& slot) {
    const auto attached = programs_->attach(Programs::Hooks::SyscallEntry);
    if (!attached) {
      coverage.set(0);
      return {};
    }
    // The calls that are timed need an open window. Nothing counts in this one.
    open_window(monotonic_now(), slot.length, 0, {});
    const Nanos call_cost = time_hooks();
    // This thread may have taken a busy one's CPU, which must first get back up to speed.
    constexpr std::chrono::microseconds kLead{300};
    const Nanos from = monotonic_now() + kLead;
    open_window(from, slot.window(), slot.weight, call_cost);
    coverage.note_window(from, slot.window(), slot.weight);
    sleep_until(Nanos(static_cast<std::int64_t>(control_.window.until)));
    return call_cost;
  }

  const std::shared_ptr<const Programs> programs_;
  gt_control& control_;
  SyscallBudget budget_;
  /// Both hooks, while counts are exact.
  std::optional<std::pair<Attachment, Attachment>> lasting_;
  SyscallTimer unhooked_;
  SyscallTimer hooked_;
  std::vector<gt_hook_counts> counts_ = std::vector<gt_hook_counts>(
      static_cast<std::size_t>(std::max(libbpf_num_possible_cpus(), 1)));

  std::mutex mutex_;
  std::condition_variable stopped_;
  std::atomic<bool> stopping_ = false;
};

SyscallHooks::SyscallHooks(std::shared_ptr<const Programs> programs, std::optional<double> budget)
    : switch_(std::make_shared<Switch>(std::move(programs), budget.value_or(1))),
      has_budget_(budget.has_value()) {}

SyscallHooks::~SyscallHooks() {
  switch_->stop();
}

void SyscallHooks::keep_budget() {
  try {
    if (has_budget_) worker_.start([shared = switch_] { shared->run(); });
  } catch (const std::system_error&) {
    // Counts stay exact, and the next poll tries again.
    return;
  }
}

void SyscallHooks::note_poll(Nanos now) {
  switch_->polls.note_poll(now);
}

CoverageMeter::Reading SyscallHooks::take_coverage() {
  return switch_->coverage.take();
}

}  // namespace gputally::bpf
