#include "core/linux/host/capabilities.hpp"

#include <sys/auxv.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <system_error>

namespace gputally {
namespace {

/// The kernel takes each set in two halves.
using Halves = std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3>;
constexpr unsigned kHalf = 32;

bool call(long number, Halves& halves) {
  __user_cap_header_struct header{.version = _LINUX_CAPABILITY_VERSION_3};
  return ::syscall(number, &header, halves.data()) == 0;
}

}  // namespace

CapabilitySets own_capabilities() {
  Halves halves{};
  call(SYS_capget, halves);
  return {Capabilities{halves[1].effective} << kHalf | halves[0].effective,
          Capabilities{halves[1].permitted} << kHalf | halves[0].permitted};
}

void set_capabilities(CapabilitySets sets) {
  const CapabilitySets now = own_capabilities();
  if (now.effective == sets.effective && now.permitted == sets.permitted) return;
  const auto half = [&](unsigned shift) {
    return __user_cap_data_struct{static_cast<__u32>(sets.effective >> shift),
                                  static_cast<__u32>(sets.permitted >> shift), 0};
  };
  Halves halves{half(0), half(kHalf)};
  if (!call(SYS_capset, halves)) {
    throw std::system_error(errno, std::generic_category(), "cannot change capabilities");
  }
}

CallersRights::CallersRights() {
  if (::getauxval(AT_SECURE) != 0) set_capabilities({.permitted = before_.permitted});
}

CallersRights::~CallersRights() {
  try {
    set_capabilities(before_);
  } catch (const std::system_error&) {
    // The thread goes on without them, and its reads say so.
  }
}

}  // namespace gputally
