#pragma once

#include <algorithm>
#include <optional>

#include "core/model/snapshot.hpp"

namespace gputally {

/// The time-weighted mean of a figure over the snapshots of one report.
class Mean {
 public:
  static Mean zero_for(Nanos span) {
    Mean mean;
    mean.seconds_ = to_seconds(span);
    return mean;
  }

  void add(std::optional<double> percent, Nanos elapsed) {
    current_ = percent.has_value();
    if (!percent) return;
    const double seconds = to_seconds(std::max(elapsed, Nanos{1}));
    sum_ += *percent * seconds;
    seconds_ += seconds;
  }

  /// Becomes the sum of the two means.
  void stack(const Mean& other) {
    sum_ = get().value_or(0) + other.get().value_or(0);
    seconds_ = 1;
    current_ = true;
  }

  /// The mean is absent if the latest snapshot had no value.
  [[nodiscard]] std::optional<double> get_unbounded() const {
    return current_ ? std::optional(sum_ / seconds_) : std::nullopt;
  }

  /// The mean of a percentage, of which a driver may credit more than 100 at once.
  [[nodiscard]] std::optional<double> get() const {
    return std::min(get_unbounded(), std::optional(100.0));
  }

 private:
  double sum_ = 0;
  double seconds_ = 0;
  bool current_ = false;
};

}  // namespace gputally
