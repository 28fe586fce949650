#include "core/ledger/holding.hpp"

#include <algorithm>
#include <utility>

namespace gputally {

void Holding::post(const ClientUse& use) {
  sample_.held = true;
  sample_.complete = sample_.complete && use.complete;
  sample_.measured = sample_.measured && use.sample->measured;
  for (const auto& [id, bytes] : use.sample->memory) fields_.post_level(id, bytes);
  for (const GpuEngineUse& engine_use : use.engines) {
    const auto [place, is_new] =
        engines_.try_emplace({engine_use.sample->phys, engine_use.sample->name});
    GpuEngine& engine = place->second;
    // It stood at 0 while its siblings were measured.
    if (is_new) engine.part = Mean::zero_for(measured_for_);
    engine.complete = engine.complete && engine_use.complete;
    engine.type = engine_use.sample->type;
    engine.share += engine_use.share;
    const Nanos growth = engine_use.busy + (is_new_ ? engine_use.earlier : Nanos{});
    engine.total += std::min(growth, Nanos::max() - engine.total);
  }
}

void Holding::end_sample(Nanos elapsed, double active_percent) {
  const Sample sample = std::exchange(sample_, {});
  // Time counts only between two snapshots that both saw the GPU held.
  const Nanos held_time = held_ && sample.held ? elapsed : Nanos{};
  held_ = sample.held;
  held_since_report_ = held_since_report_ || held_;
  unheld_for_ = held_ ? Nanos{} : unheld_for_ + elapsed;
  is_new_ = false;

  double busiest = 0;
  for (const auto& [name, engine] : engines_) busiest = std::max(busiest, engine.share * 100);
  latest_ = Activity::Unknown;
  if (busiest >= active_percent && busiest > 0) {
    latest_ = Activity::Active;
  } else if (sample.complete && held_time > Nanos{}) {
    latest_ = Activity::Idle;
  }
  active_since_report_ = active_since_report_ || latest_ == Activity::Active;
  ever_measured_ = ever_measured_ || latest_ != Activity::Unknown;
  idle_for_ = latest_ == Activity::Idle ? idle_for_ + held_time : Nanos{};

  const bool has_share = latest_ != Activity::Unknown && sample.measured;
  latest_percent_ = has_share ? std::optional(std::min(busiest, 100.0)) : std::nullopt;
  if (has_share) measured_for_ += elapsed;
  for (auto& [id, engine] : engines_) {
    const double percent = std::exchange(engine.share, 0) * 100;
    const bool known = std::exchange(engine.complete, true) && sample.measured && sample.all_listed;
    engine.own.add(known && held_time > Nanos{} ? std::optional(percent) : std::nullopt, elapsed);
    if (has_share) engine.part.add(percent, elapsed);
  }

  const auto spend = [&](Metric id, bool spent) {
    fields_.post({.metric = id, .growth = spent ? held_time.count() : 0, .timed = true});
  };
  if (held_) spend(metric("held_seconds_total"), true);
  if (held_ && ever_measured_) {
    spend(metric("busy_seconds_total"), latest_ == Activity::Active);
    spend(metric("idle_seconds_total"), latest_ == Activity::Idle);
  }
  fields_.end_sample(elapsed);
}

Activity Holding::activity() const {
  return active_since_report_ ? Activity::Active : latest_;
}

const Holding::GpuEngine* Holding::busiest() const {
  const auto found = std::ranges::max_element(
      engines_, {}, [](const auto& entry) { return entry.second.part.get(); });
  return found != engines_.end() ? &found->second : nullptr;
}

std::optional<double> Holding::percent() const {
  if (!held_ || measured_for_ == Nanos{} || activity() == Activity::Unknown) return std::nullopt;
  return engines_.empty() ? 0 : busiest()->part.get().value_or(0);
}

void Holding::label_busiest(Row& row) const {
  if (percent() > 0) row.label("busiest_engine", busiest()->type);
}

void Holding::write(Row& row) const {
  if (held_) {
    row.set_state(metric("activity"), activity());
    if (const auto busiest = percent()) row.set_real(metric("utilization_percent"), *busiest);
    label_busiest(row);
    if (latest_ != Activity::Unknown) row.set_raw(metric("idle_seconds"), idle_for_.count());
  }
  fields_.write(row);
}

void Holding::fold_into(Holding& other, bool shown) {
  fields_.fold_into(other.fields_, shown);
  other.is_fold_ = true;
  other.held_since_report_ = other.held_since_report_ || held_lately();
  if (!held_) return;
  // The sum is idle only if all of its parts are, and only for as long as all have been.
  if (!std::exchange(other.held_, true)) {
    other.latest_ = Activity::Idle;
    other.idle_for_ = idle_for_;
    other.measured_for_ = measured_for_;
  }
  other.active_since_report_ = other.active_since_report_ || active_since_report_;
  other.idle_for_ = std::min(other.idle_for_, idle_for_);
  if (other.latest_ != Activity::Active && latest_ != Activity::Idle) other.latest_ = latest_;
  if (!percent()) other.measured_for_ = {};
  for (const auto& [id, engine] : engines_) other.engines_[id].part.stack(engine.part);
}

void Holding::end_report() {
  fields_.end_report();
  if (is_fold_) held_ = false;
  held_since_report_ = active_since_report_ = false;
  measured_for_ = {};
  for (auto& [id, engine] : engines_) engine.own = engine.part = {};
}

Row engine_row(Row model, const GpuEngineId& id, const Holding::GpuEngine& engine) {
  model.label("phys", id.first).label("engine", id.second).label("engtype", engine.type);
  model.set_raw(metric("engine_time_seconds"), engine.total.count());
  if (const auto percent = engine.own.get())
    model.set_real(metric("utilization_percent"), *percent);
  return model;
}

}  // namespace gputally
