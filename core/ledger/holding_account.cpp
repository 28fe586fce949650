#include "core/ledger/holding_account.hpp"

#include <algorithm>

namespace gputally {
namespace {

constexpr Metric kPeak = metric("memory_peak_bytes");

}  // namespace

void HoldingAccount::add(Metric id, std::int64_t growth) {
  totals_.add(id, growth);
  fields.post({.metric = id, .growth = growth, .timed = true});
}

Stake& HoldingAccount::stake(const std::string& partition) {
  const auto found = std::ranges::find(stakes, partition, &Stake::partition);
  return found != stakes.end() ? *found : stakes.emplace_back(Stake{partition});
}

void HoldingAccount::end_sample(Nanos elapsed) {
  std::optional<std::int64_t> memory;
  for (const Stake& one : stakes) {
    add(metric("used_seconds_total"), one.used);
    add(metric("wasted_seconds_total"), one.wasted);
    if (one.microjoules) add(metric("energy_joules_total"), *one.microjoules);
    if (one.memory) memory = memory.value_or(0) + *one.memory;
  }
  totals_.set(kPeak, std::max(totals_.get(kPeak), memory));
  // A total stays on the row, whatever could be measured this time.
  for (const auto& [id, total] : totals_) {
    if (!stakes.empty()) fields.post({.metric = id, .level = total, .timed = true});
  }
  stakes.clear();
  fields.end_sample(elapsed);
}

void HoldingAccount::restore(const Readings& totals) {
  for (const auto& [id, total] : totals) {
    totals_.set(id, total);
    fields.post({.metric = id, .level = total, .growth = total});
  }
  fields.end_sample({});
  fields.end_report();
}

}  // namespace gputally
