#pragma once

#include <memory>
#include <optional>
#include <string>

#include "core/linux/host/cgroup_mounts.hpp"
#include "core/support/clock.hpp"
#include "core/support/directory.hpp"

namespace gputally {

/// Where the host's files are, and what gputally may do with them. None of it changes.
struct Host {
  /// Throws std::invalid_argument if the root has no `proc`.
  explicit Host(const std::string& path);

  /// The mounts to which cgroup paths of that origin may be appended.
  [[nodiscard]] const CgroupMounts& cgroup_mounts(CgroupOrigin origin) const {
    return origin == CgroupOrigin::Top ? top_mounts_ : proc_mounts_;
  }

  const std::string root_path;
  const bool is_own_root;
  const std::shared_ptr<const Directory> root;
  const std::shared_ptr<const Directory> proc;
  /// gputally's own PID in `proc`, if it is there.
  const std::optional<std::uint32_t> self;
  /// `proc` shows this process's own PID namespace, so its PIDs may be passed to the kernel.
  const bool proc_is_ours;
  /// This process may read all of `proc`. A refusal then comes from a security policy or a
  /// sandbox, and no capability would mend it.
  const bool may_read_all;
  /// Where the cgroup paths in `proc` start.
  const CgroupOrigin proc_cgroup_origin;

 private:
  CgroupMounts top_mounts_;
  CgroupMounts proc_mounts_;
};

/// The host root, or a directory below it. Throws std::invalid_argument.
std::shared_ptr<const Directory> open_host_directory(const std::string& path);

/// The inode of this process's PID namespace; 0 if that is the host's.
std::uint64_t own_pid_namespace();

}  // namespace gputally
