#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "core/identity/owner.hpp"

// Parsers for the files in which container runtimes keep names. Those files hold environments too,
// and nothing but the names leaves here. A file that is not of its kind gives nullopt.

namespace gputally {

/// An OCI bundle's config.json, from containerd, CRI-O or nerdctl.
std::optional<OwnerNames> parse_oci_config(std::string_view text);

/// Docker's config.v2.json.
std::optional<OwnerNames> parse_docker_config(std::string_view text);

/// Podman's containers.json.
std::optional<OwnerNames> parse_podman_list(std::string_view text, std::string_view container_id);

/// `data-root` in Docker's daemon.json; empty if it is not there.
std::string parse_docker_data_root(std::string_view text);
/// The same from the arguments of dockerd, as in `dockerd --data-root /srv/docker`.
std::string parse_dockerd_data_root(std::string_view cmdline);
/// Podman's folder from storage.conf, as in `graphroot = "/srv/containers"`. It may be empty.
std::string parse_storage_root(std::string_view text);

/// A kubelet's `<pod>_<namespace>_<container>-<id>.log`, if it is that of this container.
std::optional<OwnerNames> parse_container_log_name(std::string_view name,
                                                   std::string_view container_id);

/// A kubelet's `<namespace>_<pod>_<uid>`, if it is that of this pod.
std::optional<OwnerNames> parse_pod_log_name(std::string_view name, std::string_view pod_uid);

/// The job number in the title `slurmstepd: [<job>.<step>]`; empty for any other.
std::string parse_slurm_title(std::string_view title);

}  // namespace gputally
