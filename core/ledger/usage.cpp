#include "core/ledger/usage.hpp"

#include <array>

#include "core/ledger/save_over.hpp"

namespace gputally {
namespace {

constexpr std::array<std::pair<Metric, double>, 3> kPercentiles{{
    {metric("runqueue_p50_seconds"), 0.50},
    {metric("runqueue_p95_seconds"), 0.95},
    {metric("runqueue_p99_seconds"), 0.99},
}};

}  // namespace

std::optional<double> wait_percentile(const Counts& waits, double share) {
  double rank = 0;
  for (const auto& bucket : waits) rank += static_cast<double>(bucket.count) * share;
  for (const auto& [bucket, count] : waits) {
    const auto size = static_cast<double>(count);
    if (count > 0 && rank <= size) {
      const double start = wait_bucket_start(bucket);
      return start + (wait_bucket_start(bucket + 1U) - start) * rank / size;
    }
    rank -= size;
  }
  return std::nullopt;
}

void Usage::post(const Posting& posting) {
  fields.post(posting.changes);
  syscalls.post(posting.syscalls);
  waits.add(posting.waits);
}

void Usage::end_sample(const Tick& tick, bool rated) {
  fields.end_sample(rated ? tick.elapsed : Nanos{});
  syscalls.end_sample(rated ? tick.syscall_span : std::nullopt);
  for (auto& [gpu, holding] : gpus) holding.end_sample(tick);
}

void Usage::close_accounts(const Tick& tick) {
  for (auto& [gpu, holding] : gpus) holding.account.end_sample(tick.elapsed);
}

void Usage::save(SavedHoldings& saved) const {
  save_over(saved, gpus, [](const Holding& holding) { return holding.save(); });
}

void Usage::restore(const SavedHoldings& saved) {
  for (const auto& [gpu, holding] : saved) gpus[gpu].restore(holding);
}

void Usage::write(Row& row) const {
  fields.write(row);
  for (const auto& [id, share] : kPercentiles) {
    if (const auto wait = wait_percentile(waits, share)) {
      row.set_raw(id, static_cast<std::int64_t>(*wait));
    }
  }
}

void Usage::fold_into(Usage& other, bool shown) {
  fields.fold_into(other.fields, shown);
  syscalls.fold_into(other.syscalls, shown);
  other.waits.add(waits);
  for (auto& [gpu, holding] : gpus) holding.fold_into(other.gpus[gpu], shown);
}

bool Usage::has_news() const {
  return fields.grew() || syscalls.grew() ||
         std::ranges::any_of(gpus, [](const auto& entry) { return entry.second.present_lately(); });
}

void Usage::end_report() {
  fields.end_report();
  syscalls.end_report();
  waits.clear();
  for (auto& [gpu, holding] : gpus) holding.end_report();
}

}  // namespace gputally
