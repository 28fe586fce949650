#include "core/linux/cgroup/cgroup_reader.hpp"

#include <algorithm>

#include "core/linux/host/proc_parsers.hpp"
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

CgroupReader::CgroupReader(std::shared_ptr<const Host> host)
    : host_(std::move(host)),
      files_(*host_->root),
      has_pressure_(!host_->proc->is_procfs() || host_->proc->read_record("pressure/cpu")) {}

std::optional<std::int64_t> CgroupReader::expect(const std::string& file,
                                                 std::optional<std::int64_t> number) {
  if (number >= 0) return number;
  if (!file.empty()) ++malformed_;
  return std::nullopt;
}

const std::string& CgroupReader::text(Set& set, const std::string& directory, std::string_view name,
                                      Pace pace) {
  return files_.text(directory, name, pace, set.stir.value_or(Stir::Slept), set.sources);
}

void CgroupReader::add_own(const CgroupMounts& mounts, Set& set) {
  const Membership& cgroups = *set.cgroups;
  const auto directory = [](const std::string& mount, const Membership::Place& place) {
    return mount.empty() || place.own.empty() ? std::string() : mount + place.own;
  };
  const auto add = [&](std::string id, Readings readings) {
    if (!readings.empty()) set.groups.push_back({std::move(id), {}, {}, std::move(readings)});
  };
  const auto whole_number = [&](const std::string& file) {
    return expect(file, parse_number<std::int64_t>(file));
  };

  const std::string unified = directory(mounts.unified, cgroups.unified);
  const std::string cpuacct = directory(mounts.cpuacct, cgroups.cpuacct);
  Readings cpu;
  if (!unified.empty()) {
    const std::string& stat = text(set, unified, "cpu.stat", Pace::Runs);
    cpu.set(metric("cgroup_cpu_seconds_total"),
            expect(stat, from_micro(find_keyed_number(stat, "usage_usec"))));
    for (const auto& [id, name] : kPressureFiles) {
      const std::string& file = text(set, unified, name, Pace::Pressure);
      cpu.set(id, expect(file, parse_pressure(file)));
    }
  } else if (!cpuacct.empty()) {
    cpu.set(metric("cgroup_cpu_seconds_total"),
            whole_number(text(set, cpuacct, "cpuacct.usage", Pace::Runs)));
  }
  add("cpu " + (unified.empty() ? cpuacct : unified), std::move(cpu));

  const bool v1 = !cgroups.memory.leaf.empty();
  const std::string home = v1 ? directory(mounts.memory, cgroups.memory) : unified;
  if (home.empty()) return;
  Readings memory;
  memory.set(
      metric("memory_bytes"),
      whole_number(text(set, home, v1 ? "memory.usage_in_bytes" : "memory.current", Pace::Runs)));
  const std::string& events = v1 ? text(set, home, "memory.oom_control", Pace::Runs)
                                 : text(set, home, "memory.events", Pace::Notice);
  const auto kills = expect(events, find_keyed_number(events, "oom_kill"));
  memory.set(metric("oom_kills"), kills);
  memory.set(metric("oom_kills_total"), kills);
  // A cgroup that is made anew under its old name counts its kills from 0 again.
  const auto folder =
      kills > 0 && !cgroups.owner_key.empty() ? host_->root->status(home) : Errno{ENOENT};
  add("memory " + home + (folder ? ' ' + std::to_string(folder->inode) : ""), std::move(memory));
}

void CgroupReader::add_quotas(const CgroupMounts& mounts, Set& set) {
  const Membership& cgroups = *set.cgroups;
  const bool v1 = !cgroups.cpu.leaf.empty();
  const std::string& mount = v1 ? mounts.cpu : mounts.unified;
  std::string_view path = v1 ? cgroups.cpu.leaf : cgroups.unified.leaf;
  if (mount.empty() || path.empty()) return;
  // A quota shows only in the counters of the cgroup that has it, so each level is read.
  while (true) {
    std::string directory = mount + std::string(path);
    const std::string& stat = text(set, directory, "cpu.stat", Pace::Runs);
    const auto throttled = v1 ? find_keyed_number(stat, "throttled_time")
                              : from_micro(find_keyed_number(stat, "throttled_usec"));
    if (throttled) {
      Readings readings;
      readings.set(metric("cpu_throttled_seconds_total"), throttled);
      readings.set(metric("cpu_periods"), find_keyed_number(stat, "nr_periods"));
      readings.set(metric("cpu_throttled_periods"), find_keyed_number(stat, "nr_throttled"));
      set.groups.push_back({"quota " + directory, {}, {}, std::move(readings)});
    }
    const auto slash = path.rfind('/');
    if (slash == 0 || slash == std::string_view::npos) return;
    path = path.substr(0, slash);
  }
}

