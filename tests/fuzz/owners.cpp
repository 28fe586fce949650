// From a process's cgroups, its runtime's files and its maps to its owner and framework.

#include "core/identity/frameworks.hpp"
#include "core/identity/runtime_file_parsers.hpp"
#include "core/linux/host/membership.hpp"
#include "fuzzing.hpp"

void gputally::fuzzing::try_input(std::string_view input) {
  static const Frameworks kFrameworks;
  const Membership cgroups = parse_membership(take_until(input, kSeparator), {"kubepods"});
  ensure(cgroups.parsed.owner_length <= cgroups.path.size());
  const std::string& id = cgroups.parsed.container_id;
  for (const auto& names :
       {parse_oci_config(input), parse_docker_config(input), parse_podman_list(input, id),
        parse_container_log_name(input, id), parse_pod_log_name(input, cgroups.parsed.pod_uid)}) {
    const Owner owner = name_owner(cgroups.parsed, names.value_or(OwnerNames{}), "user", "job");
    ensure(!owner.name.empty() && owner.name != kOther && printable(owner.name) == owner.name);
  }
  parse_docker_data_root(input);
  parse_dockerd_data_root(input);
  parse_storage_root(input);
  parse_slurm_title(input);
  std::ignore = kFrameworks.from_maps(input);
  std::ignore = kFrameworks.from_arguments(input);
}
