#include "core/ledger/limit_rule.hpp"

#include <cmath>

#include "core/support/text.hpp"

namespace gputally {
namespace {

/// Python's threads take turns, so together they get little more than one core.
constexpr double kMostPythonCores = 1.25;

std::string rounded(double value, double steps = 100) {
  std::string text;
  if (steps > 1) {
    append_number(text, std::round(value * steps) / steps);
  } else {
    append_number(text, static_cast<std::int64_t>(std::llround(value)));
  }
  return text;
}

std::string describe_workers(const LimitSigns& signs) {
  const bool is_one = std::round(signs.workers) <= 1;
  return rounded(signs.workers, 1) + (is_one ? " worker at " : " workers at ") +
         rounded(signs.worker_cores) + (is_one ? " cores" : " cores each") + ", holder asleep";
}

}  // namespace

std::vector<LimitFinding> fitting_limits(const LimitSigns& signs, const Rules& rules) {
  std::vector<LimitFinding> found;
  const auto add = [&](Limit limit, std::string evidence) {
    found.push_back({limit, std::move(evidence)});
  };
  // A first load faults too, but what it reads stays in memory.
  const bool keeps_its_reads = signs.rss_growth_s > signs.read_bytes_s / 4;

  if (signs.is_stopped) add(Limit::Stopped, "a holder is stopped, traced or frozen");
  if (signs.throttled > rules.throttled_fraction) {
    add(Limit::CpuQuota, "throttled for " + rounded(signs.throttled) + " s each second");
  }
  if (signs.runqueue > rules.asleep_cores &&
      signs.runqueue > (signs.runqueue + signs.cores) * rules.contention_share) {
    add(Limit::CpuContention,
        rounded(signs.runqueue) + " threads wait for a CPU, " + rounded(signs.cores) + " run");
  }
  if (signs.memory_pressure > rules.pressure_percent ||
      (signs.major_faults_s > rules.major_faults && !keeps_its_reads)) {
    add(Limit::Memory, rounded(signs.major_faults_s, 1) +
                           " major faults a second, memory pressure " +
                           rounded(signs.memory_pressure, 1) + " %");
  }
  if (signs.storage_share >= rules.storage_share) {
    add(Limit::Storage,
        "threads wait for storage, and read " + rounded(signs.read_bytes_s / 1e6, 10) + " MB/s");
  }
  if (signs.is_unasked_server) add(Limit::NoRequests, "a server that gets no requests");
  if (signs.busiest_thread >= rules.whole_core) {
    add(Limit::OneThread, "one thread at " + rounded(signs.busiest_thread) + " cores");
  }
  if (signs.python_holder >= rules.whole_core && signs.python_holder <= kMostPythonCores) {
    add(Limit::OneThread, "Python's threads add up to " + rounded(signs.python_holder) + " cores");
  }
  if (signs.busiest_holder < rules.whole_core / 2 && signs.least_worker >= rules.whole_core) {
    add(Limit::Workers, describe_workers(signs));
  }
  if (signs.knows_threads && signs.cores < rules.asleep_cores) {
    add(Limit::Waiting, "all of it sleeps, at " + rounded(signs.cores) + " cores");
  }
  return found;
}

}  // namespace gputally
