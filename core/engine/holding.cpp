#include "core/engine/holding.hpp"

#include <algorithm>
#include <utility>

namespace gputally {

void Holding::post(const ClientUse& use) {
  sample_.held = true;
  sample_.complete = sample_.complete && use.complete;
  sample_.measured = sample_.measured && use.sample->measured;
  for (const auto& [id, bytes] : use.sample->memory) account_.post_level(id, bytes);
  for (const EngineUse& engine_use : use.engines) {
    Engine& engine = engines_[engine_use.sample->name];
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
  const double weight = has_share ? to_seconds(elapsed) : 0;
  measured_seconds_ += weight;
  for (auto& [name, engine] : engines_)
    engine.busy_seconds += std::exchange(engine.share, 0) * weight;

  const auto spend = [&](Metric id, bool spent) {
    account_.post({.metric = id, .growth = spent ? held_time.count() : 0, .timed = true});
  };
  if (held_) spend(metric("held_seconds_total"), true);
  if (held_ && ever_measured_) {
    spend(metric("busy_seconds_total"), latest_ == Activity::Active);
    spend(metric("idle_seconds_total"), latest_ == Activity::Idle);
  }
  account_.end_sample(elapsed);
}

Activity Holding::activity() const {
  return active_since_report_ ? Activity::Active : latest_;
}

bool Holding::has_percent() const {
  return held_ && measured_seconds_ > 0 && activity() != Activity::Unknown;
}

std::optional<double> Holding::percent(const Engine& engine) const {
  if (!has_percent()) return std::nullopt;
  return std::min(engine.busy_seconds / measured_seconds_ * 100, 100.0);
}

std::optional<double> Holding::percent() const {
  if (!has_percent()) return std::nullopt;
  double busiest = 0;
  for (const auto& [name, engine] : engines_) busiest = std::max(busiest, *percent(engine));
  return busiest;
}

void Holding::write(Row& row) const {
  if (held_) {
    row.set_state(metric("activity"), activity());
    if (const auto busiest = percent()) row.set_real(metric("utilization_percent"), *busiest);
    if (latest_ != Activity::Unknown) row.set_raw(metric("idle_seconds"), idle_for_.count());
  }
  account_.write(row);
}

void Holding::fold_into(Holding& other, bool shown) {
  account_.fold_into(other.account_, shown);
  other.is_fold_ = true;
  other.held_since_report_ = other.held_since_report_ || held_lately();
  if (!held_) return;
  // The sum is idle only if all of its parts are, and only for as long as all have been.
  if (!std::exchange(other.held_, true)) {
    other.latest_ = Activity::Idle;
    other.idle_for_ = idle_for_;
    other.measured_seconds_ = 1;
  }
  other.active_since_report_ = other.active_since_report_ || active_since_report_;
  other.idle_for_ = std::min(other.idle_for_, idle_for_);
  if (other.latest_ != Activity::Active && latest_ != Activity::Idle) other.latest_ = latest_;
  if (!has_percent()) other.measured_seconds_ = 0;
  for (const auto& [name, engine] : engines_) {
    other.engines_[name].busy_seconds += percent(engine).value_or(0) / 100;
  }
}

void Holding::end_report() {
  account_.end_report();
  if (is_fold_) held_ = false;
  held_since_report_ = active_since_report_ = false;
  measured_seconds_ = 0;
  for (auto& [name, engine] : engines_) engine.busy_seconds = 0;
}

}  // namespace gputally
