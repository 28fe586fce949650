#include "bpf/syscall_budget.hpp"

#include "testing.hpp"

namespace gputally {
namespace {

/// Drives a budget of 1 % with a load whose hooks would take `demand` of a CPU if they stayed on.
struct BudgetRun {
  bpf::SyscallBudget budget{0.01};
  Nanos switching = std::chrono::microseconds(100);
  Nanos late{};  ///< How long the hooks stay on after each window.
  Nanos in_hooks{};
  int windows = 0;

  void load(double demand, double seconds) {
    in_hooks = {};
    windows = 0;
    for (Nanos passed{}; to_seconds(passed) < seconds;) {
      const auto slot = budget.next();
      const Nanos spent = part_of(slot.window() + (slot.is_exact() ? Nanos{} : late), demand);
      budget.note({slot.window(), spent, slot.is_exact() ? Nanos{} : switching});
      in_hooks += spent;
      windows += slot.is_exact() ? 0 : 1;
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

TEST_CASE("a lasting load is held to the budget, however late the hooks come off") {
  for (const double demand : {0.011, 0.05, 0.45, 0.9}) {
    for (const int late_us : {0, 300, 4000}) {
      BudgetRun run{.late = std::chrono::microseconds(late_us)};
      run.load(demand, 30);
      run.load(demand, 60);
      CAPTURE(demand, late_us);
      CHECK(to_seconds(run.in_hooks) <= 0.61);
      CHECK(to_seconds(run.in_hooks) >= 0.3);
      CHECK(run.windows <= 601);
    }
  }
}

TEST_CASE("where switching is dear there are fewer windows") {
  BudgetRun run{.switching = std::chrono::milliseconds(5)};
  run.load(0.4, 20);
  run.load(0.4, 60);
  CHECK(run.windows <= 61);
}

TEST_CASE("counts are exact again soon after the load ends") {
  BudgetRun run;
  run.load(0.4, 30);
  run.load(0.001, 4);
  CHECK_FALSE(run.budget.next().is_exact());
  run.load(0.001, 2);
  CHECK(run.budget.next().is_exact());
}

}  // namespace
}  // namespace gputally
