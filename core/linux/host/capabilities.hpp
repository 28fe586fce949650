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

/// Sets those of the calling thread, and of the threads that it starts later. Root regains all
/// by running a program, unless it has set `no_new_privs`. Throws std::system_error.
void set_capabilities(CapabilitySets sets);

/// While this lives, the calling thread lacks the capabilities that came with the program's file.
class CallersRights {
 public:
  CallersRights();
  CallersRights(const CallersRights&) = delete;
  CallersRights& operator=(const CallersRights&) = delete;
  ~CallersRights();

 private:
  CapabilitySets before_ = own_capabilities();
};

}  // namespace gputally
