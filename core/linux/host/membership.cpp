#include "core/linux/host/membership.hpp"

#include <algorithm>
#include <tuple>

#include "core/linux/host/proc_parsers.hpp"
#include "core/support/text.hpp"

namespace gputally {
namespace {

/// A user may nest cgroups without end, and each level has files to read. The length leaves room
/// for a mount and a file's name within PATH_MAX.
constexpr std::size_t kDeepestCgroup = 32;
constexpr std::size_t kLongestCgroupPath = 2048;

/// The path of the deepest ancestor that is within the limits.
std::string_view within_limits(std::string_view path) {
  std::size_t end = 0;
  for (std::size_t level = 0; level < kDeepestCgroup && end < path.size(); ++level) {
    const std::size_t next = std::min(path.find('/', end + 1), path.size());
    if (next > kLongestCgroupPath) break;
    end = next;
  }
  return path.substr(0, end);
}

std::optional<TenantKey> tenant_in(const CgroupPath& path) {
  if (!path.pod_uid.empty()) return stable_hash(path.pod_uid);
  if (path.job_uid || (path.is_host_job && path.enclosure.empty())) return path.job_uid;
  if (path.login_uid) return path.login_uid;
  if (!path.enclosure.empty()) return stable_hash(path.enclosure);
  return path.has_own_cgroup() ? std::optional(stable_hash(path.owner_key())) : std::nullopt;
}

bool is_watched(std::string_view path, const std::vector<std::string>& watch) {
  return std::ranges::any_of(watch, [&](const std::string& part) { return contains(path, part); });
}

Membership::Place place_of(std::string_view path, const Membership& whole,
                           const std::vector<std::string>& watch) {
  // Such a path was read from within a cgroup namespace, and leads out of its mount.
  if (path.starts_with("/..")) return {};
  Membership::Place place{.leaf = std::string(path)};
  if (whole.parsed.has_own_cgroup()) {
    const CgroupPath parsed = parse_cgroup_path(path);
    if (parsed.owner_key() == whole.parsed.owner_key())
      place.own = path.substr(0, parsed.owner_length);
  } else if (!whole.parsed.is_scheduler_service() && path != "/" &&
             (path == whole.path || is_watched(path, watch))) {
    place.own = path;
  }
  return place;
}

}  // namespace

Membership parse_membership(std::string_view text, const std::vector<std::string>& watch) {
  std::vector<CgroupLine> lines = parse_cgroup_lines(text);
  Membership whole;
  for (CgroupLine& line : lines) {
    const std::string_view kept = within_limits(line.path);
    whole.is_cut = whole.is_cut || kept.size() < line.path.size();
    line.path = kept;
  }
  // On hybrid hosts the v2 line may name the runtime's service while the v1 lines name the
  // container, so the line that names the most wins.
  std::tuple<int, bool, bool, bool> best;
  for (const CgroupLine& line : lines) {
    CgroupPath parsed = parse_cgroup_path(line.path);
    const bool watched = is_watched(line.path, watch);
    const bool unified = line.controllers.empty();
    const bool primary =
        unified || lists(line.controllers, "cpu") || lists(line.controllers, "name=systemd");
    const auto merit = std::tuple(parsed.rank(), watched, primary && line.path != "/", unified);
    whole.watched = whole.watched || watched;
    if (!whole.path.empty() && merit <= best) continue;
    best = merit;
    whole.path = line.path;
    whole.parsed = std::move(parsed);
  }
  whole.tenant = tenant_in(whole.parsed);
  if (whole.parsed.has_own_cgroup())
    whole.owner_key = whole.path.substr(0, whole.parsed.owner_length);
  for (const CgroupLine& line : lines) {
    const auto place = [&] { return place_of(line.path, whole, watch); };
    if (line.controllers.empty()) whole.unified = place();
    if (lists(line.controllers, "cpu")) whole.cpu = place();
    if (lists(line.controllers, "cpuacct")) whole.cpuacct = place();
    if (lists(line.controllers, "memory")) whole.memory = place();
    if (lists(line.controllers, "freezer")) whole.freezer = place();
  }
  return whole;
}

std::shared_ptr<const Membership> Memberships::get(const std::string& text) {
  auto& known = known_[text];
  if (!known) known = std::make_shared<Membership>(parse_membership(text, watch_));
  return known;
}

void Memberships::forget_unused() {
  std::erase_if(known_, [](const auto& entry) { return entry.second.use_count() == 1; });
}

}  // namespace gputally
