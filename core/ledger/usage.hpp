#pragma once

#include <map>
#include <string>

#include "core/ledger/holding.hpp"
#include "core/ledger/row_fields.hpp"
#include "core/ledger/syscall_fields.hpp"

namespace gputally {

/// One process's part in one snapshot.
struct Posting {
  Changes changes;
  Counts syscalls;  ///< Growth.
  Counts waits;     ///< Growth.
};

/// All that is kept for the rows of one process or one owner. It is driven as RowFields is.
struct Usage {
  explicit Usage(RowFields::Start start = RowFields::Start::AtZero) : fields(start) {}

  void post(const Posting& posting);
  /// `rated`: the snapshot may give rates.
  void end_sample(Nanos elapsed, bool rated, double active_percent);
  void write(Row& row) const;
  void fold_into(Usage& other, bool shown);
  void end_report();
  /// Whether anything happened since the last report.
  [[nodiscard]] bool has_news() const;

  RowFields fields;
  SyscallFields syscalls;
  Counts waits;  ///< Since the last report.
  std::map<std::string, Holding> gpus;
};

/// The wait, in nanoseconds, that `share` of the waits in a histogram did not pass.
std::optional<double> wait_percentile(const Counts& waits, double share);

}  // namespace gputally
