#pragma once

#include <string>

#include "core/support/directory.hpp"

namespace gputally {

/// Where the cgroup hierarchies are mounted, below the root. Empty for one that is not.
struct CgroupMounts {
  std::string unified;
  std::string cpu;
  std::string cpuacct;
  std::string memory;
  /// The mounts that there are start at another cgroup than the paths do.
  bool misfit = false;
};

/// Where hosts with cgroup v1 mount the freezer, below the root.
inline constexpr const char* kFreezerMount = "sys/fs/cgroup/freezer";

/// Where a cgroup's path starts. eBPF gives it from the top of its hierarchy, and /proc from the
/// root of the reader's cgroup namespace.
enum class CgroupOrigin : bool { Top, OwnNamespace };

/// The mounts to which such a path may be appended. Below any other it could name a stranger.
CgroupMounts find_cgroup_mounts(const Directory& root, const std::string& root_path,
                                CgroupOrigin origin);

}  // namespace gputally
