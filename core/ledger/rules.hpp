#pragma once

#include <cstddef>
#include <cstdint>

namespace gputally {

enum class ProcessRows : std::uint8_t { None, Gpu, All };

/// What the ledger shows, and the thresholds of its verdicts. A limit of 0 is no limit.
struct Rules {
  ProcessRows processes = ProcessRows::All;
  bool process_engines = false;
  std::size_t max_processes = 0;
  std::size_t max_owners = 0;
  std::size_t max_syscalls = 0;
  double sends_per_request = 2.06;
  double onset_seconds = 5;
  double active_percent = 1;
  double pressure_percent = 10;
  double throttled_fraction = 0.2;
  double starved_percent = 50;
  double starved_runqueue = 0.5;
  double whole_core = 0.8;
  double asleep_cores = 0.2;
  double contention_share = 0.3;
  double storage_share = 0.5;
  double major_faults = 20;
  double spinning_seconds = 300;
};

}  // namespace gputally
