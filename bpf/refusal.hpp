#pragma once

#include "core/model/health.hpp"
#include "core/support/result.hpp"

namespace gputally::bpf {

/// What may explain why the kernel refused the programs. One errno stands for several causes.
struct RefusalFacts {
  Errno error;
  bool has_capabilities = false;
  bool has_btf = false;
  bool locked_down = false;
  /// SELinux is enforcing, and refuses even the simplest map.
  bool selinux_refuses = false;
  /// Maps count against a limit on locked memory, as they did before Linux 5.11.
  bool memlock_limits = false;
};

RefusalFacts gather_facts(Errno error);
Health explain_refusal(const RefusalFacts& facts);

}  // namespace gputally::bpf
