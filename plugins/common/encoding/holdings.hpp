#pragma once

#include <algorithm>
#include <functional>
#include <map>
#include <tuple>
#include <vector>

#include "core/model/report.hpp"

namespace gputally {

using Rows = std::vector<const Row*>;

inline Rows of_kind(const Report& report, Kind kind) {
  Rows rows;
  for (const Row& row : report.rows) {
    if (row.kind() == kind) rows.push_back(&row);
  }
  return rows;
}

inline Status status_of(const Row& source) {
  return static_cast<Status>(source.number(metric("status")).value_or(0));
}

/// Each owner's `limited_by`.
inline std::map<std::string_view, std::string_view> causes_by_owner(const Report& report) {
  std::map<std::string_view, std::string_view> causes;
  for (const Row* row : of_kind(report, Kind::Owner))
    causes[row->text("owner")] = row->text("limited_by");
  return causes;
}

/// The `owner_gpu` or `process_gpu` rows of those who hold or are allocated a GPU now: the longest
/// idle first, and among equals the one that holds the most.
inline Rows holdings(const Report& report, Kind kind) {
  Rows rows = of_kind(report, kind);
  std::erase_if(rows, [](const Row* row) { return !row->number(metric("activity")); });
  std::ranges::stable_sort(rows, std::greater(), [](const Row* row) {
    return std::tuple(row->number(metric("idle_seconds")),
                      row->number(metric("memory_dedicated_bytes")));
  });
  return rows;
}

}  // namespace gputally
