#pragma once

#include <cstdint>
#include <optional>

#include "core/model/snapshot.hpp"

namespace gputally {

/// Makes a clean total of one instance's Running Time, which drivers let start below 0, arrive in
/// bursts, and jump by hours either way.
class RunningTime {
 public:
  /// Call once for each frame. `ticks` is the sum of `parts` instances of one name, if it is known.
  void read(std::optional<std::int64_t> ticks, int parts, Nanos now);

  [[nodiscard]] Nanos total() const { return total_; }
  /// Whether the total's growth in the last call is the use since the call before.
  [[nodiscard]] bool is_timely() const { return timely_; }

 private:
  std::optional<std::int64_t> last_;
  int parts_ = 0;
  bool missed_ = false;
  bool timely_ = false;
  Nanos moved_at_{};
  Nanos total_{};
};

}  // namespace gputally
