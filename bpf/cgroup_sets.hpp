#pragma once

#include <map>
#include <set>
#include <unordered_map>

#include "bpf/hash_map.hpp"
#include "bpf/layout.h"
#include "core/linux/host/host.hpp"
#include "core/linux/host/membership.hpp"

namespace gputally::bpf {

/// Puts together the paths that the programs send for each set of cgroups, and tells the programs
/// which sets are not watched.
class CgroupSets {
 public:
  CgroupSets(const Host& host, std::vector<std::string> watch, int map)
      : host_(host), memberships_(std::move(watch)), verdicts_(map) {}

  void add_name(const gt_cgroup_record& record);
  void complete(std::uint64_t key, std::uint32_t pass);
  /// Null until the set is complete.
  [[nodiscard]] const std::shared_ptr<const Membership>& find(std::uint64_t key) const;
  /// Has the programs cover the processes of the owners with these keys, and of no others.
  void cover(std::set<std::string> owner_keys, std::uint32_t pass);
  /// Forgets the sets that no task has been in for a few passes.
  void forget_unused(std::uint32_t pass);

 private:
  /// Names by level, by hierarchy.
  using Names = std::map<std::uint32_t, std::map<std::uint32_t, std::string>>;

  void tell(std::uint64_t key, const Membership& membership, std::uint32_t pass);

  const Host& host_;
  Memberships memberships_;
  HashMap<std::uint64_t, gt_cgroups> verdicts_;
  std::set<std::string> covered_owners_;
  std::map<std::uint64_t, Names> partial_;
  std::unordered_map<std::uint64_t, std::shared_ptr<const Membership>> known_;
  /// This process's own /proc/PID/cgroup, which names the hierarchies.
  std::string hierarchies_;
};

}  // namespace gputally::bpf
