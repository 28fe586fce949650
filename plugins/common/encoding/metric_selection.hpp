#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "core/model/report.hpp"
#include "plugins/common/encoding/series.hpp"

namespace gputally {

/// The series that an agent gets, as `--metrics` chooses them.
///
/// A pattern is `kind.field`, in which `*` stands for any text. A field that has words can be named
/// whole, as `owner_gpu.activity`, or by one series, as `owner_gpu.activity_idle`.
class MetricSelection {
 public:
  /// Chooses every series.
  MetricSelection() = default;

  /// Chooses what a plain pattern matches, or everything if none is plain, less what a pattern with
  /// a leading `!` matches. The order of the patterns does not matter.
  explicit MetricSelection(std::span<const std::string> patterns);

  /// Whether no series at all is chosen.
  [[nodiscard]] bool empty() const { return empty_; }

  /// Calls `emit(name, value)` for each chosen series of a field on a row of that kind.
  template <typename Emit>
  void for_each_chosen(Kind kind, const Field& field, Emit emit) const {
    SeriesSet dropped = dropped_.empty() ? 0 : dropped_[place_of(kind, field.metric)];
    for_each_series(field, [&](std::string_view name, const Value& value) {
      if ((dropped & 1U) == 0) emit(name, value);
      dropped >>= 1U;
    });
  }

 private:
  /// One bit for each series of a field, in the order of `for_each_series`.
  using SeriesSet = std::uint64_t;

  static std::size_t place_of(Kind kind, Metric metric) {
    return static_cast<std::size_t>(kind) * catalogue::kMetrics.size() +
           static_cast<std::size_t>(metric);
  }

  std::vector<SeriesSet> dropped_;
  bool empty_ = false;
};

}  // namespace gputally
