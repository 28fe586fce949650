#pragma once

#include <algorithm>
#include <cmath>
#include <string>

#include "core/model/report.hpp"

namespace gputally {

/// Calls `emit(name, value)` for each number that an agent gets for `field`. A state is one 0/1
/// series for each word, so that a change of state never changes a series' identity.
template <typename Emit>
void for_each_series(const Field& field, Emit emit) {
  const MetricInfo& about = info(field.metric);
  if (about.type != Type::State) return emit(about.name, field.value);
  for (std::size_t i = 0; i < about.words.size(); ++i) {
    std::string name = std::string(about.name) + '_' + std::string(about.words[i]);
    std::ranges::replace(name, '-', '_');
    const bool current = std::get<std::int64_t>(field.value) == static_cast<std::int64_t>(i);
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
