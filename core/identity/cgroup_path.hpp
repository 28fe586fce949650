#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace gputally {

/// What a cgroup path says about the processes in it. Text that it does not give is empty.
struct CgroupPath {
  enum class Names : std::uint8_t { Nothing, Service, Job, Container, Pod };

  Names names = Names::Nothing;
  /// The length of the part of the path that is the owner's own cgroup.
  std::size_t owner_length = 0;
  /// docker, containerd, cri-o, podman, lxc, ecs, garden, or unknown for a bare id.
  std::string runtime;
  std::string container_id;
  std::string pod_uid;
  std::string scheduler;  ///< slurm, torque, pbs, condor, lsf, nomad or ecs.
  std::string job_id;
  std::string unit;  ///< The systemd unit, outside containers and jobs.
  std::optional<std::uint32_t> login_uid;
  std::optional<std::uint32_t> job_uid;
  /// The path leads below the cgroup that systemd hands to a login user, who chooses its names.
  bool is_user_made = false;
  /// The id of the container or job around the owner, whose tenant may have chosen its name.
  std::string enclosure;
  /// The job is one of the host's own scheduler, and was not made inside anything else.
  bool is_host_job = false;

  /// Whether this is a scheduler's own service, in which many users' jobs may run.
  [[nodiscard]] bool is_scheduler_service() const;
  /// Whether all the processes in the owner's cgroup are the owner's.
  [[nodiscard]] bool has_own_cgroup() const {
    return names != Names::Nothing && !is_scheduler_service();
  }
  /// Of a process's paths in several hierarchies, the one with the highest rank names its owner.
  [[nodiscard]] int rank() const;
  /// Text that is the same for the paths of one owner, and for no others.
  [[nodiscard]] std::string owner_key() const;
};

CgroupPath parse_cgroup_path(std::string_view path);

/// Whether a Slurm job id is a SLUID, which stands in for the job's number from Slurm 26.05.
bool is_sluid(std::string_view job_id);

}  // namespace gputally
