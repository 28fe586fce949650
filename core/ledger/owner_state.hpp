#pragma once

#include <map>
#include <string>

#include "core/ledger/admission.hpp"
#include "core/ledger/device_ledger.hpp"
#include "core/ledger/limit_tracker.hpp"
#include "core/ledger/owner_groups.hpp"

namespace gputally {

/// All that is kept of one owner from snapshot to snapshot. For each one, `post` its members and
/// then call `end_sample`.
class OwnerState : public Candidate {
 public:
  explicit OwnerState(std::uint64_t order) : Candidate(RowFields::Start::AtZero, order) {
    whose = &owner;
  }
  OwnerState(const OwnerState&) = delete;
  OwnerState& operator=(const OwnerState&) = delete;

  void post(const ProcessSample& process, const Posting& posting, bool has_clients);
  /// `changes` gets what the group added.
  void post(const GroupSample& group, Changes& changes);
  void post(const AllocationSample& allocation);
  /// Takes what a scheduler says of the job that the owner is in.
  void describe(const AllocationSample& job);
  /// Adds the owner's stakes to those of each GPU.
  void end_sample(const Tick& tick, const DeviceLedger& devices,
                  std::map<std::string, std::vector<Stake*>>& stakes);

  /// Whether the owner has ever held or been allocated a GPU. Only then can it be saved.
  [[nodiscard]] bool has_account() const { return from_unix_ms_.has_value(); }
  void save(OwnerAccount& saved) const;
  void restore(const OwnerAccount& saved);
  [[nodiscard]] bool is_over() const;

  Owner owner;
  std::string label;
  std::string framework;
  std::int64_t live = 0;
  bool has_holder = false;
  bool may_hold_unseen = false;
  Nanos empty_for{};
  /// What the last report found.
  bool was_pressed = false;
  bool was_queueing = false;
  LimitTracker limits;

 private:
  /// The members of an owner in one snapshot.
  struct Members {
    std::int64_t live = 0;
    bool any = false;
    bool has_allocation = false;
    bool holds_gpu = false;
    bool files_hidden = false;
    bool used_gpu_and_ended = false;
    int framework_rank = 0;
    MetricSet still;  ///< The totals that some member has, and that it left out of its changes.
    std::tuple<bool, bool, bool, bool, Nanos> label_source_rank;
  };

  void choose_labels(const ProcessSample& process, bool holds);
  /// `user` is a member's, and is empty for a supervisor.
  void take_labels(const Owner& from, const std::string& user);
  void note_framework(const Identity& identity, bool holds);
  void advance_spin_clocks(const DeviceLedger& devices, const Tick& tick);

  std::shared_ptr<const Identity> label_source_;  ///< The member that the labels come from.
  int holders_framework_rank_ = 0;
  bool has_held_ = false;
  Members members_;
  bool has_ended_ = false;  ///< Its scheduler has said so.
  /// When it first and last held or was allocated a GPU.
  std::optional<std::int64_t> from_unix_ms_;
  std::int64_t until_unix_ms_ = 0;
  OwnerGroups groups_;
};

}  // namespace gputally
