#pragma once

#include <array>
#include <cstdint>
#include <deque>

#include "bpf/layout.h"
#include "core/support/clock.hpp"

namespace gputally::bpf {

/// Tells from the latest windows whether some covered process makes its syscalls in bursts. More
/// windows make a better estimate of such a load, and add little to that of a steady one.
class LoadSwings {
 public:
  /// The calls that were seen, by the remainder of the caller's PID.
  using Calls = std::array<std::uint32_t, GT_CALLER_PLACES>;

  void note_window(Nanos length, const Calls& calls);
  void forget() { recent_.clear(); }
  /// It is false until enough windows have been seen.
  [[nodiscard]] bool are_all_steady() const;

 private:
  struct Window {
    double seconds;
    Calls calls;
  };

  [[nodiscard]] bool is_steady(std::size_t place) const;

  std::deque<Window> recent_;
};

}  // namespace gputally::bpf
