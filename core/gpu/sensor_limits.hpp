#pragma once

#include "core/model/catalogue.hpp"
#include "core/model/readings.hpp"

namespace gputally {

/// Removes a temperature or a power draw that no working GPU could have, as a sensor gives while
/// its chip sleeps or resets, and says how many it removed. `critical` is in millidegrees.
inline int drop_impossible_sensors(Readings& readings, std::optional<std::int64_t> critical = {}) {
  constexpr std::int64_t kHottest = 150'000;
  constexpr std::int64_t kPastCritical = 25'000;
  constexpr std::int64_t kMostTimesLimit = 4;
  const std::int64_t hottest =
      critical > 0 ? std::min(*critical, kHottest) + kPastCritical : kHottest;
  const auto limit = readings.get(metric("power_limit_watts"));
  const bool too_hot = readings.get(metric("temperature_celsius")) > hottest;
  const bool too_high =
      limit > 0 && readings.get(metric("power_watts")).value_or(0) / kMostTimesLimit > *limit;
  readings.erase_if([&](Metric id) {
    return (too_hot && id == metric("temperature_celsius")) ||
           (too_high && id == metric("power_watts"));
  });
  return (too_hot ? 1 : 0) + (too_high ? 1 : 0);
}

}  // namespace gputally
