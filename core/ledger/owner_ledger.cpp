#include "core/ledger/owner_ledger.hpp"

#include <utility>

#include "core/ledger/owner_labels.hpp"

namespace gputally {
namespace {

/// An owner whose processes come and go has no rows between them, but keeps its totals.
constexpr std::chrono::minutes kKeepEmpty{5};

constexpr std::array kOnlyForListeners{metric("requests_total"), metric("requests_s"),
                                       metric("request_seconds_total"),
                                       metric("inflight_requests")};

Row labelled(Kind kind, const OwnerLedger::Labels& labels) {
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

void copy_job_labels(const Owner& from, Owner& to) {
  for (const auto label : {&Owner::account, &Owner::partition, &Owner::array_task}) {
    if (!(from.*label).empty()) to.*label = from.*label;
  }
}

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

Window span_of(const Stake& stake, Nanos now) {
  const Window& held = stake.held;
  const Window& allocated = stake.allocated;
  if (allocated.length() == Nanos{}) return held.length() == Nanos{} ? Window{now, now} : held;
  if (held.length() == Nanos{}) return allocated;
  return {std::min(held.from, allocated.from), std::max(held.until, allocated.until)};
}

}  // namespace

void OwnerLedger::State::take_labels(const Owner& from, const std::string& user) {
  Owner before = std::exchange(owner, from);
  if (before.name != owner.name) label.clear();
  if (owner.user.empty()) owner.user = user.empty() ? before.user : user;
  copy_job_labels(before, owner);
}

OwnerAccount OwnerLedger::State::account() const {
  return {owner, label, from_unix_ms.value_or(0), until_unix_ms, usage.save(), limits.times};
}

bool OwnerLedger::State::is_over() const {
  return empty_for > (has_ended ? Nanos{} : kKeepEmpty);
}

void OwnerLedger::State::note_framework(const Identity& identity, bool holds) {
  if (holds && !std::exchange(has_held, true)) {
    owner_framework = {};
  } else if (!holds && has_held) {
    return;
  }
  // Until the owner has a holder, its framework is that of the processes that it has now.
  int& rank = holds ? owner_framework.rank : members.framework_rank;
  if (identity.framework_rank <= rank) return;
  rank = identity.framework_rank;
  owner_framework.name = identity.framework;
}

std::string_view OwnerLedger::label_of(const Owner& owner) const {
  const auto found = owners_.find(owner.key());
  return found != owners_.end() && !found->second.label.empty() ? found->second.label : owner.name;
}

Usage& OwnerLedger::post(const ProcessSample& process, const Posting& posting, bool has_clients) {
  const Identity& identity = *process.identity;
  State& state = owners_.try_emplace(identity.owner->key(), ++arrivals_).first->second;
  state.usage.post(posting);
  state.limits.post(process, posting, has_clients);

  Members& members = state.members;
  const bool holds = process.holds_gpu && !process.ended;
  // A job's root processes are the scheduler's.
  const bool is_roots = identity.user == "root" && identity.owner->kind == "job";
  const auto rank =
      std::tuple(process.ended, identity.is_supervisor, !holds, is_roots, process.key.start);
  // The labels come from a process that has ended only if the owner has had no other.
  const bool leads = !members.any || rank < members.label_source_rank;
  if (leads) members.label_source_rank = rank;
  if (leads && (!process.ended || state.owner.name.empty())) {
    if (std::exchange(state.label_source, process.identity) != process.identity) {
      state.take_labels(*identity.owner, identity.is_supervisor ? "" : identity.user);
    }
  }
  if (!process.ended) state.note_framework(identity, holds);
  members.any = true;
  members.live += process.ended ? 0 : 1;
  members.holds_gpu = members.holds_gpu || holds;
  members.files_hidden = members.files_hidden || (process.files_hidden && !process.ended);
  if (process.ended && posting.called_driver()) members.used_gpu_and_ended = true;
  return state.usage;
}

void OwnerLedger::post(const GroupSample& group, Changes& changes) {
  changes.clear();
  const auto owner = owners_.find(group.owner);
  if (owner == owners_.end()) return;
  Group& known = owner->second.groups[group.id];
  if (std::exchange(known.seen, true)) return;
  known.deltas.read(group.readings, false, changes);
  owner->second.usage.fields.post(changes);
}

Usage& OwnerLedger::post(const AllocationSample& allocation) {
  State& state = owners_.try_emplace(allocation.owner->key(), ++arrivals_).first->second;
  if (!state.label_source) state.take_labels(*allocation.owner, "");
  state.members.has_allocation = true;
  return state.usage;
}

void OwnerLedger::describe(const AllocationSample& allocation) {
  jobs_[allocation.owner->claim] = &allocation;
}

void OwnerLedger::close_accounts(const Tick& tick) {
  for (auto& [key, state] : owners_) state.usage.close_accounts(tick);
}

void OwnerLedger::save(Checkpoint& checkpoint) const {
  for (const auto& [key, state] : owners_) {
    if (state.from_unix_ms) checkpoint.owners.push_back(state.account());
  }
}

void OwnerLedger::restore(const Checkpoint& checkpoint) {
  for (const OwnerAccount& saved : checkpoint.owners) {
    State& state = owners_.try_emplace(saved.owner.key(), ++arrivals_).first->second;
    state.owner = saved.owner;
    state.label = saved.label;
    state.from_unix_ms = saved.from_unix_ms;
    state.until_unix_ms = saved.until_unix_ms;
    state.usage.restore(saved.gpus);
    state.limits.times = saved.limited;
  }
}

std::map<std::string, std::vector<Stake*>> OwnerLedger::end_sample(const Tick& tick) {
  std::map<std::string, std::vector<Stake*>> stakes;
  for (auto& [name, state] : owners_) {
    if (const auto job = jobs_.find(state.owner.claim); job != jobs_.end()) {
      const Owner& said = *job->second->owner;
      copy_job_labels(said, state.owner);
      if (!said.user.empty()) state.owner.user = said.user;
      state.has_ended = job->second->until.has_value();
    }
    const Members members = std::exchange(state.members, {});
    state.live = members.live;
    state.holds_gpu = members.holds_gpu;
    state.may_hold_unseen = members.files_hidden && !members.holds_gpu;
    const bool is_here = members.any || members.has_allocation;
    state.empty_for = is_here ? Nanos{} : state.empty_for + tick.elapsed + tick.gap;
    state.usage.fields.post_level(metric("processes"), members.live);
    if (members.used_gpu_and_ended) {
      for (auto& [gpu, holding] : state.usage.gpus) holding.note_departed_caller();
    }
    state.usage.end_sample(tick, true);
    advance_spin_clocks(state, tick);
    state.limits.end_sample(tick);
    std::erase_if(state.groups, [](const auto& entry) { return !entry.second.seen; });
    for (auto& [id, group] : state.groups) group.seen = false;

    for (auto& [gpu, holding] : state.usage.gpus) {
      for (Stake& stake : holding.account.stakes) {
        stakes[gpu].push_back(&stake);
        // These are the owner's own times, not the sample's, so that two agents agree on them.
        const Window span = span_of(stake, tick.now);
        const auto unix_ms = [&](Nanos time) {
          return tick.unix_ms - (tick.now - time) / std::chrono::milliseconds(1);
        };
        if (!state.from_unix_ms) state.from_unix_ms = unix_ms(span.from);
        state.until_unix_ms = std::max(state.until_unix_ms, unix_ms(span.until));
      }
    }
  }
  jobs_.clear();
  return stakes;
}

void OwnerLedger::advance_spin_clocks(State& state, const Tick& tick) const {
  const double seconds = to_seconds(std::max(tick.elapsed, Nanos{1}));
  const double storage_bytes_s = static_cast<double>(state.limits.storage_bytes()) / seconds;
  for (auto& [gpu, holding] : state.usage.gpus) {
    const std::vector<Stake>& stakes = holding.account.stakes;
    const auto use = holding.held() && !stakes.empty() ? stakes.front().use : 0;
    holding.spin.advance(devices_.effort_of(gpu), use, storage_bytes_s, tick.elapsed);
  }
}

std::optional<LimitFinding> OwnerLedger::settled_by_gpus(const Usage& usage) const {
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

void OwnerLedger::judge_limits(LimitTracker& limits, const Usage& usage, Row& row) const {
  if (std::ranges::none_of(usage.gpus, [](const auto& entry) { return entry.second.held(); })) {
    return limits.skip_report();
  }
  limits.judge(settled_by_gpus(usage), row, usage.fields.has(metric("frozen")), rules_);
  if (const auto& finding = limits.finding()) {
    row.label("limited_by", word_of(finding->limit)).label("evidence", finding->evidence);
  }
}

void OwnerLedger::judge(State& state) const {
  Row row(Kind::Owner);
  state.usage.fields.write(row);
  const auto pressure = row.number(metric("cpu_pressure_avg10"));
  const auto throttled = row.number(metric("cpu_throttled_fraction"));
  const auto waiting = row.number(metric("runqueue_s"));

  const bool pressed = pressure > rules_.pressure_percent || throttled > rules_.throttled_fraction;
  const bool queueing = waiting > rules_.starved_runqueue;
  const bool pressured = std::exchange(state.was_pressed, pressed) && pressed;
  const bool queued = std::exchange(state.was_queueing, queueing) && queueing;

  state.verdicts = {.unsure_of_holding = state.may_hold_unseen};
  if (pressure || throttled) state.verdicts.pressured = pressured;
  if (state.may_hold_unseen) return;
  if (state.holds_gpu && (pressured || queued)) {
    state.verdicts.starved = uses_under(rules_.starved_percent, state.usage);
  } else if (!state.holds_gpu || pressure || throttled || waiting) {
    state.verdicts.starved = false;
  }
}

void OwnerLedger::write(const Labels& labels, Usage& usage, Verdicts verdicts, LimitTracker* limits,
                        const std::vector<std::string>& syscall_names,
                        std::vector<Row>& rows) const {
  Row row = labelled(Kind::Owner, labels);
  usage.write(row);
  if (verdicts.unsure_of_holding) row.erase(metric("workload"));
  if (verdicts.pressured) row.set_state(metric("cpu_pressured"), *verdicts.pressured);
  if (verdicts.starved) row.set_state(metric("cpu_starved"), *verdicts.starved);
  if (!row.number(metric("accept_queue"))) {
    for (const Metric id : kOnlyForListeners) row.erase(id);
  }
  const auto sendto = std::ranges::find(syscall_names, "sendto") - syscall_names.begin();
  if (const auto sends = usage.syscalls.rate(static_cast<std::uint16_t>(sendto))) {
    row.set_real(metric("request_rate_estimate"), *sends / rules_.sends_per_request);
  }
  if (limits != nullptr) judge_limits(*limits, usage, row);
  // A job that loads its model is idle for a good reason.
  const bool is_loading = row.text("limited_by") == word_of(Limit::Storage);
  rows.push_back(std::move(row));
  if (limits != nullptr) limits->write(labels.name, rows);

  for (const auto& [gpu, holding] : usage.gpus) {
    if (!holding.present_lately()) continue;
    Row& gpu_row = rows.emplace_back(labelled(Kind::OwnerGpu, labels)).label("gpu", gpu);
    holding.write(gpu_row);
    add_notable_idle(gpu_row, is_loading || devices_.is_software(gpu));
    if (const auto time = holding.spin.spinning_for; time && holding.held()) {
      const bool is_spinning = to_seconds(*time) >= rules_.spinning_seconds;
      gpu_row.set_raw(metric("spinning_seconds"), is_spinning ? time->count() : 0);
    }
  }
  usage.syscalls.write(Row(Kind::OwnerSyscall).label("owner", labels.name), syscall_names,
                       rules_.max_syscalls, rows);
}

void OwnerLedger::report(const std::vector<std::string>& syscall_names, std::vector<Row>& rows) {
  std::vector<State*> shown;
  receipts_.clear();
  for (auto& [name, state] : owners_) {
    judge(state);
    // An allocation competes for a row as a holder does.
    state.holds_gpu = state.holds_gpu ||
                      std::ranges::any_of(state.usage.gpus,
                                          [](const auto& entry) { return entry.second.present(); });
    if (state.live > 0 || state.usage.has_news()) shown.push_back(&state);
  }
  std::vector<LabelRequest> requests;
  requests.reserve(shown.size());
  for (State* state : shown) {
    requests.push_back({&state->owner, state->empty_for == Nanos{}, state->arrival, &state->label});
  }
  assign_labels(std::move(requests));
  const std::vector<State*> folded = admit(shown, rules_.max_owners, other_);
  for (State* state : shown) {
    write({state->owner, state->label, state->owner_framework.name}, state->usage, state->verdicts,
          &state->limits, syscall_names, rows);
  }
  if (!folded.empty()) {
    Verdicts any;
    for (State* state : folded) {
      state->limits.skip_report();
      any.pressured = std::max(any.pressured, state->verdicts.pressured);
      any.starved = std::max(any.starved, state->verdicts.starved);
    }
    const std::size_t first = rows.size();
    const Owner other{.name = std::string(kOther), .kind = std::string(kOther)};
    write({other, kOther, {}}, other_, any, nullptr, syscall_names, rows);
    rows[first].set_raw(metric("folded"), std::ssize(folded));
  }
  other_.end_report();
  for (auto& [name, state] : owners_) {
    state.usage.end_report();
    if (state.is_over() && state.from_unix_ms) receipts_.push_back(state.account());
  }
  std::erase_if(owners_, [](const auto& entry) { return entry.second.is_over(); });
}

}  // namespace gputally
