#pragma once

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <vector>

#include "core/support/clock.hpp"

namespace gputally::bpf {

/// Times the cheapest syscall. Most of what a hook costs is the slower path that the kernel takes
/// for it, which no program can time from inside.
class SyscallTimer {
 public:
  void measure() {
    constexpr int kBatches = 3;
    constexpr int kCalls = 20;
    constexpr std::size_t kKept = 15;
    Nanos best = Nanos::max();
    for (int batch = 0; batch < kBatches; ++batch) {
      const Nanos began = monotonic_now();
      for (int call = 0; call < kCalls; ++call) ::syscall(SYS_getppid);
      best = std::min(best, monotonic_now() - began);
    }
    if (times_.size() == kKept) times_.erase(times_.begin());
    times_.push_back(best / kCalls);
  }

  [[nodiscard]] Nanos median() const {
    std::vector<Nanos> sorted = times_;
    std::ranges::sort(sorted);
    return sorted.at(sorted.size() / 2);
  }

 private:
  std::vector<Nanos> times_;
};

}  // namespace gputally::bpf
