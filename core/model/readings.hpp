#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "core/model/metric.hpp"

namespace gputally {

struct Reading {
  Metric metric;
  std::int64_t value;  ///< In the metric's steps.
};

/// Raw values, at most one for each metric. What is not known is not in it.
class Readings {
 public:
  void set(Metric metric, std::int64_t value) {
    for (Reading& reading : readings_) {
      if (reading.metric == metric) {
        reading.value = value;
        return;
      }
    }
    if (readings_.empty()) readings_.reserve(kUsualCount);
    readings_.push_back({metric, value});
  }

  void set(Metric metric, std::optional<std::int64_t> value) {
    if (value) set(metric, *value);
  }

  void add(Metric metric, std::int64_t value) { set(metric, get(metric).value_or(0) + value); }

  [[nodiscard]] std::optional<std::int64_t> get(Metric metric) const {
    for (const Reading& reading : readings_) {
      if (reading.metric == metric) return reading.value;
    }
    return std::nullopt;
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
