#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/ledger/rules.hpp"
#include "core/model/catalogue.hpp"

namespace gputally {

/// What an owner's processes did in one report's time. CPU use is in cores.
struct LimitSigns {
  bool knows_threads = false;  ///< Their states, and the owner's other processes, are known.
  bool is_stopped = false;
  double throttled = 0;
  double runqueue = 0;
  double memory_pressure = 0;
  double storage_share = 0;  ///< The share of the time in which some thread waited for storage.
  double major_faults_s = 0;
  double read_bytes_s = 0;
  double rss_growth_s = 0;
  bool is_unasked_server = false;
  double cores = 0;
  double busiest_thread = 0;  ///< Of a holder.
  double python_holder = 0;   ///< The busiest holder that is Python.
  double busiest_holder = 0;
  /// The other processes that are awake: how many, their mean use, and the least.
  double workers = 0;
  double worker_cores = 0;
  double least_worker = 0;
};

struct LimitFinding {
  Limit limit = Limit::None;
  std::string evidence;
};

/// The causes that fit an owner who uses little of a GPU, in their order. docs/causes.md has this
/// rule as a table.
std::vector<LimitFinding> fitting_limits(const LimitSigns& signs, const Rules& rules);

}  // namespace gputally
