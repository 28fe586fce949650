#include "core/identity/cgroup_path.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "core/support/text.hpp"

namespace gputally {
namespace {

using Names = CgroupPath::Names;

constexpr std::size_t kContainerIdLength = 64;

/// An id, and the runtime or scheduler that gave it.
struct Found {
  std::string_view system;
  std::string id;
};

bool made_of(std::string_view text, std::string_view alphabet) {
  return !text.empty() && text.find_first_not_of(alphabet) == std::string_view::npos;
}
bool is_digits(std::string_view text) {
  return made_of(text, "0123456789");
}
bool is_hex(std::string_view text) {
  return made_of(text, "0123456789abcdef");
}
bool is_dashed_hex(std::string_view text) {
  return made_of(text, "0123456789abcdef-");
}
bool is_container_id(std::string_view text) {
  return text.size() == kContainerIdLength && is_hex(text);
}

/// Undoes systemd's `\xNN`.
std::string unescape(std::string_view text) {
  std::string out;
  while (!text.empty()) {
    const bool escape = text.starts_with("\\x") && text.size() >= 4;
    const auto byte = escape ? parse_number<std::uint8_t>(text.substr(2, 2), 16) : std::nullopt;
    out += byte ? static_cast<char>(*byte) : text.front();
    text.remove_prefix(byte ? 4 : 1);
  }
  return out;
}

/// `<runtime>-<id>[.scope]`, `<slice>:<runtime>:<id>` or `<id>`.
std::optional<Found> find_oci_container(std::string_view name, std::string_view path_above) {
  strip_suffix(name, ".scope");
  if (name.size() < kContainerIdLength) return std::nullopt;
  const std::string_view id = name.substr(name.size() - kContainerIdLength);
  if (!is_container_id(id)) return std::nullopt;
  std::string_view prefix = name.substr(0, name.size() - id.size());
  if (prefix.empty()) {
    if (path_above.ends_with("/docker")) return Found{"docker", std::string(id)};
    return Found{path_above.starts_with("/ecs/") ? "ecs" : "unknown", std::string(id)};
  }
  if (!strip_suffix(prefix, "-") && !strip_suffix(prefix, ":")) return std::nullopt;
  prefix.remove_prefix(prefix.rfind(':') + 1);
  if (prefix.ends_with("conmon")) return std::nullopt;  // A supervisor, named for its container.
  constexpr std::array<std::pair<std::string_view, std::string_view>, 6> kRuntimes{{
      {"docker", "docker"},
      {"cri-containerd", "containerd"},
      {"nerdctl", "containerd"},
      {"crio", "cri-o"},
      {"libpod", "podman"},
      {"libpod-payload", "podman"},
  }};
  for (const auto& [known, runtime] : kRuntimes) {
    if (prefix == known) return Found{runtime, std::string(id)};
  }
  return Found{"unknown", std::string(id)};
}

/// libvirt: `machine-lxc\x2d[<pid>\x2d]<name>.scope`.
std::optional<Found> find_libvirt_container(std::string_view name) {
  if (!strip_prefix(name, "machine-lxc\\x2d") || !strip_suffix(name, ".scope")) return std::nullopt;
  const std::string plain = unescape(name);
  std::string_view rest = plain;
  const bool numbered = is_digits(take_until(rest, '-')) && !rest.empty();
  return Found{"lxc", numbered ? std::string(rest) : plain};
}

std::optional<Found> find_container(std::string_view name, std::string_view path_above) {
  if (auto found = find_oci_container(name, path_above)) return found;
  if (auto found = find_libvirt_container(name)) return found;
  const std::string_view parent = base_name(path_above);
  if (strip_prefix(name, "lxc.payload.") || parent == "lxc" || parent == "lxc.payload") {
    return Found{"lxc", std::string(name)};
  }
  if (parent == "garden" && is_dashed_hex(name)) return Found{"garden", std::string(name)};
  // Fargate: the task's 32 digits, a dash and a number.
  const bool fargate = name.size() > 33 && is_hex(name.substr(0, 32)) && name[32] == '-' &&
                       is_digits(name.substr(33));
  if (fargate && contains(path_above, "/ecs")) return Found{"ecs", std::string(name)};
  return std::nullopt;
}

/// `pod<uid>` or `...-pod<uid>.slice`. A slice has underscores for the uid's dashes.
std::optional<std::string> find_pod_uid(std::string_view name) {
  name = take_until(name, ':');
  strip_suffix(name, ".slice");
  if (!strip_prefix(name, "pod")) {
    const auto place = name.rfind("-pod");
    if (place == std::string_view::npos) return std::nullopt;
    name.remove_prefix(place + 4);
  }
  std::string uid(name);
  std::ranges::replace(uid, '_', '-');
  const bool fits = (uid.size() == 36 && is_dashed_hex(uid)) || (uid.size() == 32 && is_hex(uid));
  return fits ? std::optional(uid) : std::nullopt;
}

/// `<allocation>.<task>.scope` below nomad.slice, or `<allocation>.<task>` below nomad.
std::optional<Found> find_nomad_job(std::string_view name, std::string_view path_above) {
  const bool in_nomad = contains(path_above, "/nomad.slice") || contains(path_above, "/nomad/") ||
                        path_above.ends_with("/nomad");
  if (!in_nomad || name.ends_with(".slice")) return std::nullopt;
  strip_suffix(name, ".scope");
  const std::string_view allocation = take_until(name, '.');
  if (name.empty() || !is_dashed_hex(allocation)) return std::nullopt;
  return Found{"nomad", std::string(allocation)};
}

/// `<prefix>.service/jobid/56.head` on v1. On v2 it is `<prefix>.service/jobs/56`, or `56.3` for a
/// task of an array.
std::optional<Found> find_pbs_job(std::string_view name, std::string_view path_above) {
  if (!is_digits(name.substr(0, 1))) return std::nullopt;
  const std::string id(take_until(name, '.'));
  if (path_above.ends_with(".service/jobs")) {
    return Found{"pbs", is_digits(name) ? id + '[' + std::string(name) + ']' : id};
  }
  if (path_above.ends_with(".service/jobid") || path_above.ends_with("/pbspro")) {
    return Found{"pbs", id};
  }
  return path_above.ends_with("/torque") ? std::optional(Found{"torque", id}) : std::nullopt;
}

/// `htcondor/condor_var_lib_condor_execute_slot1_3@node1`, with `.slice` after it on v2.
std::optional<Found> find_condor_slot(std::string_view name, std::string_view path_above) {
  const auto place = name.rfind("_slot");
  if (!path_above.ends_with("/htcondor") || place == std::string_view::npos) return std::nullopt;
  name.remove_prefix(place + 1);
  return Found{"condor", std::string(name.substr(0, name.find_first_of("@.")))};
}

std::optional<Found> find_job(std::string_view name, std::string_view path_above) {
  const std::string_view parent = base_name(path_above);
  std::string_view id = name;
  if (contains(path_above, "slurm") && strip_prefix(id, "job_") && is_digits(id)) {
    return Found{"slurm", std::string(id)};
  }
  if (parent.ends_with("slurmstepd.scope") && is_sluid(name)) {
    return Found{"slurm", std::string(name)};
  }
  if (auto found = find_pbs_job(name, path_above)) return found;
  if (auto found = find_condor_slot(name, path_above)) return found;
  id = name;
  if (contains(path_above, "/lsf/") && strip_prefix(id, "job.") && is_digits(id.substr(0, 1))) {
    return Found{"lsf", std::string(take_until(id, '.'))};
  }
  id = name;
  const bool ecs = parent == "ecs" || (strip_prefix(id, "ecstasks-") && strip_suffix(id, ".slice"));
  if (ecs && is_dashed_hex(id)) return Found{"ecs", std::string(id)};
  return find_nomad_job(name, path_above);
}

/// The number in a name such as `user-1000.slice`.
std::optional<std::uint32_t> uid_in(std::string_view name, std::string_view before,
                                    std::string_view after) {
  const bool fits = strip_prefix(name, before) && strip_suffix(name, after);
  return fits ? parse_number<std::uint32_t>(name) : std::nullopt;
}

void note_unit(std::string_view name, std::size_t end, CgroupPath& parsed) {
  if (parsed.names == Names::Nothing && !parsed.is_user_made) {
    const auto manager = uid_in(name, "user@", ".service");
    parsed.is_user_made = manager.has_value();
    const auto uid = manager ? manager : uid_in(name, "user-", ".slice");
    if (uid) parsed.login_uid = uid;
  }
  const bool runs_processes = name.ends_with(".service") || name.ends_with(".scope");
  if (parsed.names != Names::Nothing || (!runs_processes && !name.ends_with(".slice"))) return;
  const bool supervisor = contains(name, "conmon-");
  parsed.unit = supervisor ? "" : unescape(name);
  if (runs_processes && !supervisor && !parsed.login_uid && name != "init.scope") {
    parsed.names = Names::Service;
    parsed.owner_length = end;
  }
}

void note_enclosure(CgroupPath& parsed) {
  if (parsed.names < Names::Job || !parsed.enclosure.empty()) return;
  parsed.enclosure = parsed.container_id.empty() ? parsed.job_id : parsed.container_id;
  if (parsed.enclosure.empty()) parsed.enclosure = parsed.pod_uid;
}

/// The innermost container wins, except in a pod, where all below the first one belongs to that.
void note_container(Found found, std::size_t end, CgroupPath& parsed) {
  const bool in_pod = !parsed.pod_uid.empty();
  if (in_pod && (parsed.names != Names::Pod || !parsed.container_id.empty())) return;
  if (!in_pod) note_enclosure(parsed);
  parsed.names = in_pod ? Names::Pod : Names::Container;
  parsed.runtime = found.system;
  parsed.container_id = std::move(found.id);
  parsed.owner_length = end;
}

void note_job(Found found, std::string_view path_above, std::size_t end, CgroupPath& parsed) {
  if (parsed.scheduler == found.system && parsed.job_id == found.id) return;
  parsed.is_host_job = parsed.names < Names::Job;
  if (parsed.is_host_job) parsed.job_uid = uid_in(base_name(path_above), "uid_", "");
  note_enclosure(parsed);
  parsed.names = Names::Job;
  parsed.scheduler = found.system;
  parsed.job_id = std::move(found.id);
  parsed.owner_length = end;
}

void note_pod(std::string uid, std::size_t end, CgroupPath& parsed) {
  note_enclosure(parsed);
  parsed.names = Names::Pod;
  parsed.pod_uid = std::move(uid);
  parsed.runtime.clear();
  parsed.container_id.clear();
  parsed.owner_length = end;
}

}  // namespace

bool CgroupPath::is_scheduler_service() const {
  constexpr std::array<std::string_view, 7> kStarts{"slurmd",   "pbs", "condor.",   "lsf",
                                                    "htcondor", "sge", "gridengine"};
  const auto starts = [&](std::string_view start) { return unit.starts_with(start); };
  return names == Names::Service &&
         (std::ranges::any_of(kStarts, starts) || unit.ends_with("slurmstepd.scope"));
}

int CgroupPath::rank() const {
  if (is_user_made) return std::min(static_cast<int>(names), 1);
  const bool is_inner_job = names == Names::Job && !is_host_job;
  return is_inner_job ? static_cast<int>(Names::Pod) + 1 : static_cast<int>(names);
}

std::string CgroupPath::owner_key() const {
  const std::string maker = is_user_made ? std::to_string(login_uid.value_or(0)) : "";
  return maker + '/' + enclosure + '/' + pod_uid + '/' + container_id + '/' + scheduler + '/' +
         job_id + '/' + unit;
}

bool is_sluid(std::string_view job_id) {
  return job_id.size() == 14 && job_id.front() == 's' &&
         made_of(job_id.substr(1), "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ");
}

CgroupPath parse_cgroup_path(std::string_view path) {
  strip_suffix(path, " (deleted)");
  CgroupPath parsed;
  for (const std::string_view name : split(path, '/')) {
    const auto start = static_cast<std::size_t>(name.data() - path.data());
    const std::string_view above = path.substr(0, start == 0 ? 0 : start - 1);
    const std::size_t end = start + name.size();
    const bool may_be_pod = parsed.pod_uid.empty() && !parsed.is_user_made;
    const bool is_pods_leaf =
        parsed.names == Names::Pod && parsed.container_id.empty() && find_pod_uid(base_name(above));
    if (auto uid = may_be_pod ? find_pod_uid(name) : std::nullopt) {
      note_pod(std::move(*uid), end, parsed);
    }
    if (auto container = find_container(name, above); container && !container->id.empty()) {
      note_container(std::move(*container), end, parsed);
    } else if (auto job = parsed.is_user_made ? std::nullopt : find_job(name, above)) {
      note_job(std::move(*job), above, end, parsed);
    } else if (is_pods_leaf) {
      parsed.owner_length = end;  // The pod's own cgroup would count its containers again.
    } else {
      note_unit(name, end, parsed);
    }
  }
  if (parsed.names > Names::Service) parsed.unit.clear();
  return parsed;
}

}  // namespace gputally
