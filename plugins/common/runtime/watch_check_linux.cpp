// Finds the entries of `watch-cgroups` that cover nothing, as a typo in one would go unnoticed.

#include <deque>
#include <set>

#include "core/linux/host/host.hpp"
#include "core/support/text.hpp"
#include "plugins/common/runtime/platform.hpp"

namespace gputally {
namespace {

/// Users can make cgroups, so the search is bounded: by the bytes of all the paths that it visits.
constexpr std::size_t kMostPathBytes = std::size_t{2} << 20U;

/// Takes out of `entries` those that a path in the hierarchy at `mount` has. False if it gave up.
bool drop_matched(const Directory& root, const std::string& mount, std::set<std::string>& entries) {
  std::size_t bytes = 0;
  for (std::deque<std::string> paths{""}; !paths.empty() && !entries.empty(); paths.pop_front()) {
    const std::string& parent = paths.front();
    for (const auto& name : root.list(mount + parent, Directory::Entries::Folders).or_empty()) {
      const std::string& path = paths.emplace_back(join_path(parent, name));
      std::erase_if(entries, [&](const std::string& entry) { return contains(path, entry); });
      bytes += path.size();
      if (bytes > kMostPathBytes) return false;
    }
  }
  return true;
}

}  // namespace

std::string check_watch_list(const Options& options) {
  std::set<std::string> entries(options.watch_cgroups.begin(), options.watch_cgroups.end());
  entries.erase("/");
  if (entries.empty()) return {};
  const auto root = open_host_directory(options.host_root);
  const CgroupMounts found = find_cgroup_mounts(*root, options.host_root, CgroupOrigin::Top);
  std::set<std::string> mounts{found.unified, found.cpu, found.cpuacct, found.memory};
  if (!found.memory.empty()) mounts.insert({kFreezerMount, "sys/fs/cgroup/systemd"});
  mounts.erase("");
  for (const std::string& mount : mounts) {
    if (!drop_matched(*root, mount, entries)) return {};
  }
  if (mounts.empty() || entries.empty()) return {};
  std::string names;
  for (const std::string& entry : entries) names += (names.empty() ? "\"" : " or \"") + entry + '"';
  return printable("watch-cgroups: no cgroup's path contains " +
                   std::string(truncate_utf8(names, 600)) +
                   " now; one that is made later will be covered");
}

}  // namespace gputally
