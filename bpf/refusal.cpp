#include "bpf/refusal.hpp"

#include <bpf/bpf.h>
#include <sys/resource.h>
#include <sys/utsname.h>

#include "core/linux/host/capabilities.hpp"
#include "core/support/directory.hpp"
#include "core/support/text.hpp"

namespace gputally::bpf {
namespace {

bool kernel_charges_locked_memory() {
  utsname system{};
  ::uname(&system);
  std::string_view release = system.release;  // As in `4.18.0-553.el8_10.x86_64`.
  const auto major = parse_number<int>(take_until(release, '.'));
  const auto minor = parse_number<int>(take_until(release, '.'));
  return major && minor && std::pair(*major, *minor) < std::pair(5, 11);
}

bool simplest_map_is_refused() {
  const int fd = bpf_map_create(BPF_MAP_TYPE_ARRAY, nullptr, sizeof(int), sizeof(int), 1, nullptr);
  return !Descriptor(fd) && fd == -EACCES;
}

}  // namespace

RefusalFacts gather_facts(Errno error) {
  const auto sys = Directory::open("/sys");
  const auto text = [&](const char* path) { return sys ? sys->read(path).or_empty() : ""; };
  const auto has = [held = own_capabilities().effective](unsigned number) {
    return (held & capability(number)) != 0;
  };
  rlimit locked{};
  ::getrlimit(RLIMIT_MEMLOCK, &locked);
  return {.error = error,
          .has_capabilities = has(CAP_SYS_ADMIN) || (has(CAP_BPF) && has(CAP_PERFMON)),
          .has_btf = sys && sys->status("kernel/btf/vmlinux"),
          .locked_down = contains(text("kernel/security/lockdown"), "[confidentiality]"),
          .selinux_refuses = text("fs/selinux/enforce") == "1" && simplest_map_is_refused(),
          .memlock_limits = locked.rlim_cur != RLIM_INFINITY && kernel_charges_locked_memory()};
}

Health explain_refusal(const RefusalFacts& facts) {
  const std::string instead = "reading /proc instead, with no syscall, ioctl or request fields: ";
  const bool not_permitted = facts.error.code == EPERM;
  if (facts.selinux_refuses) {
    return {Status::Denied, Cause::Selinux, instead + "SELinux does not let this domain use eBPF"};
  }
  if (facts.has_capabilities && facts.locked_down) {
    return {Status::Denied, Cause::Lockdown,
            instead + "the kernel is in confidentiality lockdown, which forbids reading it"};
  }
  if (facts.has_capabilities && not_permitted && facts.memlock_limits) {
    return {Status::Denied, Cause::LockedMemory,
            instead + "this kernel counts maps as locked memory: raise that limit to 64 MiB"};
  }
  if (not_permitted) {
    return {Status::Denied, Cause::MissingCapability,
            instead + "grant CAP_BPF and CAP_PERFMON, or run as root"};
  }
  if (!facts.has_btf) {
    return {Status::Absent, Cause::NoBtf,
            "reading /proc instead: this kernel has no BTF (CONFIG_DEBUG_INFO_BTF)"};
  }
  return {Status::Failed, Cause::BpfRefused,
          "reading /proc instead: the kernel refused the programs (" + facts.error.message() +
              "); set GPUTALLY_BPF_LOG=1 to see why"};
}

}  // namespace gputally::bpf
