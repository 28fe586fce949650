#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <limits>
#include <optional>

#include "core/model/metric.hpp"
#include "core/support/rare_vector.hpp"

namespace gputally {

struct Reading {
  Metric metric;
  std::int64_t value;  ///< In the metric's steps.
};

/// Raw values, at most one for each metric, in the catalogue's order. What is not known is not in
/// it. Each process's are copied at every poll, so as many as a process has need no allocation.
class Readings {
 public:
  class Iterator {
   public:
    // NOLINTBEGIN(readability-identifier-naming): the standard library asks for these names.
    using value_type = Reading;
    using difference_type = std::ptrdiff_t;
    // NOLINTEND(readability-identifier-naming)

    Iterator() = default;
    Iterator(const Readings* readings, std::size_t place) : readings_(readings), place_(place) {}

    Reading operator*() const { return readings_->at(place_); }
    Iterator& operator++() { return *this = {readings_, place_ + 1}; }
    Iterator operator++(int) { return {readings_, place_++}; }
    bool operator==(const Iterator&) const = default;

   private:
    const Readings* readings_ = nullptr;
    std::size_t place_ = 0;
  };

  void set(Metric metric, std::int64_t value) {
    const std::size_t place = place_for(metric);
    if (place == size() || at(place).metric != metric) {
      resize(size() + 1);
      for (std::size_t i = size() - 1; i > place; --i) put(i, at(i - 1));
    }
    put(place, {metric, value});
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
    const std::size_t place = place_for(metric);
    if (place == size() || at(place).metric != metric) return std::nullopt;
    return at(place).value;
  }

  template <typename Predicate>
  void erase_if(Predicate is_unwanted) {
    std::size_t kept = 0;
    for (const Reading reading : *this) {
      if (!is_unwanted(reading.metric)) put(kept++, reading);
    }
    resize(kept);
  }

  void clear() { resize(0); }
  [[nodiscard]] std::size_t size() const { return in_place_ + rest_.items().size(); }
  [[nodiscard]] bool empty() const { return in_place_ == 0; }
  [[nodiscard]] Iterator begin() const { return {this, 0}; }
  [[nodiscard]] Iterator end() const { return {this, size()}; }

 private:
  static constexpr std::size_t kInPlace = 9;

  [[nodiscard]] Reading at(std::size_t place) const {
    return place < kInPlace ? Reading{metrics_[place], values_[place]}
                            : rest_.items()[place - kInPlace];
  }

  void put(std::size_t place, Reading reading) {
    if (place < kInPlace) {
      metrics_[place] = reading.metric;
      values_[place] = reading.value;
    } else {
      rest_.edit()[place - kInPlace] = reading;
    }
  }

  /// Where the metric is, or belongs.
  [[nodiscard]] std::size_t place_for(Metric metric) const {
    std::size_t place = 0;
    while (place < size() && at(place).metric < metric) ++place;
    return place;
  }

  void resize(std::size_t size) {
    in_place_ = static_cast<std::uint8_t>(std::min(size, kInPlace));
    size > kInPlace ? rest_.edit().resize(size - kInPlace) : rest_.clear();
  }

  /// Metrics and values lie apart, because a Reading is nearly half padding.
  std::array<Metric, kInPlace> metrics_{};
  std::uint8_t in_place_ = 0;
  std::array<std::int64_t, kInPlace> values_{};
  RareVector<Reading> rest_;
};

}  // namespace gputally
