#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/identity/cgroup_path.hpp"
#include "core/linux/host/host.hpp"

namespace gputally {

/// The cgroup of one pod, or of one job of the host's scheduler.
struct OwnerCgroup {
  std::string mount;  ///< Below the host root.
  std::string path;
  CgroupPath parsed;

  [[nodiscard]] std::string directory() const { return mount + path; }
};

/// By pod uid or job id.
using OwnerCgroups = std::map<std::string, OwnerCgroup>;

/// Finds those cgroups, also where no process in them is covered.
OwnerCgroups find_owner_cgroups(const Host& host);

std::vector<std::string> child_cgroups(const Directory& root, const std::string& directory);

/// Some process in a cgroup or a little below it, whose cgroup's path contains `part`.
std::optional<std::uint32_t> some_process(const Directory& root, const std::string& directory,
                                          std::string_view part = "");

}  // namespace gputally
