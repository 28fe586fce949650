#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <limits>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "core/model/metric.hpp"

namespace gputally {

struct Reading {
  Metric metric;
  std::int64_t value;  ///< In the metric's steps.
};

/// Raw values, at most one for each metric, in the catalogue's order. What is not known is not in
/// it. Each process's are copied at every poll, so as many as a process has need no allocation.
class Readings {
 public:
  void set(Metric metric, std::int64_t value) {
    for (Reading& reading : all()) {
      if (reading.metric != metric) continue;
      reading.value = value;
      return;
    }
    resize(size() + 1);
    const std::span<Reading> readings = all();
    std::size_t place = readings.size() - 1;
    for (; place > 0 && readings[place - 1].metric > metric; --place) {
      readings[place] = readings[place - 1];
    }
    readings[place] = {metric, value};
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
    for (const Reading& reading : *this) {
      if (reading.metric == metric) return reading.value;
    }
    return std::nullopt;
  }

  template <typename Predicate>
  void erase_if(Predicate is_unwanted) {
    const std::span<Reading> kept = all();
    const auto end = std::remove_if(kept.begin(), kept.end(),
                                    [&](const Reading& one) { return is_unwanted(one.metric); });
    resize(static_cast<std::size_t>(end - kept.begin()));
  }

  void clear() { resize(0); }
  [[nodiscard]] std::size_t size() const { return few_used_ + many_.size(); }
  [[nodiscard]] bool empty() const { return size() == 0; }
  [[nodiscard]] const Reading* begin() const { return many_.empty() ? few_.data() : many_.data(); }
  [[nodiscard]] const Reading* end() const { return begin() + size(); }

 private:
  std::span<Reading> all() { return {many_.empty() ? few_.data() : many_.data(), size()}; }

  void resize(std::size_t size) {
    if (many_.empty() && size <= few_.size()) {
      few_used_ = size;
      return;
    }
    many_.insert(many_.end(), few_.data(), few_.data() + std::exchange(few_used_, 0));
    many_.resize(size);
  }

  /// Only one of these is in use at a time.
  std::vector<Reading> many_;
  std::size_t few_used_ = 0;
  std::array<Reading, 9> few_{};
};

}  // namespace gputally
