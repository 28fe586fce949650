#include "plugins/common/runtime/privileges_linux.hpp"

#include <fcntl.h>
#include <linux/bpf.h>
#include <linux/openat2.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>
#include <system_error>

#include "core/linux/host/capabilities.hpp"
#include "core/support/directory.hpp"
#include "plugins/common/runtime/platform.hpp"

namespace gputally {
namespace {

/// The program has privileges that came with its file, and that its caller lacks.
bool outranks_caller() {
  return ::getauxval(AT_SECURE) != 0;
}

/// Before Linux 5.19 even the use of one's own maps may need a capability.
bool may_use_maps() {
  bpf_attr no_map{};
  no_map.map_fd = ~0U;
  return ::syscall(SYS_bpf, BPF_MAP_LOOKUP_ELEM, &no_map, sizeof no_map) == 0 || errno != EPERM;
}

/// In any other user namespace, root is somebody who may mount what they like.
bool in_first_user_namespace() {
  constexpr ino_t kFirstUserNamespace = 0xEFFFFFFD;  // PROC_USER_INIT_INO in the kernel.
  struct stat status {};
  return ::stat("/proc/self/ns/user", &status) == 0 && status.st_ino == kFirstUserNamespace;
}

/// Whether root alone decides what is at `path`: it is missing, or it is root's, is no link, and
/// nobody else may write to it. FUSE's word on owners is that of whoever mounted it.
bool only_root_fills(const std::string& path) {
  constexpr long kFuseMagic = 0x65735546;
  struct stat status {};
  if (::lstat(path.c_str(), &status) != 0) return errno == ENOENT;
  struct statfs file_system {};
  return S_ISDIR(status.st_mode) && status.st_uid == 0 &&
         (status.st_mode & (S_IWGRP | S_IWOTH)) == 0 && ::statfs(path.c_str(), &file_system) == 0 &&
         file_system.f_type != kFuseMagic;
}

/// Whether there is a mount on the way from the root to `path`.
bool crosses_mount(const std::string& path) {
  open_how how{.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_NO_XDEV | RESOLVE_NO_SYMLINKS};
  const Descriptor file(
      static_cast<int>(::syscall(SYS_openat2, AT_FDCWD, path.c_str(), &how, sizeof how)));
  return !file && errno == EXDEV;
}

/// Whether the caller cannot have laid out the tree below `root`. Netdata's image has a plain
/// folder at /host, with the host's /proc and the rest mounted in it.
bool is_laid_out_by_root(const std::string& root) {
  if (root == "/") return true;
  if (root != kMountedHostRoot || !in_first_user_namespace() || !only_root_fills("/")) return false;
  constexpr std::array kFolders{"", "/proc", "/sys", "/dev", "/etc", "/run", "/usr", "/var"};
  if (!std::ranges::all_of(kFolders,
                           [&](const char* name) { return only_root_fills(root + name); }))
    return false;
  const auto directory = Directory::open(root);
  return directory && directory->is_confined() && crosses_mount(root + "/proc");
}

}  // namespace

void suspend_privileges() {
  if (!outranks_caller()) return;
  // A program that was made set-user-ID goes on as its caller, with the capabilities alone.
  const uid_t user = ::getuid();
  const gid_t group = ::getgid();
  if (::prctl(PR_SET_KEEPCAPS, 1, 0, 0, 0) != 0 || ::setresgid(group, group, group) != 0 ||
      ::setresuid(user, user, user) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot become the calling user");
  }
  set_capabilities({.permitted = own_capabilities().permitted});
}

void raise_privileges(const Options& options) {
  // Room for the cgroup files to stay open.
  if (rlimit files{}; ::getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    ::setrlimit(RLIMIT_NOFILE, &files);
  }
  if (!outranks_caller()) return;
  // The caller must steer no library by a variable, and lay out no tree to be read with them.
  ::clearenv();  // NOLINT(concurrency-mt-unsafe): there is one thread.
  const Capabilities granted =
      is_laid_out_by_root(options.host_root) ? own_capabilities().permitted : 0;
  set_capabilities({granted, granted});
}

void lower_privileges() {
  // Without this, root would get every capability back by running any program.
  if (::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot give up privileges");
  }
  const Capabilities held = own_capabilities().effective;
  // A unit that lacks a narrow capability may give the wider one that came before it.
  const auto either = [&](unsigned narrow, unsigned wide) {
    return held & capability((held & capability(narrow)) != 0 ? narrow : wide);
  };
  Capabilities kept =
      (held & capability(CAP_SYS_PTRACE)) | either(CAP_DAC_READ_SEARCH, CAP_DAC_OVERRIDE);
  const Capabilities for_maps = either(CAP_BPF, CAP_SYS_ADMIN);
  set_capabilities({kept, kept | for_maps});
  if (for_maps != 0 && !may_use_maps()) kept |= for_maps;
  set_capabilities({kept, kept});
}

}  // namespace gputally
