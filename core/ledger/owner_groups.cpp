#include "core/ledger/owner_groups.hpp"

#include <algorithm>
#include <utility>

namespace gputally {
namespace {

constexpr std::size_t kMostAbsentGroups = 16;

}  // namespace

std::pair<OwnerGroups::Group&, bool> OwnerGroups::find(const SharedText& id) {
  if (posted_ == order_.size()) order_.emplace_back();
  auto& [last_id, group] = order_[posted_++];
  if (group != nullptr && &last_id.text() == &id.text()) return {*group, false};
  const auto [place, is_new] = groups_.try_emplace(id.text());
  last_id = id;
  group = &place->second;
  return {*group, is_new};
}

void OwnerGroups::post(const GroupSample& group, bool has_own_cgroup, Changes& changes) {
  const auto [known, is_new] = find(group.id);
  if (std::exchange(known.seen, true)) return;
  known.deltas.read(group.readings, false, changes);
  const auto kills = std::ranges::find(changes, metric("oom_kills_total"), &Change::metric);
  if (kills == changes.end()) return;
  has_kills_count_ = true;
  known.has_kills = kills->level > 0;
  // A restarted container has a new cgroup, and all that happened there is within the row's life.
  if (is_new && has_own_cgroup && had_kills_count_) {
    kills->growth = kills->level;
    kills->timed = true;
  }
}

void OwnerGroups::end_sample() {
  had_kills_count_ = has_kills_count_;
  order_.resize(std::exchange(posted_, 0));
  // A cgroup may be empty for a while, and its kills must not count again when it comes back.
  std::size_t absent = 0;
  std::erase_if(groups_, [&](const auto& entry) {
    return !entry.second.seen && (!entry.second.has_kills || ++absent > kMostAbsentGroups);
  });
  for (auto& [id, group] : groups_) group.seen = false;
}

}  // namespace gputally
