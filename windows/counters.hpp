#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "core/model/catalogue.hpp"

namespace gputally {

struct CounterInfo {
  enum class Of : std::uint8_t { GpuEngine, Process, Adapter };

  std::string_view path;  ///< In English, whatever the system's language.
  Of of;
  Metric metric;
};

inline constexpr auto kCounters = [] {
  using enum CounterInfo::Of;
  constexpr Metric kDedicated = metric("memory_dedicated_bytes");
  constexpr Metric kShared = metric("memory_shared_bytes");
  constexpr Metric kCommitted = metric("memory_committed_bytes");
  constexpr Metric kLocal = metric("memory_local_bytes");
  constexpr Metric kNonLocal = metric("memory_non_local_bytes");
  return std::to_array<CounterInfo>({
      {R"(\GPU Engine(*)\Running Time)", GpuEngine, metric("engine_time_seconds")},
      {R"(\GPU Adapter Memory(*)\Dedicated Usage)", Adapter, kDedicated},
      {R"(\GPU Adapter Memory(*)\Shared Usage)", Adapter, kShared},
      {R"(\GPU Adapter Memory(*)\Total Committed)", Adapter, kCommitted},
      {R"(\GPU Local Adapter Memory(*)\Local Usage)", Adapter, kLocal},
      {R"(\GPU Non Local Adapter Memory(*)\Non Local Usage)", Adapter, kNonLocal},
      {R"(\GPU Process Memory(*)\Dedicated Usage)", Process, kDedicated},
      {R"(\GPU Process Memory(*)\Shared Usage)", Process, kShared},
      {R"(\GPU Process Memory(*)\Total Committed)", Process, kCommitted},
      {R"(\GPU Process Memory(*)\Local Usage)", Process, kLocal},
      {R"(\GPU Process Memory(*)\Non Local Usage)", Process, kNonLocal},
  });
}();

struct RawItem {
  std::string instance;
  std::optional<std::int64_t> value;  ///< Absent where the item's own status is bad.
};

/// One collection: the items of each of kCounters. A counter that could not be read has none.
struct Frame {
  std::array<std::vector<RawItem>, kCounters.size()> items;
  /// The engines' counter gave no answer, as against an answer with no instances.
  bool missed = false;
};

}  // namespace gputally
