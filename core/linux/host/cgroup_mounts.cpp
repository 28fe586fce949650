#include "core/linux/host/cgroup_mounts.hpp"

#include <filesystem>

#include "core/linux/host/proc_parsers.hpp"
#include "core/support/text.hpp"

namespace gputally {
namespace {

/// Only the top of a v2 hierarchy lacks the first file, and only that of v1 has the last.
bool is_top(const Directory& root, const std::string& path) {
  return !root.status(path + "/cgroup.events") &&
         (!root.status(path + "/tasks") || root.status(path + "/release_agent"));
}

}  // namespace

CgroupMounts find_cgroup_mounts(const Directory& root, const std::string& root_path,
                                CgroupOrigin origin) {
  CgroupMounts found;
  bool passed_over = false;
  const auto take = [&](std::string& place, const std::string& point, bool is_namespace_root) {
    if (!place.empty() || !root.status(point)) return;
    if (origin == CgroupOrigin::Top ? is_top(root, point) : is_namespace_root) {
      place = point;
    } else {
      passed_over = true;
    }
  };

  std::error_code ignored;
  std::string prefix = std::filesystem::canonical(root_path, ignored).string();
  if (!prefix.ends_with('/')) prefix += '/';
  for (const Mount& mount :
       parse_mountinfo(root.read("proc/self/mountinfo", kLargeFile).or_empty())) {
    if (!mount.point.starts_with(prefix)) continue;
    const auto offer = [&](std::string& place) {
      take(place, mount.point.substr(prefix.size()), mount.root == "/");
    };
    if (mount.type == "cgroup2") offer(found.unified);
    if (mount.type != "cgroup") continue;
    if (lists(mount.options, "cpu")) offer(found.cpu);
    if (lists(mount.options, "cpuacct")) offer(found.cpuacct);
    if (lists(mount.options, "memory")) offer(found.memory);
  }
  // A root that is reached through links, or is a copy, has no mounts of its own.
  take(found.cpu, "sys/fs/cgroup/cpu", false);
  take(found.cpuacct, "sys/fs/cgroup/cpuacct", false);
  take(found.memory, "sys/fs/cgroup/memory", false);
  take(found.unified, "sys/fs/cgroup/unified", false);
  if (!root.status("sys/fs/cgroup/cpu") && !root.status("sys/fs/cgroup/memory")) {
    take(found.unified, "sys/fs/cgroup", false);
  }
  found.misfit = passed_over && found.unified.empty() && found.cpu.empty();
  return found;
}

}  // namespace gputally
