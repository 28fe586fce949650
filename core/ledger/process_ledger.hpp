#pragma once

#include <memory>
#include <unordered_map>

#include "core/ledger/admission.hpp"
#include "core/ledger/owner_ledger.hpp"

namespace gputally {

/// Compares each process with its last sample, and keeps the `process`, `process_gpu`,
/// `process_engine` and `process_syscall` rows.
class ProcessLedger {
 public:
  explicit ProcessLedger(const Rules& rules) : rules_(rules), admission_(rules.max_processes) {}

  /// Fills `posting` with the process's part in the snapshot at `now`.
  void post(const ProcessSample& process, Nanos now, Posting& posting);
  /// What is kept for a process's rows; null if it has none.
  [[nodiscard]] Usage* usage(const ProcessKey& key);
  void end_sample(const Tick& tick);
  /// `owners` must have made their report first.
  void report(const OwnerLedger& owners, const std::vector<std::string>& syscall_names,
              std::vector<Row>& rows);
  void save(Checkpoint& checkpoint) const;
  void restore(const Checkpoint& checkpoint) { saved_ = checkpoint.processes; }
  /// How many processes have been past their tenant's share.
  [[nodiscard]] std::int64_t dropped() const { return admission_.dropped(); }

 private:
  struct Rows : Candidate {
    explicit Rows(std::uint64_t order) : Candidate(RowFields::Start::AtReading, order) {}

    std::uint32_t pid = 0;
    std::shared_ptr<const Identity> identity;
    bool is_new = true;
  };

  struct State {
    std::uint32_t sample = 0;  ///< The number of the last snapshot that had the process.
    bool has_rows = false;     ///< Most processes only count toward their owner.
    CounterDeltas deltas;
    Counts syscalls;
    Counts waits;
    std::optional<MemoryUse> memory;
  };

  void post_to_rows(const ProcessSample& process, const Posting& posting);
  void write(const std::string& pid, const Identity& identity, std::string_view owner_label,
             Usage& usage, const std::vector<std::string>& syscall_names,
             std::vector<Row>& rows) const;

  Rules rules_;
  std::unordered_map<ProcessKey, State, ProcessKey::Hash> processes_;
  std::unordered_map<ProcessKey, Rows, ProcessKey::Hash> rows_;
  std::map<std::int64_t, SavedHoldings> saved_;  ///< These wait for the first snapshot.
  Admission admission_;
  Nanos now_{};
  std::uint64_t arrivals_ = 0;
  std::uint32_t sample_ = 1;
  std::size_t posted_ = 0;  ///< How many of `processes_` the snapshot in hand has.
};

}  // namespace gputally
