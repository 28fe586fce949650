#pragma once

#include "core/support/directory.hpp"
#include "core/support/text.hpp"

namespace gputally {

/// Text that changes with each boot of the Linux host below `root`. It is empty if it is hidden.
inline std::string boot_id_of(const Directory& root) {
  return std::string(trim(root.read_record("proc/sys/kernel/random/boot_id").or_empty()));
}

}  // namespace gputally
