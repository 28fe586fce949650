#pragma once

#include <map>
#include <string>
#include <unordered_map>
#include <utility>

#include "core/ledger/admission.hpp"
#include "core/ledger/device_ledger.hpp"
#include "core/ledger/limit_tracker.hpp"

namespace gputally {

/// Keeps the `owner`, `owner_gpu` and `owner_syscall` rows.
class OwnerLedger {
 public:
  OwnerLedger(const Rules& rules, const DeviceLedger& devices) : rules_(rules), devices_(devices) {}

  struct Labels {
    const Owner& owner;
    std::string_view name;
    std::string_view framework;
  };

  /// Counts a process toward its owner, and gives the owner's usage.
  Usage& post(const ProcessSample& process, const Posting& posting, bool has_clients);
  /// Counts a group toward its owner. `changes` gets what it added.
  void post(const GroupSample& group, Changes& changes);
  /// Counts an allocation toward its owner, and gives the owner's usage.
  Usage& post(const AllocationSample& allocation);
  /// Notes what a scheduler says of a job, for the labels of every owner in it.
  void describe(const AllocationSample& allocation);
  /// Gives the owners' stakes in each GPU. `close_accounts` follows once they are filled in.
  std::map<std::string, std::vector<Stake*>> end_sample(const Tick& tick);
  void close_accounts(const Tick& tick);
  void report(const std::vector<std::string>& syscall_names, std::vector<Row>& rows);
  /// The `owner` label that the last report gave to an owner.
  [[nodiscard]] std::string_view label_of(const Owner& owner) const;

  void save(Checkpoint& checkpoint) const;
  void restore(const Checkpoint& checkpoint);
  /// The accounts of the owners that ended with the last report.
  std::vector<OwnerAccount> take_receipts() { return std::exchange(receipts_, {}); }

 private:
  struct Group {
    CounterDeltas deltas;
    bool seen = false;
  };

  /// The members of an owner in one snapshot.
  struct Members {
    std::int64_t live = 0;
    bool any = false;
    bool has_allocation = false;
    bool holds_gpu = false;
    bool files_hidden = false;
    bool used_gpu_and_ended = false;
    int framework_rank = 0;
    std::tuple<bool, bool, bool, bool, Nanos> label_source_rank;
  };

  struct Verdicts {
    std::optional<bool> pressured;
    std::optional<bool> starved;
    bool unsure_of_holding = false;
  };

  struct State : Candidate {
    explicit State(std::uint64_t order) : Candidate(RowFields::Start::AtZero, order) {}

    /// `user` is a member's, and is empty for a supervisor.
    void take_labels(const Owner& from, const std::string& user);
    void note_framework(const Identity& identity, bool holds);
    [[nodiscard]] OwnerAccount account() const;
    [[nodiscard]] bool is_over() const;

    std::shared_ptr<const Identity> label_source;  ///< The member that the labels come from.
    Owner owner;
    std::string label;
    struct {
      std::string name;
      int rank = 0;
    } owner_framework;
    bool has_held = false;
    Members members;
    std::int64_t live = 0;
    bool may_hold_unseen = false;
    Nanos empty_for{};
    bool has_ended = false;  ///< Its scheduler has said so.
    /// When it first and last held or was allocated a GPU.
    std::optional<std::int64_t> from_unix_ms;
    std::int64_t until_unix_ms = 0;
    std::unordered_map<std::string, Group> groups;
    bool was_pressed = false;
    bool was_queueing = false;
    Verdicts verdicts;
    LimitTracker limits;
  };

  void advance_spin_clocks(State& state, const Tick& tick) const;
  void judge(State& state) const;
  /// The finding on an owner that holds a GPU, unless that is up to its processes.
  [[nodiscard]] std::optional<LimitFinding> settled_by_gpus(const Usage& usage) const;
  void judge_limits(LimitTracker& limits, const Usage& usage, Row& row) const;
  void write(const Labels& labels, Usage& usage, Verdicts verdicts, LimitTracker* limits,
             const std::vector<std::string>& syscall_names, std::vector<Row>& rows) const;

  Rules rules_;
  const DeviceLedger& devices_;
  std::unordered_map<std::string, State> owners_;
  /// What the schedulers say in the snapshot in hand, by claim.
  std::map<std::string_view, const AllocationSample*> jobs_;
  std::vector<OwnerAccount> receipts_;
  Usage other_;
  std::uint64_t arrivals_ = 0;
};

}  // namespace gputally
