#pragma once

#include <linux/capability.h>

#include <cstdint>

namespace gputally {

/// A set of Linux capabilities.
using Capabilities = std::uint64_t;

constexpr Capabilities capability(unsigned number) {
  return Capabilities{1} << number;
}

struct CapabilitySets {
  Capabilities effective = 0;
  Capabilities permitted = 0;
};

/// The calling thread's.
CapabilitySets own_capabilities();

/// Sets those of the calling thread, and of the threads that it starts later. None is left to a
/// program that it runs. Throws std::system_error.
void set_capabilities(CapabilitySets sets);

}  // namespace gputally
