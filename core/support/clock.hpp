#pragma once

#include <chrono>
#include <cstdint>

namespace gputally {

/// A span of time, or a moment on the monotonic clock, which all of a host's processes share.
using Nanos = std::chrono::nanoseconds;

constexpr double to_seconds(Nanos span) {
  return std::chrono::duration<double>(span).count();
}

constexpr Nanos part_of(Nanos whole, double share) {
  return Nanos(static_cast<std::int64_t>(static_cast<double>(whole.count()) * share));
}

inline Nanos monotonic_now() {
  return std::chrono::steady_clock::now().time_since_epoch();
}

/// The time since 1970.
inline Nanos unix_now() {
  return std::chrono::system_clock::now().time_since_epoch();
}

}  // namespace gputally
