#pragma once

#include <unordered_set>
#include <vector>

#include "core/model/snapshot.hpp"

namespace gputally {

/// An owner that has rows in one report.
struct LabelRequest {
  const Owner* owner;
  bool is_live = false;
  std::uint64_t arrival = 0;
  std::string* label;  ///< Its label in the last report, if any. It is replaced by the new one.
};

/// Gives each owner an `owner` label of its own. Of two with one name, the one whose name root
/// chose keeps it, and else the one that had it. The other is renamed for the rest of its life.
/// No owner gets a label that is `taken`.
void assign_labels(std::vector<LabelRequest> requests, std::unordered_set<std::string_view> taken);

}  // namespace gputally
