#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <optional>
#include <vector>

#include "core/model/metric.hpp"

namespace gputally {

struct Reading {
  Metric metric;
  std::int64_t value;  ///< In the metric's steps.
};

/// Raw values, at most one for each metric, in the catalogue's order. What is not known is not in
/// it.
class Readings {
 public:
  void set(Metric metric, std::int64_t value) {
    if (readings_.empty()) readings_.reserve(kUsualCount);
    const auto place =
        std::ranges::find_if(readings_, [&](const Reading& one) { return one.metric >= metric; });
    if (place != readings_.end() && place->metric == metric) {
      place->value = value;
    } else {
      readings_.insert(place, {metric, value});
    }
  }

  void set(Metric metric, std::optional<std::int64_t> value) {
    if (value) set(metric, *value);
  }

  /// The sum stops at the largest value, so that no input, however absurd, makes a total fall.
  void add(Metric metric, std::int64_t value) {
    constexpr std::int64_t kMost = std::numeric_limits<std::int64_t>::max();
    const std::int64_t before = get(metric).value_or(0);
    set(metric, value > 0 && before > kMost - value ? kMost : before + value);
  }

  [[nodiscard]] std::optional<std::int64_t> get(Metric metric) const {
    for (const Reading& reading : readings_) {
      if (reading.metric == metric) return reading.value;
    }
    return std::nullopt;
  }

  template <typename Predicate>
  void erase_if(Predicate is_unwanted) {
    std::erase_if(readings_, [&](const Reading& reading) { return is_unwanted(reading.metric); });
  }

  void clear() { readings_.clear(); }
  [[nodiscard]] bool empty() const { return readings_.empty(); }
  [[nodiscard]] auto begin() const { return readings_.begin(); }
  [[nodiscard]] auto end() const { return readings_.end(); }

 private:
  static constexpr std::size_t kUsualCount = 10;
  std::vector<Reading> readings_;
};

}  // namespace gputally
