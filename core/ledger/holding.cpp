#include "core/ledger/holding.hpp"

#include <algorithm>
#include <utility>

namespace gputally {

void Holding::post(const ClientUse& use) {
  auto part = std::ranges::find(parts_, use.evidence, &Part::evidence);
  if (part == parts_.end()) part = parts_.insert(part, {.evidence = use.evidence});
  ClientsSeen& seen = part->seen;
  ++seen.count;
  seen.worked = seen.worked || use.sample->working;
  seen.named = seen.named || use.sample->named;
  seen.measured = seen.measured && use.sample->measured;
  seen.complete = seen.complete && use.complete;
  part->since = std::max(part->since, use.since);
  has_sign_of_use_ = has_sign_of_use_ || use.has_sign_of_use || use.evidence->drew_power_in_gap;
  fields_.post(use.changes);
  engines_.post(use);
}

Holding::Finding Holding::judge(const Tick& tick) {
  Finding finding{.window = {Nanos::min(), tick.now}};
  const double share = engines_.busiest_now();
  for (Part& part : parts_) {
    const Evidence& evidence = *part.evidence;
    part.seen.one_left = caller_left_;
    part.seen.worked =
        part.seen.worked || (evidence.sampled() ? may_be_work(share, tick.active_percent)
                                                : share > 0 && share * 100 >= tick.active_percent);
    const Verdict verdict = judge_clients(evidence, part.seen);
    finding.verdict = std::max(finding.verdict, verdict);

    const bool quiet = evidence.work == DeviceWork::Quiet;
    const Window window = evidence.sampled() || quiet
                              ? Window{evidence.own->from, evidence.own->until}
                              : Window{part.since, tick.now};
    finding.window = {std::max(finding.window.from, window.from),
                      std::min(finding.window.until, window.until)};

    const bool alone = are_only_holders(evidence, part.seen);
    const bool told = verdict != Verdict::NoEvidence && verdict != Verdict::MayHaveWorked;
    finding.has_share = finding.has_share && told && (part.seen.measured || quiet || alone);
    if (!alone) continue;
    finding.own_share = std::max(finding.own_share, busiest_share(evidence.own->shares));
    finding.sm_active = std::max(finding.sm_active, evidence.own->sm_active);
  }
  return finding;
}

void Holding::end_sample(const Tick& tick) {
  const bool was_held = std::exchange(held_, !parts_.empty());
  held_since_report_ = held_since_report_ || held_;
  unheld_for_ = held_ ? Nanos{} : unheld_for_ + tick.elapsed;
  // Time counts only between two snapshots that both saw the GPU held.
  if (!was_held) clock_.start(tick.now);
  if (std::exchange(has_sign_of_use_, false)) clock_.note_sign_of_use();

  Finding finding = held_ ? judge(tick) : Finding{Verdict::NoEvidence, {}, false};
  if (!was_held && finding.verdict < Verdict::NoEvidence)
    finding = {Verdict::NoEvidence, {}, false};
  parts_.clear();
  caller_left_ = false;
  const IdleClock::Step step = clock_.advance(finding.verdict, finding.window, tick.now);
  latest_ = step.activity;
  idle_for_ = clock_.idle_for();
  active_since_report_ = active_since_report_ || latest_ == Activity::Active;
  ever_measured_ = ever_measured_ || latest_ != Activity::Unknown;

  engines_.end_sample(step.covered, finding.has_share, held_ && was_held);
  if (finding.has_share) own_percent_.add(finding.own_share * 100, step.covered);
  sm_active_percent_.add(finding.sm_active ? std::optional(*finding.sm_active * 100) : std::nullopt,
                         step.covered);

  const auto spend = [&](Metric id, Nanos time) {
    fields_.post({.metric = id, .growth = time.count(), .timed = true});
  };
  if (held_) spend(metric("held_seconds_total"), was_held ? tick.elapsed : Nanos{});
  if (held_ && ever_measured_) {
    spend(metric("busy_seconds_total"), latest_ == Activity::Active ? step.covered : Nanos{});
    spend(metric("idle_seconds_total"), latest_ == Activity::Idle ? step.covered : Nanos{});
  }
  fields_.end_sample(tick.elapsed);
}

Activity Holding::activity() const {
  return active_since_report_ ? Activity::Active : latest_;
}

std::optional<double> Holding::percent() const {
  if (!held_ || activity() == Activity::Unknown) return std::nullopt;
  const auto named = engines_.percent();
  return named ? std::max(named, own_percent_.get()) : std::nullopt;
}

void Holding::write(Row& row) const {
  if (held_) {
    row.set_state(metric("activity"), activity());
    if (const auto busiest = percent()) {
      row.set_real(metric("utilization_percent"), *busiest);
      engines_.label_busiest(row);
    }
    if (const auto active = sm_active_percent_.get()) {
      row.set_real(metric("sm_active_percent"), *active);
    }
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
  const bool is_first = !std::exchange(other.held_, true);
  if (is_first) {
    other.latest_ = Activity::Idle;
    other.idle_for_ = idle_for_;
  }
  other.active_since_report_ = other.active_since_report_ || active_since_report_;
  other.idle_for_ = std::min(other.idle_for_, idle_for_);
  if (other.latest_ != Activity::Active && latest_ != Activity::Idle) other.latest_ = latest_;
  other.own_percent_.stack(own_percent_);
  engines_.fold_into(other.engines_, is_first, percent().has_value());
}

void Holding::end_report() {
  fields_.end_report();
  engines_.end_report();
  if (is_fold_) held_ = false;
  held_since_report_ = active_since_report_ = false;
  own_percent_ = sm_active_percent_ = {};
}

}  // namespace gputally
