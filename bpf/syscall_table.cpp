#include "bpf/syscall_table.hpp"

#include <asm/unistd.h>

#include <array>
#include <map>

#include "core/model/snapshot.hpp"

namespace gputally::bpf {
namespace {

struct Syscall {
  std::size_t number;
  std::string_view name;
};

constexpr auto kSyscalls = std::to_array<Syscall>({
#include "generated/syscalls.inc"
});

/// The 32-bit calls that tell of a GPU. The rest are only counted, as `other`.
constexpr auto kNarrowSyscalls = std::to_array<Syscall>({
    {54, "ioctl"},
    {5, "open"},
#ifdef __aarch64__
    {322, "openat"},
#else
    {295, "openat"},
#endif
    {437, "openat2"},
});

gt_syscall_class class_of(std::string_view name) {
  static const std::map<std::string_view, gt_syscall_class> kClasses{
      {"ioctl", GT_IOCTL},
      {"open", GT_OPEN},
      {"creat", GT_OPEN},
      {"openat", GT_OPEN},
      {"openat2", GT_OPEN},
      {"open_by_handle_at", GT_OPEN},
      {"pidfd_getfd", GT_OPEN},
      {"close", GT_CLOSE},
      {"write", GT_WRITE},
      {"writev", GT_WRITE},
      {"pwritev2", GT_WRITE},
      {"sendto", GT_WRITE},
      {"sendmsg", GT_WRITE},
      {"sendmmsg", GT_WRITE},
      {"sendfile", GT_WRITE},
      {"splice", GT_SPLICE},
      {"read", GT_READ},
      {"readv", GT_READ},
      {"preadv2", GT_READ},
      {"recvmsg", GT_RECEIVE_FLAGS_THIRD},
      {"recvfrom", GT_RECEIVE_FLAGS_FOURTH},
      {"recvmmsg", GT_RECEIVE_FLAGS_FOURTH},
  };
  const auto found = kClasses.find(name);
  return found != kClasses.end() ? found->second : GT_PLAIN;
}

}  // namespace

std::vector<std::string> syscall_names() {
  std::vector<std::string> names{std::string(kOther)};
  // A kernel may have syscalls that are newer than the headers of the build.
  for (int number = 0; number < GT_SYSCALLS; ++number) {
    names.push_back("syscall_" + std::to_string(number));
  }
  for (const auto& [number, name] : kSyscalls) {
    if (number < GT_SYSCALLS) names.at(number + 1) = name;
  }
  return names;
}

void classify_syscalls(gt_config& config) {
  for (const auto& [number, name] : kSyscalls) {
    if (number < GT_SYSCALLS) config.classes[0][number] = class_of(name);
  }
  for (const auto& [number, name] : kNarrowSyscalls) config.classes[1][number] = class_of(name);
}

}  // namespace gputally::bpf
