#include "core/ledger/row_fields.hpp"

#include <algorithm>
#include <limits>

namespace gputally {
namespace {

struct Derivation {
  Metric total;
  Metric derived;
  Metric per;
};

/// The catalogue's `of` and `per` columns, resolved once.
const std::vector<Derivation>& derivations() {
  static const auto kAll = [] {
    std::vector<Derivation> all;
    for (const MetricInfo& row : catalogue::kMetrics) {
      if (row.of.empty()) continue;
      all.push_back({find_metric(row.of), find_metric(row.name),
                     find_metric(row.per.empty() ? row.of : row.per)});
    }
    return all;
  }();
  return kAll;
}

/// Sums stop at the largest value, so that no input, however absurd, makes a total fall.
std::int64_t sum(std::int64_t left, std::int64_t right) {
  constexpr std::int64_t kMost = std::numeric_limits<std::int64_t>::max();
  return right > 0 && left > kMost - right ? kMost : left + right;
}

inline std::int64_t combine(Metric id, std::int64_t left, std::int64_t right) {
  switch (info(id).rollup) {
    case Rollup::Max:
      return std::max(left, right);
    case Rollup::Min:
      return std::min(left, right);
    case Rollup::Sum:
      break;
  }
  return sum(left, right);
}

}  // namespace

RowFields::Entry& RowFields::entry(Metric metric) {
  std::uint8_t& place = places_[static_cast<std::size_t>(metric)];
  if (place == 0) {
    // It soon stops growing, and there are thousands of them.
    entries_.reserve(entries_.size() + 1);
    entries_.push_back({metric});
    place = static_cast<std::uint8_t>(entries_.size());
  }
  return entries_[place - 1U];
}

const RowFields::Entry* RowFields::find_known(Metric metric) const {
  const std::uint8_t place = places_[static_cast<std::size_t>(metric)];
  return place != 0 && entries_[place - 1U].known ? &entries_[place - 1U] : nullptr;
}

void RowFields::post(std::span<const Change> changes) {
  for (const Change& change : changes) {
    const std::uint8_t place = places_[static_cast<std::size_t>(change.metric)];
    Entry& mine = place != 0 ? entries_[place - 1U] : entry(change.metric);
    const bool cumulative = info(change.metric).cumulative();
    if (cumulative && place == 0 && start_ == Start::AtReading) {
      mine.value = change.level - change.growth;
    }
    const std::int64_t step = cumulative ? change.growth : change.level;
    mine.step = mine.posted ? combine(change.metric, mine.step, step) : step;
    mine.posted = true;
    mine.timed = mine.timed || change.timed;
  }
}

void RowFields::end_sample(Nanos elapsed) {
  span_ += elapsed;
  for (Entry& mine : entries_) {
    if (!info(mine.metric).cumulative()) {
      mine.known = mine.posted;
      mine.value = mine.step;
    } else if (mine.posted) {
      mine.known = true;
      mine.value = sum(mine.value, mine.step);
      mine.fresh = sum(mine.fresh, mine.step);
      if (!mine.timed) {
        mine.blind += elapsed;
      } else if (elapsed > Nanos{}) {
        mine.rated = sum(mine.rated, mine.step);
      }
    }
    mine.posted = mine.timed = false;
  }
}

std::optional<double> RowFields::rate(const Entry& total) const {
  if (total.folded_rate || span_ <= total.blind) return total.folded_rate;
  return static_cast<double>(total.rated) / to_seconds(span_ - total.blind);
}

void RowFields::write_derived(Row& row, const Entry& total) const {
  for (const Derivation& rule : derivations()) {
    if (rule.total != total.metric || find_known(rule.derived) != nullptr) continue;
    const Type type = info(rule.derived).type;
    if (type == Type::Delta) {
      row.set_raw(rule.derived, total.fresh);
    } else if (type == Type::Ratio) {
      const Entry* per = find_known(rule.per);
      if (per == nullptr || per->fresh == 0) continue;
      row.set_real(
          rule.derived,
          std::min(static_cast<double>(total.fresh) / static_cast<double>(per->fresh), 1.0));
    } else if (const auto steps = rate(total)) {
      row.set_real(rule.derived, *steps / static_cast<double>(info(total.metric).steps));
    }
  }
}

void RowFields::write(Row& row) const {
  row.reserve(entries_.size() * 2);  // Most are totals, which have a rate too.
  for (const Entry& mine : entries_) {
    if (!mine.known) continue;
    row.set_raw(mine.metric, mine.value);
    if (info(mine.metric).cumulative()) write_derived(row, mine);
  }
}

void RowFields::fold_into(RowFields& other, bool shown) {
  for (Entry& mine : entries_) {
    const bool cumulative = info(mine.metric).cumulative();
    if (mine.known) {
      Entry& theirs = other.entry(mine.metric);
      if (cumulative) {
        theirs.value = sum(theirs.value, shown ? mine.fresh : mine.value);
        theirs.fresh = sum(theirs.fresh, mine.fresh);
        if (const auto steps = rate(mine)) {
          theirs.folded_rate = theirs.folded_rate.value_or(0) + *steps;
        }
      } else {
        theirs.value = theirs.known ? combine(mine.metric, theirs.value, mine.value) : mine.value;
      }
      theirs.known = true;
    }
    if (cumulative) mine.value = 0;
  }
}

void RowFields::end_report() {
  span_ = {};
  for (Entry& mine : entries_) mine = {.metric = mine.metric, .value = mine.value};
}

bool RowFields::grew() const {
  return std::ranges::any_of(entries_, [](const Entry& mine) { return mine.fresh > 0; });
}

}  // namespace gputally
