#include "core/ledger/counter_deltas.hpp"

#include <algorithm>

namespace gputally {

void CounterDeltas::read(const Readings& readings, bool born, Changes& changes) {
  changes.resize(readings.size());
  ++round_;
  // The totals mostly come in the order of the last time.
  std::size_t expected = 0;
  for (auto next = changes.begin(); const auto& [id, level] : readings) {
    Change& change = *next++ = {id, level};
    if (!info(id).cumulative() || level < 0) continue;
    const bool is_expected = expected < totals_.size() && totals_[expected].metric == id;
    const auto last = is_expected ? totals_.begin() + static_cast<std::ptrdiff_t>(expected++)
                                  : std::ranges::find(totals_, id, &Total::metric);
    if (last == totals_.end()) {
      change.timed = born || info(id).type == Type::Tally;
      change.growth = change.timed ? level : 0;
      totals_.reserve(totals_.size() + 1);  // It soon stops growing, and each process has one.
      totals_.push_back({id, round_, level});
      continue;
    }
    // A total that fell was reset. One that was missed grew over an unknown time.
    change.growth = std::max<std::int64_t>(level - last->value, 0);
    change.timed = level >= last->value && last->round + 1 == round_;
    *last = {id, round_, level};
  }
}

bool CounterDeltas::read_if_still(const Readings& readings, Changes& changes, MetricSet& totals) {
  changes.clear();
  MetricSet still;
  auto last = totals_.begin();
  for (const auto& [id, level] : readings) {
    if (!info(id).cumulative()) {
      changes.emplace_back() = {id, level};
      continue;
    }
    if (last == totals_.end() || last->metric != id || last->value != level ||
        last->round != round_) {
      return false;
    }
    still[static_cast<std::size_t>(id)] = true;
    ++last;
  }
  if (last != totals_.end()) return false;
  totals = still;
  return true;
}

}  // namespace gputally
