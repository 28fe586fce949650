#include "core/linux/host.hpp"

#include <linux/capability.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <algorithm>
#include <ctime>
#include <filesystem>
#include <stdexcept>

#include "core/linux/proc_files.hpp"
#include "core/support/text.hpp"

namespace gputally {
namespace {

constexpr std::uint64_t kHostPidNamespace = 0xEFFFFFFC;  // PROC_PID_INIT_INO

std::shared_ptr<const Directory> open_or_throw(const std::string& path) {
  auto directory = Directory::open(path);
  if (!directory) {
    throw std::invalid_argument("host-root: cannot open " + path + ": " +
                                directory.error().message());
  }
  return std::make_shared<Directory>(std::move(*directory));
}

CgroupMounts find_cgroup_mounts(const Directory& root, const std::string& root_path) {
  CgroupMounts found;
  std::error_code ignored;
  std::string prefix = std::filesystem::canonical(root_path, ignored).string();
  if (!prefix.ends_with('/')) prefix += '/';
  for (const Mount& mount :
       parse_mountinfo(root.read("proc/self/mountinfo", kLargeFile).or_empty())) {
    std::string_view point = mount.point;
    // A mount of part of a hierarchy does not fit the paths that processes have.
    const bool whole = mount.root == "/" || mount.root.ends_with("/..");
    if (!whole || !strip_prefix(point, prefix)) continue;
    const auto take = [&](std::string& place, bool fits) {
      if (fits && place.empty()) place = point;
    };
    const bool v1 = mount.type == "cgroup";
    take(found.unified, mount.type == "cgroup2");
    take(found.cpu, v1 && lists(mount.options, "cpu"));
    take(found.cpuacct, v1 && lists(mount.options, "cpuacct"));
    take(found.memory, v1 && lists(mount.options, "memory"));
  }
  // A root that is reached through links, or is a copy, has no mounts of its own.
  const auto guess = [&](std::string& place, const std::string& usual) {
    if (place.empty() && root.status(usual)) place = usual;
  };
  guess(found.cpu, "sys/fs/cgroup/cpu");
  guess(found.cpuacct, "sys/fs/cgroup/cpuacct");
  guess(found.memory, "sys/fs/cgroup/memory");
  guess(found.unified, "sys/fs/cgroup/unified");
  if (found.cpu.empty() && found.memory.empty()) guess(found.unified, "sys/fs/cgroup");
  return found;
}

/// NSpid has this process's PID in the namespace of that /proc and in each one below it.
bool shows_own_namespace(const Directory& proc) {
  const std::string status = proc.read("self/status").or_empty();
  const auto pids = find_keyed(status, "NSpid");
  return proc.is_procfs() && parse_number<pid_t>(pids.value_or("")) == ::getpid();
}

bool has_reading_capabilities() {
  __user_cap_header_struct header{.version = _LINUX_CAPABILITY_VERSION_3};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> sets{};
  ::syscall(SYS_capget, &header, sets.data());
  const auto has = [&](unsigned capability) {
    return ((sets[0].effective >> capability) & 1U) != 0;
  };
  return has(CAP_SYS_PTRACE) && (has(CAP_DAC_READ_SEARCH) || has(CAP_DAC_OVERRIDE));
}

}  // namespace

std::uint64_t own_pid_namespace() {
  struct stat found {};
  if (::stat("/proc/self/ns/pid", &found) != 0) return 0;
  return found.st_ino == kHostPidNamespace ? 0 : found.st_ino;
}

Host::Host(Settings given)
    : settings(std::move(given)),
      root(open_or_throw(settings.root)),
      proc(open_or_throw((std::filesystem::path(settings.root) / "proc").string())),
      cgroup_mounts(find_cgroup_mounts(*root, settings.root)),
      self(parse_number<std::uint32_t>(proc->read_link("self").or_empty())),
      proc_is_ours(shows_own_namespace(*proc)),
      may_read_all(has_reading_capabilities()),
      memberships(settings.watch) {}

Process& Host::process(ProcessKey key) {
  const auto [place, is_new] = processes.try_emplace(key);
  if (is_new) {
    place->second.key = key;
    place->second.born = last_pass_began_ && key.start >= *last_pass_began_;
  }
  return place->second;
}

void Host::begin_pass() {
  timespec now{};
  ::clock_gettime(CLOCK_BOOTTIME, &now);
  last_pass_began_ =
      std::exchange(pass_began_, std::chrono::seconds(now.tv_sec) + Nanos(now.tv_nsec));
  published.clear();
  memberships.forget_unused();
  for (auto& [key, process] : processes) {
    if (process.current) process.born = false;
    process.current = false;
  }
}

void Host::retire_missing() {
  std::erase_if(processes, [](const auto& entry) {
    const Process& process = entry.second;
    return !process.current && (process.exited || !process.naming.published);
  });
  for (auto& [key, process] : processes) {
    if (!process.current) process.current = process.exited = true;
  }
}

}  // namespace gputally
