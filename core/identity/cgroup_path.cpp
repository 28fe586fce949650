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

std::optional<Found> find_job(std::string_view name, std::string_view path_above) {
  const std::string_view parent = base_name(path_above);
  std::string_view id = name;
  if (contains(path_above, "slurm") && strip_prefix(id, "job_") && is_digits(id)) {
    return Found{"slurm", std::string(id)};
  }
  if (parent.ends_with("slurmstepd.scope") && is_sluid(name)) {
    return Found{"slurm", std::string(name)};
  }
  const bool pbs = path_above.ends_with("/pbs_jobs.service/jobid") || parent == "pbspro";
  if ((parent == "torque" || pbs) && is_digits(name.substr(0, 1))) {
    return Found{pbs ? "pbs" : "torque", std::string(take_until(name, '.'))};
  }
  id = name;
  const bool ecs = parent == "ecs" || (strip_prefix(id, "ecstasks-") && strip_suffix(id, ".slice"));
  if (ecs && is_dashed_hex(id)) return Found{"ecs", std::string(id)};
  return find_nomad_job(name, path_above);
}

void note_unit(std::string_view name, std::size_t end, CgroupPath& parsed) {
  std::string_view uid = name;
  if (strip_prefix(uid, "user-") && strip_suffix(uid, ".slice")) {
    parsed.login_uid = parse_number<std::uint32_t>(uid);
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

}  // namespace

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
    if (auto uid = find_pod_uid(name)) parsed.pod_uid = std::move(*uid);
    // Where containers nest, the innermost one wins.
    if (auto container = find_container(name, above); container && !container->id.empty()) {
      parsed.names = parsed.pod_uid.empty() ? Names::Container : Names::Pod;
      parsed.runtime = container->system;
      parsed.container_id = std::move(container->id);
      parsed.owner_length = end;
    } else if (auto job = find_job(name, above)) {
      parsed.scheduler = job->system;
      parsed.job_id = std::move(job->id);
      if (parsed.names < Names::Job) {
        parsed.names = Names::Job;
        parsed.owner_length = end;
      }
    } else {
      note_unit(name, end, parsed);
    }
  }
  if (parsed.names > Names::Service) parsed.unit.clear();
  return parsed;
}

}  // namespace gputally
