#pragma once

#include "core/ledger/device_ledger.hpp"
#include "core/ledger/mean.hpp"
#include "core/ledger/owner_ledger.hpp"
#include "core/ledger/process_ledger.hpp"
#include "core/ledger/tenure.hpp"

namespace gputally {

/// Turns snapshots into reports: deltas, roll-ups, states, caps and expiry. It has no clock and
/// does no I/O, so the same snapshots always give the same reports.
class Ledger {
 public:
  explicit Ledger(const Rules& rules)
      : rules_(rules), processes_(rules), owners_(rules, devices_) {}
  Ledger(const Ledger&) = delete;
  Ledger& operator=(const Ledger&) = delete;

  void observe(const Snapshot& snapshot);

  /// The rows for all the snapshots since the last report.
  Report report();
  /// The report for ReportInput::stall.
  [[nodiscard]] Report stalled_report(const Snapshot& stall) const;
  /// The accounts of the owners that ended with the last report.
  std::vector<OwnerAccount> take_receipts() { return owners_.take_receipts(); }

  /// Overwrites `checkpoint`, whose memory serves again.
  void save(Checkpoint& checkpoint) const;
  /// Carries on from a checkpoint of this boot. It must come before the first snapshot.
  void restore(const Checkpoint& checkpoint);

 private:
  std::vector<Occupant> post_processes(const Snapshot& snapshot, std::vector<ClientUse>& uses);
  void write_sources(const std::vector<SourceSample>& sources, std::vector<Row>& rows) const;

  Rules rules_;
  ClientDeltas clients_;
  DeviceLedger devices_;
  ProcessLedger processes_;
  OwnerLedger owners_;
  /// The processes that had clients in the last snapshot, by PID.
  std::map<std::uint32_t, std::shared_ptr<const Identity>> holders_;
  std::optional<Nanos> last_time_;
  std::optional<Nanos> restored_at_;
  std::int64_t unix_ms_ = 0;
  std::vector<SourceSample> sources_;
  Mean syscall_coverage_;
  std::optional<Nanos> last_syscall_time_;
  std::shared_ptr<const std::vector<std::string>> syscall_names_ =
      std::make_shared<std::vector<std::string>>();
  std::size_t last_row_count_ = 0;
};

}  // namespace gputally
