#include "core/linux/host/host.hpp"

#include <sys/stat.h>

#include <filesystem>
#include <stdexcept>

#include "core/linux/host/capabilities.hpp"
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

Host::Host(const std::string& path)
    : root_path(path),
      is_own_root(root_path == "/"),
      root(open_host_directory(root_path)),
      proc(open_host_directory((std::filesystem::path(root_path) / "proc").string())),
      self(parse_number<std::uint32_t>(proc->read_link("self").or_empty())),
      proc_is_ours(shows_own_namespace(*proc)),
      may_read_all(has_reading_capabilities()),
      proc_cgroup_origin(proc->is_procfs() &&
                                 own_namespace("/proc/self/ns/cgroup", kHostCgroupNamespace) != 0
                             ? CgroupOrigin::OwnNamespace
                             : CgroupOrigin::Top),
      top_mounts_(find_cgroup_mounts(*root, root_path, CgroupOrigin::Top)),
      proc_mounts_(proc_cgroup_origin == CgroupOrigin::Top
                       ? top_mounts_
                       : find_cgroup_mounts(*root, root_path, proc_cgroup_origin)) {}

}  // namespace gputally
