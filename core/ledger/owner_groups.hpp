#pragma once

#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "core/ledger/counter_deltas.hpp"
#include "core/model/snapshot.hpp"

namespace gputally {

/// Compares one owner's cgroups, network namespaces and listeners with their last samples.
class OwnerGroups {
 public:
  OwnerGroups() = default;
  /// A copy's `order_` would point into the original.
  OwnerGroups(const OwnerGroups&) = delete;
  OwnerGroups& operator=(const OwnerGroups&) = delete;

  /// Fills `changes` with what the group adds. `has_own_cgroup` says that nothing but this owner
  /// has ever run in its cgroups.
  void post(const GroupSample& group, bool has_own_cgroup, Changes& changes);
  void end_sample();

 private:
  struct Group {
    CounterDeltas deltas;
    bool seen = false;
    bool has_kills = false;
  };

  /// The group with this id, and whether it is new.
  std::pair<Group&, bool> find(const SharedText& id);

  std::unordered_map<std::string, Group> groups_;
  /// The groups as the last snapshot had them. The next one mostly shares their ids, in this order,
  /// which spares a hash of each long path.
  std::vector<std::pair<SharedText, Group*>> order_;
  std::size_t posted_ = 0;
  bool has_kills_count_ = false;  ///< Some snapshot has had a count of OOM kills.
  bool had_kills_count_ = false;  ///< One before the snapshot in hand has.
};

}  // namespace gputally
