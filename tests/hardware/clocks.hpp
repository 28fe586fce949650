#pragma once

#include <cstdint>
#include <ctime>

namespace gputally::hardware {

using Micros = std::int64_t;

constexpr Micros kMillisecond = 1000;
constexpr Micros kSecond = 1000 * kMillisecond;

inline Micros read_clock(clockid_t clock) {
  timespec time{};
  ::clock_gettime(clock, &time);
  return time.tv_sec * kSecond + time.tv_nsec / 1000;
}

inline Micros unix_time() {
  return read_clock(CLOCK_REALTIME);
}

/// Lengths and deadlines are on this clock, which is never stepped.
inline Micros boot_time() {
  return read_clock(CLOCK_BOOTTIME);
}

/// Returns early if a signal is handled.
inline void sleep_until(Micros deadline) {
  const timespec time{deadline / kSecond, deadline % kSecond * 1000};
  ::clock_nanosleep(CLOCK_BOOTTIME, TIMER_ABSTIME, &time, nullptr);
}

}  // namespace gputally::hardware
