#pragma once

#include <map>
#include <string>

#include "core/ledger/holding.hpp"
#include "core/ledger/row_fields.hpp"
#include "core/ledger/syscall_fields.hpp"

namespace gputally {

/// What tells a process that loads from one that is short of memory.
struct MemoryUse {
  std::int64_t major_faults = 0;
  std::int64_t rss = 0;
};

/// One process's part in one snapshot.
struct Posting {
  Changes changes;
  MetricSet still;          ///< If no total has grown, they may be here and not in `changes`.
  Counts syscalls;          ///< How far each count grew.
  Counts waits;             ///< How far each bucket grew.
  MemoryUse memory_growth;  ///< It is 0 but for holders and their kin.

  [[nodiscard]] bool called_driver() const {
    const auto ioctls = std::ranges::find(changes, metric("ioctls_total"), &Change::metric);
    return ioctls != changes.end() && ioctls->growth > 0;
  }
};

/// All that is kept for the rows of one process or one owner. Its calls come in the order of
/// RowFields'.
struct Usage {
  explicit Usage(RowFields::Start start = RowFields::Start::AtZero) : fields(start) {}

  void post(const Posting& posting);
  /// `rated` says that the snapshot may give rates.
  void end_sample(const Tick& tick, bool rated);
  /// Comes after `end_sample`, once the GPUs have been shared out.
  void close_accounts(const Tick& tick);
  void save(SavedHoldings& saved) const;
  void restore(const SavedHoldings& saved);
  void write(Row& row) const;
  void fold_into(Usage& other, bool shown);
  void end_report();
  /// Whether anything happened since the last report.
  [[nodiscard]] bool has_news() const;

  RowFields fields;
  SyscallFields syscalls;
  Counts waits;  ///< The waits since the last report.
  std::map<std::string, Holding> gpus;
};

/// The wait, in nanoseconds, that `share` of the waits in a histogram did not pass.
std::optional<double> wait_percentile(const Counts& waits, double share);

}  // namespace gputally
