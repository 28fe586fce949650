#include "plugins/common/runtime/privileges_linux.hpp"

#include <linux/bpf.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <system_error>

#include "core/linux/capabilities.hpp"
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
  const Capabilities granted = options.host_root == "/" ? own_capabilities().permitted : 0;
  set_capabilities({granted, granted});
}

void lower_privileges() {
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
