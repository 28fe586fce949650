#pragma once

#include <string>
#include <vector>

#include "bpf/layout.h"

namespace gputally::bpf {

/// This architecture's syscalls by id, which is the number plus 1. Id 0 is `other`.
std::vector<std::string> syscall_names();

/// Tells the hooks which syscalls need more than counting.
void classify_syscalls(gt_config& config);

}  // namespace gputally::bpf
