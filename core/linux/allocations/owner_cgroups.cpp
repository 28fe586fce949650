#include "core/linux/allocations/owner_cgroups.hpp"

#include <algorithm>
#include <array>

#include "core/support/text.hpp"

namespace gputally {
namespace {

constexpr std::size_t kMostCgroups = 4096;
constexpr std::size_t kMostBelowOwner = 64;

/// The search enters only the cgroups that kubelets and schedulers make, and those above them.
bool may_lead_to_owners(std::string_view path) {
  constexpr std::array<std::string_view, 7> kParts{"kube",   "slurm",  "pbs",  "/lsf",
                                                   "condor", "torque", "nomad"};
  return path == "/system.slice" ||
         std::ranges::any_of(kParts, [&](std::string_view part) { return contains(path, part); });
}

/// The kernel lists only as many processes as are read.
std::optional<std::uint32_t> first_process(const Directory& root, const std::string& directory) {
  const auto file = root.open_file(directory + "/cgroup.procs");
  std::array<char, 16> start{};
  if (!file || ::read(file->get(), start.data(), start.size() - 1) <= 0) return std::nullopt;
  std::string_view pids = start.data();
  return parse_number<std::uint32_t>(take_until(pids, '\n'));
}

}  // namespace

std::vector<std::string> child_cgroups(const Directory& root, const std::string& directory) {
  return root.list(directory, Directory::Entries::Folders).or_empty();
}

OwnerCgroups find_owner_cgroups(const Host& host) {
  const CgroupMounts& mounts = host.cgroup_mounts(CgroupOrigin::Top);
  OwnerCgroups found;
  // On v1 Slurm tracks its jobs in the freezer's hierarchy.
  const std::string freezer = mounts.memory.empty() ? "" : kFreezerMount;
  for (const std::string& mount : {mounts.unified, mounts.memory, freezer}) {
    std::vector<std::string> paths{""};
    for (std::size_t i = 0; !mount.empty() && i < std::min(paths.size(), kMostCgroups); ++i) {
      for (const std::string& name : child_cgroups(*host.root, mount + paths[i])) {
        std::string path = paths[i] + '/' + name;
        if (!may_lead_to_owners(path)) continue;
        CgroupPath parsed = parse_cgroup_path(path);
        const std::string id = parsed.is_host_job ? parsed.job_id : parsed.pod_uid;
        if (id.empty()) {
          paths.push_back(std::move(path));
        } else {
          found.try_emplace(id, OwnerCgroup{mount, std::move(path), std::move(parsed)});
        }
      }
    }
  }
  return found;
}

std::optional<std::uint32_t> some_process(const Directory& root, const std::string& directory,
                                          std::string_view part) {
  std::vector<std::string> folders{directory};
  for (std::size_t i = 0; i < std::min(folders.size(), kMostBelowOwner); ++i) {
    const std::string folder = folders[i];
    if (contains(folder.substr(directory.size()), part)) {
      if (const auto pid = first_process(root, folder)) return pid;
    }
    for (const std::string& name : child_cgroups(root, folder)) {
      folders.push_back(join_path(folder, name));
    }
  }
  return std::nullopt;
}

}  // namespace gputally
