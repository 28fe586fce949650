#include "core/ledger/syscall_fields.hpp"

#include <algorithm>
#include <utility>

namespace gputally {
namespace {

constexpr std::uint16_t kOtherSyscall = 0;
constexpr double kScoreMemory = 0.5;
/// A named syscall gives way to one that has been this much busier for this many reports.
constexpr double kTakeoverFactor = 2;
constexpr int kTakeoverReports = 3;

}  // namespace

SyscallFields::Entry& SyscallFields::entry(std::uint16_t id) {
  const auto place = std::ranges::lower_bound(entries_, id, {}, &Entry::id);
  return place != entries_.end() && place->id == id ? *place : *entries_.insert(place, Entry{id});
}

void SyscallFields::post(const Counts& growth) {
  for (const auto& [id, count] : growth) entry(id).step += count;
}

void SyscallFields::end_sample(std::optional<Nanos> span) {
  span_ += span.value_or(Nanos{});
  for (Entry& calls : entries_) {
    calls.total += calls.step;
    calls.fresh += calls.step;
    if (span) calls.early += calls.step;
    if (span > Nanos{}) calls.rated += std::exchange(calls.early, 0);
    calls.step = 0;
  }
}

std::optional<double> SyscallFields::rate(const Entry& calls) const {
  if (has_folded_rates_) return calls.folded_rate;
  if (span_ == Nanos{}) return std::nullopt;
  return static_cast<double>(calls.rated) / to_seconds(span_);
}

std::optional<double> SyscallFields::rate(std::uint16_t id) const {
  const auto found = std::ranges::find(entries_, id, &Entry::id);
  return found != entries_.end() ? rate(*found) : std::nullopt;
}

bool SyscallFields::grew() const {
  return std::ranges::any_of(entries_, [](const Entry& calls) { return calls.fresh > 0; });
}

void SyscallFields::choose_named(std::size_t limit) {
  std::vector<Entry*> named;
  std::vector<Entry*> waiting;
  for (Entry& calls : entries_) {
    calls.score = calls.score * kScoreMemory + static_cast<double>(calls.fresh);
    if (calls.id != kOtherSyscall) (calls.named ? named : waiting).push_back(&calls);
  }
  std::ranges::stable_sort(waiting, {}, &Entry::score);
  while (!waiting.empty() && named.size() < limit) {
    named.push_back(waiting.back());
    named.back()->named = true;
    waiting.pop_back();
  }
  if (waiting.empty()) return;
  Entry& weakest = **std::ranges::min_element(named, {}, &Entry::score);
  Entry& rival = *waiting.back();
  const bool outscored = rival.fresh > 0 && rival.score > weakest.score * kTakeoverFactor;
  reports_outscored_ = outscored ? reports_outscored_ + 1 : 0;
  if (reports_outscored_ < kTakeoverReports) return;
  weakest.named = false;
  weakest.total = weakest.fresh;
  rival.named = true;
}

void SyscallFields::write(const Row& model, const std::vector<std::string>& names,
                          std::size_t limit, std::vector<Row>& rows) {
  if (limit != 0) choose_named(limit);
  const auto add_row = [&](std::string_view name, const Entry& calls) {
    Row& row = rows.emplace_back(model).label("name", name);
    if (const auto per_second = rate(calls)) row.set_real(metric("rate_per_sec"), *per_second);
    row.set_raw(metric("calls_total"), calls.total);
  };
  Entry rest{kOtherSyscall};
  for (Entry& calls : entries_) {
    if (calls.id != kOtherSyscall && calls.id < names.size() && (limit == 0 || calls.named)) {
      add_row(names[calls.id], calls);
      continue;
    }
    rest.total += std::exchange(calls.total, 0);
    rest.rated += calls.rated;
    rest.folded_rate += calls.folded_rate;
  }
  if (rest.total == 0) return;
  entry(kOtherSyscall).total = rest.total;
  add_row(kOther, rest);
}

void SyscallFields::fold_into(SyscallFields& other, bool shown) {
  for (Entry& calls : entries_) {
    Entry& theirs = other.entry(calls.id);
    theirs.total += shown ? calls.fresh : calls.total;
    theirs.fresh += calls.fresh;
    calls.total = 0;
    if (const auto per_second = rate(calls)) {
      theirs.folded_rate += *per_second;
      other.has_folded_rates_ = true;
    }
  }
}

void SyscallFields::end_report() {
  span_ = {};
  has_folded_rates_ = false;
  for (Entry& calls : entries_) {
    calls.fresh = calls.rated = 0;
    calls.folded_rate = 0;
  }
}

}  // namespace gputally
