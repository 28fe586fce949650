#pragma once

#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "core/identity/cgroup_path.hpp"

namespace gputally {

/// Tells apart those who get a share of the readers' time. It is a uid, or the hash of an id. It is
/// known before any name is, so each pod, service and container has its own.
using TenantKey = std::uint64_t;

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
  /// It is absent where the tenant is the process's own user.
  std::optional<TenantKey> tenant;
  bool watched = false;
  bool is_cut = false;  ///< A path was too deep or too long, and an ancestor's stands for it.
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
