#include "core/ledger/engine_sums.hpp"

#include <algorithm>
#include <utility>

#include "core/support/text.hpp"

namespace gputally {
namespace {

/// Whether an engine of this type does the job that `stem`, "enc" or "dec", begins. Intel's video
/// engines and AMD's newer ones do both.
bool does(std::string_view stem, std::string_view type) {
  std::string letters = lower_case(type);
  std::erase_if(letters, [](char c) { return c < 'a' || c > 'z'; });
  std::string_view rest = letters;
  if (rest == "video" || rest == "vcs") return true;
  strip_prefix(rest, "video");
  return rest.starts_with(stem) || rest.starts_with("codec");
}

}  // namespace

void EngineSums::post(const ClientUse& use) {
  all_measured_ = all_measured_ && use.sample->measured;
  for (const GpuEngineUse& engine : use.engines) {
    const auto [place, is_new] = sums_.try_emplace({engine.sample->phys, engine.sample->name});
    Sum& sum = place->second;
    // A new engine stood at 0 while its siblings were measured.
    if (is_new) sum.at_least = Mean::zero_for(known_for_.value_or(Nanos{}));
    sum.complete = sum.complete && engine.complete;
    sum.type = engine.sample->type;
    sum.share += engine.share;
    const Nanos growth = engine.busy + (is_new_ ? engine.earlier : Nanos{});
    sum.total += std::min(growth, Nanos::max() - sum.total);
  }
}

double EngineSums::busiest_now() const {
  double busiest = 0;
  for (const auto& [id, sum] : sums_) busiest = std::max(busiest, sum.share);
  return busiest;
}

void EngineSums::end_sample(Nanos span, bool has_share, bool all_posted) {
  is_new_ = false;
  const bool exact = std::exchange(all_measured_, true) && all_posted;
  if (has_share) known_for_ = known_for_.value_or(Nanos{}) + span;
  for (auto& [id, sum] : sums_) {
    const double percent = std::exchange(sum.share, 0) * 100;
    const bool known = std::exchange(sum.complete, true) && exact;
    sum.exact.add(known ? std::optional(percent) : std::nullopt, span);
    if (has_share) sum.at_least.add(percent, span);
  }
}

void EngineSums::fold_into(EngineSums& other, bool is_first, bool has_share) const {
  if (is_first) other.known_for_ = known_for_;
  if (!has_share) other.known_for_.reset();
  for (const auto& [id, sum] : sums_) other.sums_[id].at_least.stack(sum.at_least);
}

void EngineSums::end_report() {
  known_for_.reset();
  for (auto& [id, sum] : sums_) sum.exact = sum.at_least = {};
}

const EngineSums::Sum* EngineSums::busiest() const {
  const auto found = std::ranges::max_element(
      sums_, {}, [](const auto& entry) { return entry.second.at_least.get(); });
  return found != sums_.end() ? &found->second : nullptr;
}

std::optional<double> EngineSums::percent() const {
  if (!known_for_) return std::nullopt;
  return sums_.empty() ? 0 : busiest()->at_least.get().value_or(0);
}

std::optional<double> EngineSums::video_percent(std::string_view stem) const {
  std::optional<double> busiest;
  for (const auto& [id, sum] : sums_) {
    if (does(stem, sum.type)) busiest = std::max(busiest, sum.exact.get());
  }
  return busiest;
}

void EngineSums::label_busiest(Row& row) const {
  if (percent() > 0) row.label("busiest_engine", busiest()->type);
}

void EngineSums::write(const Row& model, std::vector<Row>& rows) const {
  for (const auto& [id, sum] : sums_) {
    Row& row = rows.emplace_back(model);
    row.label("phys", id.first).label("engine", id.second).label("engtype", sum.type);
    row.set_raw(metric("engine_time_seconds"), sum.total.count());
    if (const auto percent = sum.exact.get()) row.set_real(metric("utilization_percent"), *percent);
  }
}

}  // namespace gputally