void CgroupReader::add_freezer(const CgroupMounts& mounts, Set& set) {
  const Membership& cgroups = *set.cgroups;
  const std::string& v1 = cgroups.freezer.leaf;
  const std::string& v2 = cgroups.unified.leaf;
  const bool is_frozen =
      (v1.size() > 1 &&
       text(set, kFreezerMount + v1, "freezer.state", Pace::Nothing).starts_with("FR")) ||
      (v2.size() > 1 && !mounts.unified.empty() &&
       find_keyed_number(text(set, mounts.unified + v2, "cgroup.events", Pace::Notice), "frozen") ==
           1);
  if (is_frozen) set.groups.emplace_back(GroupSample{"frozen"}).readings.set(metric("frozen"), 1);
}

std::vector<CgroupReader::Set*> CgroupReader::gather_sets(const TaskList& tasks) {
  for (auto& [cgroups, known] : sets_) {
    known.stir.reset();
    known.has_holder = false;
  }
  std::vector<Set*> sets;
  Set* set = nullptr;
  for (const Task* task : tasks.tasks) {
    if (set == nullptr || set->cgroups != task->cgroups) set = &sets_[task->cgroups.get()];
    if (!set->stir) sets.emplace_back(set)->cgroups = task->cgroups;
    const Stir stir = task->exited || task->born ? Stir::CameOrWent
                      : task->ran                ? Stir::Ran
                                                 : Stir::Slept;
    set->stir = std::max(set->stir.value_or(stir), stir);
    set->has_holder = set->has_holder || task->is_holder();
  }
  std::erase_if(sets_, [](const auto& entry) { return !entry.second.stir; });
  // Sets of cgroups share files, and the first to ask for one decides whether it is read.
  std::ranges::sort(sets, std::greater(), &Set::stir);
  return sets;
}

Read<CgroupFigures> CgroupReader::read(const TaskList& tasks) {
  const CgroupMounts& mounts = host_->cgroup_mounts(tasks.cgroup_origin);
  const bool confined = tasks.cgroup_origin == CgroupOrigin::OwnNamespace;
  if (mounts.misfit && !confined) {
    return {
        .health = {
            Status::Denied, Cause::ContainerCgroups,
            "only a container's own cgroups are mounted: mount the host's /sys below --host-root"}};
  }
  if (mounts.misfit) return {.health = {Status::Denied, Cause::MissingCapability, kConfinement}};
  if (mounts.unified.empty() && mounts.cpu.empty() && mounts.memory.empty()) {
    return {.health = {Status::Absent, Cause::NoCgroups, "no cgroup file system is mounted"}};
  }
  files_.begin(monotonic_now());
  CgroupFigures figures;
  for (Set* set : gather_sets(tasks)) {
    if (set->had_holder != set->has_holder ||
        files_.has_changed(set->sources, set->stir.value_or(Stir::Slept))) {
      set->had_holder.reset();
      set->sources.clear();
      set->groups.clear();
      if (set->has_holder) add_freezer(mounts, *set);
      add_own(mounts, *set);
      add_quotas(mounts, *set);
    }
    set->had_holder = set->has_holder;
    figures[set->cgroups.get()] = set->groups;
  }
  Health health;
  if (files_.finish()) {
    health = {Status::Denied, Cause::MissingCapability,
              "some cgroup files are hidden: grant CAP_DAC_READ_SEARCH"};
  } else if (confined) {
    health = {Status::Ok, Cause::MissingCapability, kConfinement};
  } else if (!has_pressure_) {
    health = {Status::Ok, Cause::PressureOff,
              "there are no pressure fields, because the kernel keeps none: boot it with psi=1"};
  }
  return {std::move(figures), {}, std::move(health), std::exchange(malformed_, 0)};
}

}  // namespace gputally
