#pragma once

#include <vector>

#include "core/model/catalogue.hpp"
#include "core/model/readings.hpp"

namespace gputally {

/// One contributor's reading of one metric, compared with its last.
struct Change {
  Metric metric;
  std::int64_t level = 0;
  std::int64_t growth = 0;
  bool timed = false;  ///< `growth` is all that happened since the last snapshot, and no more.
};

using Changes = std::vector<Change>;

/// Remembers one contributor's totals, to tell how far they grow.
class CounterDeltas {
 public:
  /// Call once for each snapshot. `born`: the contributor's totals were 0 at the last one.
  void read(const Readings& readings, bool born, Changes& changes);

 private:
  struct Total {
    Metric metric;
    std::uint32_t round;
    std::int64_t value;
  };
  std::vector<Total> totals_;
  std::uint32_t round_ = 0;
};

}  // namespace gputally
