#pragma once

#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "core/identity/cgroup_path.hpp"

namespace gputally {

/// The cgroups that a process is in: one on a v2 host, one for each hierarchy on others.
struct Membership {
  /// A place in one hierarchy. A path is empty where there is none that can be used.
  struct Place {
    std::string leaf;
    std::string own;  ///< The cgroup whose figures are the owner's.
  };

  std::string path;  ///< The one that says most.
  CgroupPath parsed;
  /// The path of the owner's own cgroup. It is empty where several owners share one.
  std::string owner_key;
  bool watched = false;
  Place unified;
  Place cpu;  ///< This and the rest are v1 hierarchies.
  Place cpuacct;
  Place memory;
  Place freezer;
};

/// From text in the form of /proc/PID/cgroup.
Membership parse_membership(std::string_view text, const std::vector<std::string>& watch);

/// Gives all the processes in the same cgroups one Membership.
class Memberships {
 public:
  explicit Memberships(std::vector<std::string> watch) : watch_(std::move(watch)) {}

  std::shared_ptr<const Membership> get(const std::string& text);
  void forget_unused();
  [[nodiscard]] bool watching() const { return !watch_.empty(); }

 private:
  std::vector<std::string> watch_;
  std::unordered_map<std::string, std::shared_ptr<const Membership>> known_;
};

}  // namespace gputally
