#include "core/ledger/owner_rows.hpp"

#include <algorithm>
#include <array>
#include <utility>

namespace gputally {
namespace {

constexpr std::array kOnlyForListeners{metric("requests_total"), metric("requests_s"),
                                       metric("request_seconds_total"),
                                       metric("inflight_requests")};

/// Netdata and collectd can judge only one series at a time, so the alerts' exceptions are made
/// here.
void add_notable_idle(Row& holding, bool is_spared) {
  constexpr double kLeastNotableBytes = 256 << 20;
  const auto idle = holding.number(metric("idle_seconds"));
  if (!idle) return;
  // An allocation that nobody opens has an alert of its own.
  const bool unopened = holding.number(metric("tenure")) == static_cast<double>(Tenure::Unopened);
  const auto memory = holding.number(metric("memory_dedicated_bytes"));
  const auto shared = holding.number(metric("memory_shared_bytes"));
  const bool small =
      (memory || shared) && memory.value_or(0) + shared.value_or(0) < kLeastNotableBytes;
  const bool spared =
      is_spared || small || unopened || holding.number(metric("graphics_only")) == 1;
  holding.set_real(metric("notable_idle_seconds"), spared ? 0 : *idle);
}

/// Whether the owner uses less than `percent` of every GPU that it holds. A GPU that has no figures
/// at all, such as a `--device`, counts only if the owner has no other.
std::optional<bool> uses_under(double percent, const Usage& usage) {
  std::optional<bool> under;
  bool unsure = false;
  for (const auto& [gpu, holding] : usage.gpus) {
    if (!holding.held() || !holding.can_be_measured()) continue;
    const auto used = holding.percent();
    if (used >= percent) return false;
    unsure = unsure || !used;
    under = true;
  }
  return unsure ? std::nullopt : under;
}

}  // namespace

Row OwnerRows::labelled(Kind kind, const Labels& labels) {
  const Owner& owner = labels.owner;
  Row row(kind);
  row.label("owner", labels.name).label("owner_kind", owner.kind).label("user", owner.user);
  row.label("container_id", owner.container_id).label("namespace", owner.pod_namespace);
  row.label("pod", owner.pod).label("pod_uid", owner.pod_uid).label("container", owner.container);
  row.label("job_id", owner.job_id).label("account", owner.account);
  row.label("partition", owner.partition).label("array_task", owner.array_task);
  row.label("framework", labels.framework);
  return row;
}

std::optional<LimitFinding> OwnerRows::settled_by_gpus(const Usage& usage) const {
  bool is_measured = false;
  bool is_unsure = false;
  bool uses_little = false;
  for (const auto& [gpu, holding] : usage.gpus) {
    if (!holding.held()) continue;
    if (to_seconds(holding.spin.spinning_for.value_or(Nanos{})) >= rules_.spinning_seconds) {
      return LimitFinding{Limit::Spinning, "full use at little power, with no memory traffic"};
    }
    // A GPU that others keep busy is not wasted, however little of it this owner gets.
    const auto used = holding.percent();
    const bool is_busy = std::max(used, devices_.reported_percent(gpu)) >= rules_.starved_percent;
    is_measured = is_measured || used || is_busy;
    is_unsure = is_unsure || (!used && !is_busy && holding.can_be_measured());
    uses_little = uses_little || (used && !is_busy);
  }
  if (uses_little) return std::nullopt;
  if (is_unsure || !is_measured) return LimitFinding{Limit::Unknown, "its use cannot be measured"};
  return LimitFinding{};
}

void OwnerRows::judge_limits(LimitTracker& limits, const Usage& usage, Row& row) const {
  if (std::ranges::none_of(usage.gpus, [](const auto& entry) { return entry.second.held(); })) {
    return limits.skip_report();
  }
  limits.judge(settled_by_gpus(usage), row, usage.fields.has(metric("frozen")), rules_);
  if (const auto& finding = limits.finding()) {
    row.label("limited_by", word_of(finding->limit)).label("evidence", finding->evidence);
  }
}

OwnerRows::Verdicts OwnerRows::judge(OwnerState& state, const Row& row) const {
  const auto pressure = row.number(metric("cpu_pressure_avg10"));
  const auto throttled = row.number(metric("cpu_throttled_fraction"));
  const auto waiting = row.number(metric("runqueue_s"));

  const bool pressed = pressure > rules_.pressure_percent || throttled > rules_.throttled_fraction;
  const bool queueing = waiting > rules_.starved_runqueue;
  const bool pressured = std::exchange(state.was_pressed, pressed) && pressed;
  const bool queued = std::exchange(state.was_queueing, queueing) && queueing;

  Verdicts verdicts{.unsure_of_holding = state.may_hold_unseen};
  if (pressure || throttled) verdicts.pressured = pressured;
  if (state.may_hold_unseen) return verdicts;
  const bool holds = state.has_holder;
  if (holds && (pressured || queued)) {
    verdicts.starved = uses_under(rules_.starved_percent, state.usage);
  } else if (!holds || pressure || throttled || waiting) {
    verdicts.starved = false;
  }
  return verdicts;
}

Row OwnerRows::owner_row(const Labels& labels, const Usage& usage) {
  Row row = labelled(Kind::Owner, labels);
  usage.write(row);
  return row;
}

void OwnerRows::write(Row row, const Labels& labels, Usage& usage, Verdicts verdicts,
                      LimitTracker* limits) {
  if (verdicts.unsure_of_holding) row.erase(metric("workload"));
  if (verdicts.pressured) row.set_state(metric("cpu_pressured"), *verdicts.pressured);
  if (verdicts.starved) row.set_state(metric("cpu_starved"), *verdicts.starved);
  if (!row.number(metric("accept_queue"))) {
    for (const Metric id : kOnlyForListeners) row.erase(id);
  }
  if (const auto sends = usage.syscalls.rate(sendto_)) {
    row.set_real(metric("request_rate_estimate"), *sends / rules_.sends_per_request);
  }
  if (limits != nullptr) judge_limits(*limits, usage, row);
  // A job that loads its model is idle for a good reason.
  const bool is_loading = row.text("limited_by") == word_of(Limit::Storage);
  rows_.push_back(std::move(row));
  if (limits != nullptr) limits->write(labels.name, rows_);

  for (const auto& [gpu, holding] : usage.gpus) {
    if (!holding.present_lately()) continue;
    Row& gpu_row = rows_.emplace_back(labelled(Kind::OwnerGpu, labels)).label("gpu", gpu);
    holding.write(gpu_row);
    add_notable_idle(gpu_row, is_loading || devices_.is_software(gpu));
    if (const auto time = holding.spin.spinning_for; time && holding.held()) {
      const bool is_spinning = to_seconds(*time) >= rules_.spinning_seconds;
      gpu_row.set_raw(metric("spinning_seconds"), is_spinning ? time->count() : 0);
    }
  }
  usage.syscalls.write(Row(Kind::OwnerSyscall).label("owner", labels.name), syscall_names_,
                       rules_.max_syscalls, rows_);
}

void OwnerRows::write(OwnerState& state) {
  const Labels labels{state.owner, state.label, state.framework};
  Row row = owner_row(labels, state.usage);
  const Verdicts verdicts = judge(state, row);
  write(std::move(row), labels, state.usage, verdicts, &state.limits);
}

void OwnerRows::write(Admission::Sum& sum, std::int64_t folded) {
  Verdicts any;
  for (Candidate* member : sum.members) {
    auto& state = static_cast<OwnerState&>(*member);
    Row row(Kind::Owner);
    state.usage.write(row);
    const Verdicts own = judge(state, row);
    state.limits.skip_report();
    any.pressured = std::max(any.pressured, own.pressured);
    any.starved = std::max(any.starved, own.starved);
  }
  const std::size_t first = rows_.size();
  const Labels labels{sum.owner, sum.owner.name, {}};
  write(owner_row(labels, sum.usage), labels, sum.usage, any, nullptr);
  rows_[first].set_raw(metric("folded"), folded);
}

}  // namespace gputally
