#include "core/linux/host.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <ctime>
#include <filesystem>
#include <stdexcept>

#include "core/linux/capabilities.hpp"
#include "core/support/text.hpp"

namespace gputally {
namespace {

constexpr std::uint64_t kHostPidNamespace = 0xEFFFFFFC;     // PROC_PID_INIT_INO
constexpr std::uint64_t kHostCgroupNamespace = 0xEFFFFFFB;  // PROC_CGROUP_INIT_INO

/// NSpid has this process's PID in the namespace of that /proc and in each one below it.
bool shows_own_namespace(const Directory& proc) {
  const std::string status = proc.read("self/status").or_empty();
  const auto pids = find_keyed(status, "NSpid");
  return proc.is_procfs() && parse_number<pid_t>(pids.value_or("")) == ::getpid();
}

bool has_reading_capabilities() {
  const Capabilities held = own_capabilities().effective;
  return (held & capability(CAP_SYS_PTRACE)) != 0 &&
         (held & (capability(CAP_DAC_READ_SEARCH) | capability(CAP_DAC_OVERRIDE))) != 0;
}

/// The inode of one of this process's namespaces; 0 if that is `hosts`.
std::uint64_t own_namespace(const char* link, std::uint64_t hosts) {
  struct stat found {};
  return ::stat(link, &found) != 0 || found.st_ino == hosts ? 0 : found.st_ino;
}

}  // namespace

std::shared_ptr<const Directory> open_host_directory(const std::string& path) {
  auto directory = Directory::open(path);
  if (!directory) {
    throw std::invalid_argument("host-root: cannot open " + path + ": " +
                                directory.error().message());
  }
  return std::make_shared<Directory>(std::move(*directory));
}

std::uint64_t own_pid_namespace() {
  return own_namespace("/proc/self/ns/pid", kHostPidNamespace);
}

Host::Host(Settings given)
    : settings(std::move(given)),
      root(open_host_directory(settings.root)),
      proc(open_host_directory((std::filesystem::path(settings.root) / "proc").string())),
      self(parse_number<std::uint32_t>(proc->read_link("self").or_empty())),
      proc_is_ours(shows_own_namespace(*proc)),
      may_read_all(has_reading_capabilities()),
      memberships(settings.watch) {
  take_cgroup_paths_from_proc();
}

void Host::take_cgroup_paths_from(CgroupOrigin origin) {
  cgroup_origin = origin;
  cgroup_mounts = find_cgroup_mounts(*root, settings.root, origin);
}

void Host::take_cgroup_paths_from_proc() {
  const bool confined =
      proc->is_procfs() && own_namespace("/proc/self/ns/cgroup", kHostCgroupNamespace) != 0;
  take_cgroup_paths_from(confined ? CgroupOrigin::OwnNamespace : CgroupOrigin::Top);
}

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
