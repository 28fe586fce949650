#pragma once

#include <set>
#include <vector>

#include "bpf/programs.hpp"
#include "bpf/traced_task.hpp"

namespace gputally::bpf {

/// Covers the parent of each holder that listens, because it may be the front door of a server in
/// two hops. `find_kin` then decides whether it is of the same owner. In a container, job or
/// service the parent is covered already.
class FrontMarks {
 public:
  explicit FrontMarks(Programs& programs) : programs_(programs) {}

  void mark(const std::vector<TracedTask*>& live);

 private:
  Programs& programs_;
  std::set<std::uint32_t> marked_;  ///< By the host's PID.
};

}  // namespace gputally::bpf
