#pragma once

#include <string>
#include <string_view>

#include "core/identity/cgroup_path.hpp"
#include "core/model/snapshot.hpp"

namespace gputally {

/// The names that a runtime's or scheduler's files give to what a cgroup path knows by id.
struct OwnerNames {
  std::string pod_namespace;
  std::string pod;
  std::string pod_uid;
  std::string container;
  std::string job_number;

  bool operator==(const OwnerNames&) const = default;
};

/// The user who answers for a process of `uid`. It is the job's or the login's, if the path tells.
std::optional<std::uint32_t> person_of(const CgroupPath& path, std::optional<std::uint32_t> uid);

/// Names the innermost job or container, else the system service, else `user/program`. `user` is
/// the name of `person_of`, and `login` that of the path's login user.
Owner name_owner(const CgroupPath& path, const OwnerNames& names, std::string_view user,
                 std::string_view program, std::string_view login = {});

/// The `Owner::claim` of a pod, and of a job of the host's scheduler.
std::string pod_claim(std::string_view uid);
std::string job_claim(std::string_view job_id);

/// Whether files could add anything to `names`.
bool lacks_names(const CgroupPath& path, const OwnerNames& names);

}  // namespace gputally
