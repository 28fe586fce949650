#include "core/linux/cgroup_source.hpp"

#include <set>

#include "core/linux/proc_files.hpp"
#include "core/support/text.hpp"

namespace gputally {
namespace {

constexpr std::array<std::pair<Metric, std::string_view>, 3> kPressureFiles{{
    {metric("cpu_pressure_avg10"), "cpu.pressure"},
    {metric("memory_pressure_avg10"), "memory.pressure"},
    {metric("io_pressure_avg10"), "io.pressure"},
}};

/// A cgroup namespace also hides the start of the paths outside it, which owners are named from.
constexpr const char* kConfinement =
    "without eBPF, processes outside this cgroup namespace have no cgroup fields, and "
    "--watch-cgroups may miss them: grant CAP_BPF and CAP_PERFMON, or use the host's namespace";

std::optional<std::int64_t> from_micro(std::optional<std::int64_t> micro) {
  constexpr std::int64_t kMost = std::numeric_limits<std::int64_t>::max() / 1000;
  return micro >= 0 && micro <= kMost ? std::optional(*micro * 1000) : std::nullopt;
}

}  // namespace

std::optional<std::int64_t> CgroupSource::expect(const std::string& file,
                                                 std::optional<std::int64_t> number) {
  if (number >= 0) return number;
  if (!file.empty()) drop();
  return std::nullopt;
}

void CgroupSource::add_own(const Membership& cgroups, const std::string& owner,
                           Snapshot& snapshot) {
  const CgroupMounts& mounts = host_->cgroup_mounts;
  const auto directory = [](const std::string& mount, const Membership::Place& place) {
    return mount.empty() || place.own.empty() ? std::string() : mount + place.own;
  };
  const auto add = [&](std::string id, Readings readings) {
    if (!readings.empty())
      snapshot.groups.push_back({std::move(id), owner, {}, std::move(readings)});
  };
  const auto whole_number = [&](const std::string& file) {
    return expect(file, parse_number<std::int64_t>(file));
  };

  const std::string unified = directory(mounts.unified, cgroups.unified);
  const std::string cpuacct = directory(mounts.cpuacct, cgroups.cpuacct);
  Readings cpu;
  if (!unified.empty()) {
    const std::string& stat = files_.text(unified, "cpu.stat");
    cpu.set(metric("cgroup_cpu_seconds_total"),
            expect(stat, from_micro(find_keyed_number(stat, "usage_usec"))));
    for (const auto& [id, name] : kPressureFiles) {
      const std::string& file = files_.text(unified, name);
      cpu.set(id, expect(file, parse_pressure(file)));
    }
  } else if (!cpuacct.empty()) {
    cpu.set(metric("cgroup_cpu_seconds_total"),
            whole_number(files_.text(cpuacct, "cpuacct.usage")));
  }
  add("cpu " + (unified.empty() ? cpuacct : unified), std::move(cpu));

  const bool v1 = !cgroups.memory.leaf.empty();
  const std::string home = v1 ? directory(mounts.memory, cgroups.memory) : unified;
  if (home.empty()) return;
  Readings memory;
  memory.set(metric("memory_bytes"),
             whole_number(files_.text(home, v1 ? "memory.usage_in_bytes" : "memory.current")));
  const std::string& events = files_.text(home, v1 ? "memory.oom_control" : "memory.events");
  const auto kills = expect(events, find_keyed_number(events, "oom_kill"));
  memory.set(metric("oom_kills"), kills);
  memory.set(metric("oom_kills_total"), kills);
  add("memory " + home, std::move(memory));
}

void CgroupSource::add_quotas(const Membership& cgroups, const std::string& owner,
                              Snapshot& snapshot) {
  const bool v1 = !cgroups.cpu.leaf.empty();
  const std::string& mount = v1 ? host_->cgroup_mounts.cpu : host_->cgroup_mounts.unified;
  std::string_view path = v1 ? cgroups.cpu.leaf : cgroups.unified.leaf;
  if (mount.empty() || path.empty()) return;
  // A quota shows only in the counters of the cgroup that has it, so each level is read.
  while (true) {
    std::string directory = mount + std::string(path);
    const std::string& stat = files_.text(directory, "cpu.stat");
    const auto throttled = v1 ? find_keyed_number(stat, "throttled_time")
                              : from_micro(find_keyed_number(stat, "throttled_usec"));
    if (throttled) {
      Readings readings;
      readings.set(metric("cpu_throttled_seconds_total"), throttled);
      readings.set(metric("cpu_periods"), find_keyed_number(stat, "nr_periods"));
      readings.set(metric("cpu_throttled_periods"), find_keyed_number(stat, "nr_throttled"));
      snapshot.groups.push_back({"quota " + directory, owner, {}, std::move(readings)});
    }
    const auto slash = path.rfind('/');
    if (slash == 0 || slash == std::string_view::npos) return;
    path = path.substr(0, slash);
  }
}

Health CgroupSource::collect(Snapshot& snapshot) {
  const CgroupMounts& mounts = host_->cgroup_mounts;
  const bool confined = host_->cgroup_origin == CgroupOrigin::OwnNamespace;
  if (mounts.misfit && !confined) {
    return {Status::Denied,
            "only a container's own cgroups are mounted: mount the host's /sys below --host-root"};
  }
  if (mounts.misfit) return {Status::Denied, kConfinement};
  if (mounts.unified.empty() && mounts.cpu.empty() && mounts.memory.empty()) {
    return {Status::Absent, "no cgroup file system is mounted"};
  }
  std::set<std::pair<const Owner*, const Membership*>> done;
  for (const Process* process : host_->published) {
    const Owner& owner = *process->naming.identity->owner;
    if (!done.emplace(&owner, process->cgroups.get()).second) continue;
    add_own(*process->cgroups, owner.name, snapshot);
    add_quotas(*process->cgroups, owner.name, snapshot);
  }
  if (files_.finish())
    return {Status::Denied, "some cgroup files are hidden: grant CAP_DAC_READ_SEARCH"};
  return {Status::Ok, confined ? kConfinement : ""};
}

}  // namespace gputally
