#include "bpf/syscall_budget.hpp"

#include <functional>

#include "bpf/poll_beat.hpp"
#include "testing.hpp"

namespace gputally {
namespace {

using Calls = bpf::LoadSwings::Calls;

/// Drives a budget of 1 % with a load whose hooks would take `demand` of a CPU if they stayed on.
struct BudgetRun {
  bpf::SyscallBudget budget{0.01, 1};
  Nanos switching = std::chrono::microseconds(100);
  Nanos late{};  ///< How long the hooks stay on after each window.
  Nanos in_hooks{};
  int windows = 0;
  /// What a window of so many seconds, and with this number, sees of covered processes.
  std::function<Calls(double, int)> calls = [](double seconds, int) {
    return Calls{static_cast<std::uint32_t>(seconds * 1e6)};
  };

  void load(double demand, double seconds) {
    in_hooks = {};
    windows = 0;
    for (Nanos passed{}; to_seconds(passed) < seconds;) {
      const auto slot = budget.next();
      const Nanos counted = slot.window() * slot.turns;
      const Nanos spent =
          part_of(counted + (slot.is_exact() ? Nanos{} : late * slot.turns), demand);
      bpf::SyscallBudget::Outcome outcome{counted, spent, slot.is_exact() ? Nanos{} : switching};
      for (int turn = 0; !slot.is_exact() && turn < slot.turns; ++turn) {
        outcome.windows.push_back(calls(to_seconds(slot.window()), ++windows));
      }
      budget.note(outcome);
      in_hooks += spent;
      passed += slot.length;
    }
  }
};

TEST_CASE("counts stay exact under the budget, and in bursts that touch six seconds") {
  BudgetRun run;
  run.load(0.009, 600);
  CHECK(run.windows == 0);
  for (int burst = 0; burst < 10; ++burst) {
    run.load(0.5, 6);
    CHECK(run.windows == 0);
    run.load(0, 6);
    CHECK(run.windows == 0);
  }
}

TEST_CASE("short rests do not keep a load from being sampled") {
  BudgetRun run;
  for (int burst = 0; burst < 2; ++burst) {
    run.load(0, 1);
    run.load(0.5, 4);
  }
  CHECK_FALSE(run.budget.next().is_exact());
}

TEST_CASE("a lasting load is held to half of the budget, however late the hooks come off") {
  for (const double demand : {0.011, 0.05, 0.45, 0.9}) {
    for (const int late_us : {0, 300, 4000}) {
      BudgetRun run{.late = std::chrono::microseconds(late_us)};
      run.load(demand, 30);
      run.load(demand, 60);
      CAPTURE(demand, late_us);
      CHECK(to_seconds(run.in_hooks) <= 0.305);
      CHECK(to_seconds(run.in_hooks) >= 0.15);
      CHECK(run.windows == 60);
    }
  }
}

TEST_CASE("where switching is dear there are fewer windows") {
  BudgetRun run{.switching = std::chrono::milliseconds(20)};
  run.load(0.4, 200);
  run.load(0.4, 60);
  CHECK(run.windows <= 15);
}

TEST_CASE("a smaller budget has fewer windows, however cheap switching seems") {
  BudgetRun run{.budget = {0.001, 1}};
  run.load(0.4, 100);
  run.load(0.4, 60);
  CHECK(run.windows == 6);
}

TEST_CASE("a process that calls in bursts gets more windows, even beside a far busier one") {
  const auto windows_for = [](double burst_rate) {
    BudgetRun run{.calls = [=](double seconds, int window) {
      const double rate = window % 2 == 0 ? burst_rate : 0;
      return Calls{static_cast<std::uint32_t>(seconds * 1e6),
                   static_cast<std::uint32_t>(seconds * rate)};
    }};
    run.load(0.4, 20);
    run.load(0.4, 60);
    CHECK(to_seconds(run.in_hooks) <= 0.305);
    return run.windows;
  };
  CHECK(windows_for(20'000) == 240);
  CHECK(windows_for(500) == 60);
}

TEST_CASE("a burst in each second stays sampled, and a minute tells its rate to a tenth") {
  constexpr int kSeeds = 200;
  constexpr double kDemand = 0.5;
  for (const double busy : {0.2, 0.5}) {
    int misses = 0;
    double errors = 0;
    for (std::uint32_t seed = 1; seed <= kSeeds; ++seed) {
      bpf::SyscallBudget budget(0.01, seed);
      const double starts = (1 - busy) * seed / kSeeds;
      double counted = 0;
      for (int second = -10; second < 60; ++second) {
        const auto slot = budget.next();
        bpf::SyscallBudget::Outcome outcome{.counted = slot.window() * slot.turns};
        double seen = 0;
        for (int turn = 0; turn < slot.turns; ++turn) {
          const double from = to_seconds(slot.before_window(turn));
          const double until = from + to_seconds(slot.window());
          const double met = std::max(std::min(until, starts + busy) - std::max(from, starts), 0.0);
          outcome.windows.push_back({static_cast<std::uint32_t>(met * 1e6)});
          seen += met;
        }
        outcome.in_hooks = part_of(std::chrono::seconds(1), seen * kDemand);
        budget.note(outcome);
        if (second < 0) continue;
        REQUIRE_FALSE(slot.is_exact());
        counted += seen * slot.weight;
      }
      const double error = counted / (60 * busy) - 1;
      misses += std::abs(error) > 0.1 ? 1 : 0;
      errors += error;
    }
    CAPTURE(busy);
    CHECK(misses <= kSeeds / 100);
    CHECK(std::abs(errors / kSeeds) < 0.02);
  }
}

TEST_CASE("slots end at polls that come whole seconds apart, and are not moved by others") {
  using std::chrono::milliseconds;
  bpf::PollBeat beat;
  for (const int at : {10'300, 12'310, 12'320, 12'820, 15'100}) beat.note_poll(milliseconds(at));
  CHECK(beat.nearest(milliseconds(20'000)) == milliseconds(20'310));
  CHECK(beat.nearest(milliseconds(20'700)) == milliseconds(20'310));
}

TEST_CASE("counts are exact again soon after the load ends") {
  BudgetRun run;
  run.load(0.4, 30);
  run.load(0.001, 14);
  CHECK_FALSE(run.budget.next().is_exact());
  run.load(0.001, 2);
  CHECK(run.budget.next().is_exact());
}

}  // namespace
}  // namespace gputally
