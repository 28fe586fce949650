#pragma once

#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

#include "core/model/report.hpp"

namespace gputally {

/// The name of the series for each word of a state.
inline const std::vector<std::string>& series_names(Metric state) {
  static const auto kNames = [] {
    std::vector<std::vector<std::string>> all;
    for (const MetricInfo& about : catalogue::kMetrics) {
      std::vector<std::string>& names = all.emplace_back();
      for (const std::string_view word : about.words) {
        std::ranges::replace(names.emplace_back(about.name).append("_").append(word), '-', '_');
      }
    }
    return all;
  }();
  return kNames.at(static_cast<std::size_t>(state));
}

/// Calls `emit(name, value)` for each number that an agent gets for `field`. A state is one 0/1
/// series for each word, so that a change of state never changes a series' identity.
template <typename Emit>
void for_each_series(const Field& field, Emit emit) {
  const MetricInfo& about = info(field.metric);
  if (about.type != Type::State) return emit(about.name, field.value);
  for (std::int64_t word = 0; const std::string& name : series_names(field.metric)) {
    const bool current = std::get<std::int64_t>(field.value) == word++;
    emit(std::string_view(name), Value(std::int64_t{current ? 1 : 0}));
  }
}

/// `value` times `factor`, to the nearest integer that 64 bits hold.
inline std::int64_t scaled_integer(const Value& value, std::int64_t factor) {
  if (const auto* whole = std::get_if<std::int64_t>(&value); whole != nullptr && factor == 1) {
    return *whole;
  }
  return std::llround(std::clamp(to_double(value) * static_cast<double>(factor), -9e18, 9e18));
}

}  // namespace gputally
