#include "core/ledger/owner_state.hpp"

#include <algorithm>
#include <functional>
#include <utility>

#include "core/ledger/save_over.hpp"

namespace gputally {
namespace {

using namespace std::string_view_literals;

/// An owner whose processes come and go has no rows between them, but keeps its totals.
constexpr std::chrono::minutes kKeepEmpty{5};

void copy_job_labels(const Owner& from, Owner& to) {
  for (const auto label : {&Owner::account, &Owner::partition, &Owner::array_task}) {
    if (!(from.*label).empty()) to.*label = from.*label;
  }
}

Window span_of(const Stake& stake, Nanos now) {
  const Window& held = stake.held;
  const Window& allocated = stake.allocated;
  if (allocated.length() == Nanos{}) return held.length() == Nanos{} ? Window{now, now} : held;
  if (held.length() == Nanos{}) return allocated;
  return {std::min(held.from, allocated.from), std::max(held.until, allocated.until)};
}

}  // namespace

void OwnerState::take_labels(const Owner& from, const std::string& user) {
  Owner before = std::exchange(owner, from);
  if (before.name != owner.name) label.clear();
  if (owner.user.empty()) owner.user = user.empty() ? before.user : user;
  if (user.empty() && !before.tenant.empty()) owner.tenant = before.tenant;
  copy_job_labels(before, owner);
}

void OwnerState::note_framework(const Identity& identity, bool holds) {
  if (holds && !std::exchange(has_held_, true)) {
    framework.clear();
  } else if (!holds && has_held_) {
    return;
  }
  // Until the owner has a holder, its framework is that of the processes that it has now.
  int& rank = holds ? holders_framework_rank_ : members_.framework_rank;
  if (identity.framework_rank <= rank) return;
  rank = identity.framework_rank;
  framework = identity.framework;
}

void OwnerState::choose_labels(const ProcessSample& process, bool holds) {
  const Identity& identity = *process.identity;
  // A job's root processes are the scheduler's.
  const bool is_roots = identity.owner->kind == "job"sv && identity.user == "root"sv;
  const auto rank =
      std::tuple(process.ended, identity.is_supervisor, !holds, is_roots, process.key.start);
  // The labels come from a process that has ended only if the owner has had no other.
  const bool leads = !members_.any || rank < members_.label_source_rank;
  if (leads) members_.label_source_rank = rank;
  const auto labels_of = [](const Identity& one) {
    return std::tie(one.owner, one.is_supervisor, one.user);
  };
  if (leads && label_source_ != process.identity && (!process.ended || owner.name.empty()) &&
      (!label_source_ || labels_of(*label_source_) != labels_of(identity))) {
    label_source_ = process.identity;
    take_labels(*identity.owner, identity.is_supervisor ? "" : identity.user);
  }
  if (!process.ended) note_framework(identity, holds);
}

void OwnerState::post(const ProcessSample& process, const Posting& posting, bool has_clients) {
  usage.post(posting);
  const bool holds = process.holds_gpu && !process.ended;
  if (owner.kind != kOther) {
    limits.post(process, posting, has_clients);
    choose_labels(process, holds);
  }
  members_.any = true;
  members_.still |= posting.still;
  members_.live += process.ended ? 0 : 1;
  members_.holds_gpu = members_.holds_gpu || holds;
  members_.files_hidden = members_.files_hidden || (process.files_hidden && !process.ended);
  if (process.ended && posting.called_driver()) members_.used_gpu_and_ended = true;
}

void OwnerState::post(const GroupSample& group, Changes& changes) {
  groups_.post(group, owner.kind != "program"sv && owner.kind != kOther, changes);
  usage.fields.post(changes);
}

void OwnerState::post(const AllocationSample& allocation) {
  if (!label_source_) take_labels(*allocation.owner, "");
  members_.has_allocation = true;
}

void OwnerState::describe(const AllocationSample& job) {
  copy_job_labels(*job.owner, owner);
  if (!job.owner->user.empty()) owner.user = owner.tenant = job.owner->user;
  has_ended_ = job.until.has_value();
}

void OwnerState::advance_spin_clocks(const DeviceLedger& devices, const Tick& tick) {
  const double seconds = to_seconds(std::max(tick.elapsed, Nanos{1}));
  const double storage_bytes_s = static_cast<double>(limits.storage_bytes()) / seconds;
  for (auto& [gpu, holding] : usage.gpus) {
    const std::vector<Stake>& stakes = holding.account.stakes;
    const auto use = holding.held() && !stakes.empty() ? stakes.front().use : 0;
    holding.spin.advance(devices.effort_of(gpu), use, storage_bytes_s, tick.elapsed);
  }
}

void OwnerState::end_sample(const Tick& tick, const DeviceLedger& devices,
                            std::map<std::string, std::vector<Stake*>>& stakes) {
  const Members members = std::exchange(members_, {});
  live = members.live;
  has_holder = members.holds_gpu;
  may_hold_unseen = members.files_hidden && !members.holds_gpu;
  const bool is_here = members.any || members.has_allocation;
  empty_for = is_here ? Nanos{} : empty_for + tick.elapsed + tick.gap;
  usage.fields.post_level(metric("processes"), members.live);
  for (std::size_t id = 0; id < members.still.size(); ++id) {
    if (members.still[id]) usage.fields.post({.metric = static_cast<Metric>(id), .timed = true});
  }
  if (members.used_gpu_and_ended) {
    for (auto& [gpu, holding] : usage.gpus) holding.note_departed_caller();
  }
  usage.end_sample(tick, true);
  // An allocation competes for a row as a holder does.
  holds_gpu = has_holder || std::ranges::any_of(usage.gpus, [](const auto& entry) {
                return entry.second.present();
              });
  advance_spin_clocks(devices, tick);
  limits.end_sample(tick);
  groups_.end_sample();

  for (auto& [gpu, holding] : usage.gpus) {
    for (Stake& stake : holding.account.stakes) {
      stakes[gpu].push_back(&stake);
      // These are the owner's own times, not the sample's, so that two agents agree on them.
      const Window span = span_of(stake, tick.now);
      const auto unix_ms = [&](Nanos time) {
        return tick.unix_ms - (tick.now - time) / std::chrono::milliseconds(1);
      };
      if (!from_unix_ms_) from_unix_ms_ = unix_ms(span.from);
      until_unix_ms_ = std::max(until_unix_ms_, unix_ms(span.until));
    }
  }
}

void OwnerState::save(OwnerAccount& saved) const {
  if (saved.owner != owner) saved.owner = owner;
  saved.label = label.empty() ? owner.name : label;
  saved.from_unix_ms = from_unix_ms_.value_or(0);
  saved.until_unix_ms = until_unix_ms_;
  usage.save(saved.gpus);
  save_over(saved.limited, limits.times, std::identity());
}

void OwnerState::restore(const OwnerAccount& saved) {
  owner = saved.owner;
  label = saved.label;
  from_unix_ms_ = saved.from_unix_ms;
  until_unix_ms_ = saved.until_unix_ms;
  usage.restore(saved.gpus);
  limits.times = saved.limited;
}

bool OwnerState::is_over() const {
  return empty_for > (has_ended_ ? Nanos{} : kKeepEmpty);
}

}  // namespace gputally
