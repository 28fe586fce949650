#pragma once

#include <map>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "core/ledger/owner_state.hpp"

namespace gputally {

/// Keeps the owners, as many of each tenant's as its share of memory holds, and decides which of
/// them have rows. The rest count toward the tenant's `overflow_owner`.
class OwnerLedger {
 public:
  OwnerLedger(const Rules& rules, const DeviceLedger& devices)
      : rules_(rules), devices_(devices), admission_(rules.max_owners) {}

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

  /// How many owners have been past their tenant's share.
  [[nodiscard]] std::int64_t dropped() const { return admission_.dropped() + unkept_; }

 private:
  struct Tenant {
    std::size_t owners = 0;
    /// The hashed keys of the owners that were not kept, since the last report and before it.
    std::unordered_set<std::uint64_t> unkept;
    std::unordered_set<std::uint64_t> unkept_before;
    std::int64_t unnamed = 0;  ///< Programs since the last report whose names never came.
  };

  OwnerState& state_at(const std::string& key);
  OwnerState& state_of(const ProcessSample& process);
  OwnerState& overflow_of(const Owner& member);
  std::int64_t owners_in(const Admission::Sum& sum);
  void forget_ended_owners();

  Rules rules_;
  const DeviceLedger& devices_;
  Admission admission_;
  std::unordered_map<std::string, OwnerState> owners_;
  std::unordered_map<std::string, Tenant> tenants_;
  /// Where the snapshot in hand has posted the owners that are not kept, by their keys.
  std::unordered_map<std::string_view, OwnerState*> overflowed_;
  /// An owner's processes mostly follow each other in a snapshot, and so do its groups.
  std::pair<const Owner*, OwnerState*> last_posted_;
  std::pair<const std::string*, OwnerState*> last_grouped_;
  /// What the schedulers say in the snapshot in hand, by claim.
  std::map<std::string_view, const AllocationSample*> jobs_;
  std::vector<OwnerAccount> receipts_;
  Nanos now_{};
  std::uint64_t arrivals_ = 0;
  std::int64_t unkept_ = 0;
};

}  // namespace gputally
