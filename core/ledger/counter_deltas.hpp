#pragma once

#include <bitset>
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
using MetricSet = std::bitset<catalogue::kMetrics.size()>;

/// Remembers one contributor's totals, to tell how far they grow.
class CounterDeltas {
 public:
  /// Call once for each snapshot. `born`: the contributor's totals were 0 at the last one.
  void read(const Readings& readings, bool born, Changes& changes);
  /// Stands in for `read` if the totals are those of the last snapshot, as a sleeping process's
  /// are, and says whether they are. It then puts only the levels in `changes`.
  bool read_if_still(const Readings& readings, Changes& changes, MetricSet& totals);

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
