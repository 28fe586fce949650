#include "core/ledger/holding.hpp"

#include <algorithm>
#include <utility>

#include "core/support/text.hpp"

namespace gputally {
namespace {

/// A process that started this long before the last snapshot still opened its GPU soon after that.
constexpr std::chrono::seconds kTimeToOpen{1};
constexpr std::size_t kMostPidsNamed = 16;

std::optional<std::int64_t> memory_of(const ClientSample& client) {
  for (const Metric id : kGpuMemoryMetrics) {
    if (const auto bytes = client.readings.get(id)) return bytes;
  }
  return std::nullopt;
}

std::uint64_t hash_of(std::int64_t number) {
  return stable_hash(std::to_string(number));
}

}  // namespace

void Holding::post(const ClientUse& use, std::optional<Nanos> started_at) {
  std::vector<Part>& parts = next_.parts;
  auto part = std::ranges::find(parts, use.evidence, &Part::evidence);
  if (part == parts.end()) part = parts.insert(part, {use.evidence, use.sample->partition});
  ClientsSeen& seen = part->seen;
  ++seen.count;
  seen.worked = seen.worked || use.sample->working;
  seen.named = seen.named || use.sample->named;
  seen.measured = seen.measured && use.sample->measured;
  seen.complete = seen.complete && use.complete;
  part->since = std::max(part->since, use.since);
  if (const auto memory = memory_of(*use.sample)) {
    part->memory = part->memory.value_or(0) + *memory;
    next_.counters += hash_of(*memory);
  }
  for (const GpuEngineSample& engine : use.sample->engines) {
    if (engine.busy != 0) next_.counters += hash_of(engine.busy);
  }
  if (std::ranges::count(next_.pids, use.sample->pid) == 0 && next_.pids.size() < kMostPidsNamed) {
    next_.pids.push_back(use.sample->pid);
    next_.holders += hash_of(use.sample->pid);
  }
  if (started_at)
    next_.first_start = std::min(*started_at, next_.first_start.value_or(*started_at));
  next_.has_sign_of_use = next_.has_sign_of_use || use.has_sign_of_use;
  next_.drew_power = next_.drew_power || use.evidence->drew_power_in_gap;
  can_be_measured_ = can_be_measured_ || use.sample->measured || use.evidence->own;
  fields_.post(use.changes);
  engines_.post(use);
}

void Holding::note_exit(Nanos moment, Activity device) {
  next_.last_exit = std::max(next_.last_exit, std::optional(moment));
  next_.device_at_exit = device;
}

Holding::Finding Holding::judge(const Tick& tick) {
  Finding finding{.window = {Nanos::min(), tick.now}};
  const double share = engines_.busiest_now();
  for (Part& part : next_.parts) {
    const Evidence& evidence = *part.evidence;
    part.seen.one_left = next_.caller_left;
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
    if (told) part.share = std::max(share, alone ? busiest_share(evidence.own->shares) : 0);
    if (!alone) continue;
    finding.own_share = std::max(finding.own_share, busiest_share(evidence.own->shares));
    finding.sm_active = std::max(finding.sm_active, evidence.own->sm_active);
  }
  return finding;
}

Holding::Finding Holding::judge_unopened(const Tick& tick) const {
  Finding finding{Verdict::NoEvidence, {tick.now - tick.elapsed, tick.now}, false};
  if (next_.allotments.empty()) return finding;
  finding.verdict = std::ranges::max(next_.allotments, {}, &Allotment::verdict).verdict;
  return finding;
}

Window Holding::held_window(bool was_held, const Tick& tick) const {
  const Nanos last = tick.now - tick.elapsed;
  if (held_ && was_held) return {last - tick.gap, tick.now};
  // A process that is older may have opened the GPU at any moment since the last snapshot.
  if (held_ && next_.first_start >= last - kTimeToOpen) {
    return {std::clamp(*next_.first_start, last, tick.now), tick.now};
  }
  if (!held_ && was_held && next_.last_exit) return {last, std::min(*next_.last_exit, tick.now)};
  return {tick.now, tick.now};
}

void Holding::look_for_signs_of_use(Verdict verdict) {
  // After a restart every counter looks new, so the saved ones are compared instead.
  bool has_sign = next_.drew_power || (next_.has_sign_of_use && !saved_counters_) ||
                  std::ranges::any_of(next_.allotments, &Allotment::has_sign_of_use);
  if (saved_counters_ && verdict != Verdict::NoEvidence) {
    has_sign = has_sign || *saved_counters_ != next_.counters;
    saved_counters_.reset();
  }
  if (has_sign) clock_.note_sign_of_use();
}

void Holding::keep_account(Window held, const IdleClock::Step& step, const Tick& tick) {
  Nanos allocated{};
  Nanos unopened{};
  for (const Allotment& allotment : next_.allotments) {
    Stake& stake = account.stake(allotment.grant.partition);
    stake.allocated = allotment.span;
    stake.replicas += allotment.grant.replicas;
    allocated = std::max(allocated, allotment.span.length());
    const Window both{std::max(held.from, allotment.span.from),
                      std::min(held.until, allotment.span.until)};
    if (allotment.is_open == false) unopened = allotment.span.length() - both.length();
  }
  // A holder that has exited went on as it was last seen, if the device bears that out.
  const bool has_left = !held_ && held.length() > Nanos{};
  const bool went_on = next_.device_at_exit == Activity::Idle || latest_ == Activity::Active;
  Activity activity = step.activity;
  if (has_left) activity = went_on ? next_.device_at_exit : Activity::Unknown;
  for (const Part& part : has_left ? last_.parts : next_.parts) {
    Stake& stake = account.stake(part.partition);
    stake.held = held;
    stake.memory = part.memory;
    if (!has_left || activity == Activity::Active) stake.use = part.share;
  }
  if (account.stakes.empty()) return;
  present_since_report_ = true;

  const bool is_whole = held_ && held.length() >= tick.elapsed;
  const Nanos judged = is_whole ? step.covered : held.length();
  const Nanos present = std::max(held.length(), allocated);
  const Nanos unseen = activity == Activity::Unknown ? present : std::min(tick.gap, present);
  account.add(metric("held_seconds_total"), held.length());
  account.add(metric("unknown_seconds_total"), unseen);
  if (can_be_measured_ || !next_.allotments.empty()) {
    account.add(metric("busy_seconds_total"), activity == Activity::Active ? judged : Nanos{});
    account.add(metric("idle_seconds_total"), activity == Activity::Idle ? judged : Nanos{});
  }
  if (tick.knows_allocations || !next_.allotments.empty()) {
    account.add(metric("allocated_seconds_total"), allocated);
    account.add(metric("unopened_seconds_total"), unopened);
  }
}

void Holding::find_tenure(const Tick& tick) {
  const bool is_allocated = allotted_ || next_.is_allocated;
  leftover_ = held_ && !is_allocated && (leftover_ || next_.is_leftover);
  if (!present()) return;
  if (is_allocated || tick.knows_allocations) {
    fields_.post_level(metric("allocated"), is_allocated ? 1 : 0);
  }
  const std::optional<bool> is_open =
      held_ ? true : std::ranges::max(next_.allotments, {}, &Allotment::is_open).is_open;
  if (!is_open) return;
  const Tenure tenure = *is_open ? Tenure::Open : Tenure::Unopened;
  fields_.post_level(metric("tenure"),
                     static_cast<std::int64_t>(leftover_ ? Tenure::Leftover : tenure));
}

void Holding::end_sample(const Tick& tick) {
  const bool has_new_holders = tick.gap > Nanos{} && next_.holders != last_.holders;
  const bool was_present = present() && !has_new_holders;
  const bool was_held = std::exchange(held_, !next_.parts.empty()) && !has_new_holders;
  allotted_ = std::ranges::any_of(next_.allotments, &Allotment::is_current);

  const Window held = held_window(was_held, tick);
  Nanos arrived = held_ ? held.from : tick.now;
  for (const Allotment& allotment : next_.allotments) {
    arrived = std::min(arrived, allotment.span.from);
  }
  if (!was_present) clock_.start(arrived);
  Finding finding = held_ ? judge(tick) : judge_unopened(tick);
  // Idleness needs some time to show in.
  if (!was_present && arrived == tick.now && finding.verdict < Verdict::NoEvidence) {
    finding = {Verdict::NoEvidence, {}, false};
  }
  look_for_signs_of_use(finding.verdict);
  const IdleClock::Step step = clock_.advance(finding.verdict, finding.window, tick.now);
  keep_account(held, step, tick);
  find_tenure(tick);
  last_ = std::exchange(next_, {});
  latest_ = step.activity;
  idle_for_ = clock_.idle_for();
  active_since_report_ = active_since_report_ || latest_ == Activity::Active;

  engines_.end_sample(step.covered, finding.has_share, held_ && was_held);
  if (finding.has_share) own_percent_.add(finding.own_share * 100, step.covered);
  sm_active_percent_.add(finding.sm_active ? std::optional(*finding.sm_active * 100) : std::nullopt,
                         step.covered);
  fields_.end_sample(tick.elapsed);
}

SavedHolding Holding::save() const {
  return {account.totals(), clock_.save(), held_,
          allotted_,        last_.holders, saved_counters_.value_or(last_.counters),
          spin.most_watts};
}

void Holding::restore(const SavedHolding& saved) {
  account.restore(saved.totals);
  clock_.restore(saved.clock);
  spin.most_watts = saved.most_watts;
  held_ = saved.held;
  allotted_ = saved.allocated;
  last_.holders = saved.holders;
  saved_counters_ = saved.counters;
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
  if (present()) {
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
  if (leftover_) {
    std::string pids;
    for (const std::uint32_t pid : last_.pids)
      pids += (pids.empty() ? "" : " ") + std::to_string(pid);
    if (row.kind() == Kind::OwnerGpu) row.label("leftover_pids", pids);
  }
  fields_.write(row);
  account.fields.write(row);
}

void Holding::fold_into(Holding& other, bool shown) {
  fields_.fold_into(other.fields_, shown);
  account.fields.fold_into(other.account.fields, shown);
  other.is_fold_ = true;
  other.present_since_report_ = other.present_since_report_ || present_lately();
  if (!present()) return;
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
  account.fields.end_report();
  engines_.end_report();
  if (is_fold_) held_ = false;
  present_since_report_ = active_since_report_ = false;
  own_percent_ = sm_active_percent_ = {};
}

}  // namespace gputally
