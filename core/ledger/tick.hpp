#pragma once

#include "core/support/clock.hpp"

namespace gputally {

/// The moment of one snapshot, and what all of its rows are judged by.
struct Tick {
  Nanos now{};
  Nanos elapsed{};  ///< The time since the last snapshot.
  double active_percent = 1;
  Nanos gap{};  ///< In the first snapshot after a restart, the time since the checkpoint.
  std::int64_t unix_ms = 0;
  bool knows_allocations = false;  ///< A scheduler has said all that it has given out.
  /// The time that the growth of syscall counts stands for: `elapsed`, unless they are sampled.
  /// It is 0 if the snapshot had no window, and absent if no time has elapsed.
  std::optional<Nanos> syscall_span;
};

}  // namespace gputally
