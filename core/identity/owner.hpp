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

/// The first that fits: pod container, container, batch job, system service, `user/program`.
Owner name_owner(const CgroupPath& path, const OwnerNames& names, std::string_view user,
                 std::string_view program);

/// Whether files could add anything to `names`.
bool lacks_names(const CgroupPath& path, const OwnerNames& names);

}  // namespace gputally
