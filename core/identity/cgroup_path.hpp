#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace gputally {

/// What a cgroup path says about the processes in it. Text that it does not give is empty.
struct CgroupPath {
  /// In rising order of precedence.
  enum class Names : std::uint8_t { Nothing, Service, Job, Container, Pod };

  Names names = Names::Nothing;
  /// The length of the part of the path that is the owner's own cgroup.
  std::size_t owner_length = 0;
  /// docker, containerd, cri-o, podman, lxc, ecs, garden, or unknown for a bare id.
  std::string runtime;
  std::string container_id;
  std::string pod_uid;
  std::string scheduler;  ///< slurm, torque, pbs, nomad or ecs.
  std::string job_id;
  std::string unit;  ///< The systemd unit, outside containers and jobs.
  std::optional<std::uint32_t> login_uid;

  [[nodiscard]] bool same_owner(const CgroupPath& other) const {
    return names == other.names && container_id == other.container_id && job_id == other.job_id &&
           unit == other.unit;
  }
};

CgroupPath parse_cgroup_path(std::string_view path);

/// Whether a Slurm job id is a SLUID, which stands in for the job's number from Slurm 26.05.
bool is_sluid(std::string_view job_id);

}  // namespace gputally
