#include "core/ledger/owner_ledger.hpp"

#include <algorithm>

#include "core/ledger/owner_labels.hpp"
#include "core/ledger/owner_rows.hpp"
#include "core/support/text.hpp"

namespace gputally {
namespace {

/// A tenant keeps the totals of this many owners that have no process.
constexpr std::size_t kMostEmptyOwners = 512;
/// Past this many, the owners that were not kept are no longer told apart, nor counted.
constexpr std::size_t kMostUnkeptKeys = 65536;

}  // namespace

OwnerState& OwnerLedger::state_at(const std::string& key) {
  return owners_.try_emplace(key, ++arrivals_).first->second;
}

OwnerState& OwnerLedger::overflow_of(const Owner& member) {
  Owner overflow = overflow_owner(member);
  OwnerState& state = state_at(overflow.key());
  if (state.owner.kind.empty()) state.owner = std::move(overflow);
  return state;
}

OwnerState& OwnerLedger::state_of(const ProcessSample& process) {
  const Owner& owner = *process.identity->owner;
  if (process.unnamed > 0 && owner.kind == "program") {
    tenants_[owner.tenant].unnamed += process.unnamed;
    unkept_ += process.unnamed;
    return overflow_of(owner);
  }
  if (&owner == last_posted_.first) return *last_posted_.second;
  if (const auto known = owners_.find(owner.key()); known != owners_.end()) {
    last_posted_ = {&owner, &known->second};
    return known->second;
  }

  // Holders have room beyond the others', so that no crowd keeps a GPU job out of the account.
  Tenant& tenant = tenants_[owner.tenant];
  const std::size_t room = (rules_.max_owners + kMostEmptyOwners) * (process.holds_gpu ? 2 : 1);
  if (rules_.max_owners == 0 || tenant.owners < room) {
    ++tenant.owners;
    return state_at(owner.key());
  }
  const std::uint64_t hash = stable_hash(owner.key());
  if (tenant.unkept.size() < kMostUnkeptKeys && tenant.unkept.insert(hash).second &&
      !tenant.unkept_before.contains(hash)) {
    ++unkept_;
  }
  return *(overflowed_[owner.key()] = &overflow_of(owner));
}

std::string_view OwnerLedger::label_of(const Owner& owner) const {
  const auto found = owners_.find(owner.key());
  return found != owners_.end() && !found->second.label.empty() ? found->second.label : owner.name;
}

Usage& OwnerLedger::post(const ProcessSample& process, const Posting& posting, bool has_clients) {
  OwnerState& state = state_of(process);
  state.post(process, posting, has_clients);
  return state.usage;
}

void OwnerLedger::post(const GroupSample& group, Changes& changes) {
  changes.clear();
  const std::string& key = group.owner.text();
  if (&key == last_grouped_.first) {
    last_grouped_.second->post(group, changes);
  } else if (const auto kept = owners_.find(key); kept != owners_.end()) {
    last_grouped_ = {&key, &kept->second};
    kept->second.post(group, changes);
  } else if (const auto summed = overflowed_.find(key); summed != overflowed_.end()) {
    summed->second->post(group, changes);
  }
}

Usage& OwnerLedger::post(const AllocationSample& allocation) {
  OwnerState& state = state_at(allocation.owner->key());
  state.post(allocation);
  return state.usage;
}

void OwnerLedger::describe(const AllocationSample& allocation) {
  jobs_[allocation.owner->claim] = &allocation;
}

void OwnerLedger::close_accounts(const Tick& tick) {
  for (auto& [key, state] : owners_) state.usage.close_accounts(tick);
}

void OwnerLedger::save(Checkpoint& checkpoint) const {
  std::vector<OwnerAccount>& saved = checkpoint.owners;
  std::size_t count = 0;
  for (const auto& [key, state] : owners_) {
    if (!state.has_account()) continue;
    if (count == saved.size()) saved.emplace_back();
    state.save(saved[count++]);
  }
  saved.resize(count);
}

void OwnerLedger::restore(const Checkpoint& checkpoint) {
  for (const OwnerAccount& saved : checkpoint.owners) state_at(saved.owner.key()).restore(saved);
}

std::map<std::string, std::vector<Stake*>> OwnerLedger::end_sample(const Tick& tick) {
  now_ = tick.now;
  std::map<std::string, std::vector<Stake*>> stakes;
  for (auto& [key, state] : owners_) {
    if (const auto job = jobs_.find(state.owner.claim); job != jobs_.end()) {
      state.describe(*job->second);
    }
    state.end_sample(tick, devices_, stakes);
  }
  jobs_.clear();
  overflowed_.clear();
  last_posted_ = {};
  last_grouped_ = {};
  return stakes;
}

std::int64_t OwnerLedger::owners_in(const Admission::Sum& sum) {
  std::int64_t count = 0;
  for (const Candidate* member : sum.members) {
    const Tenant& tenant = tenants_[member->whose->tenant];
    count += member->whose->kind == kOther ? std::ssize(tenant.unkept) + tenant.unnamed : 1;
  }
  return count;
}

void OwnerLedger::forget_ended_owners() {
  std::unordered_map<std::string_view, std::vector<const OwnerState*>> empty;
  for (const auto& [key, state] : owners_) {
    if (state.live == 0 && !state.holds_gpu) empty[state.owner.tenant].push_back(&state);
  }
  std::unordered_set<const OwnerState*> surplus;
  for (auto& [tenant, states] : empty) {
    if (states.size() <= kMostEmptyOwners) continue;
    // One that has had rows stays longest, because it would come back as a new series.
    std::ranges::sort(states, {}, [](const OwnerState* state) {
      return std::tuple(!state->ever_had_rows, state->empty_for, state->arrival);
    });
    surplus.insert(states.begin() + kMostEmptyOwners, states.end());
  }

  receipts_.clear();
  std::erase_if(tenants_, [](const auto& entry) { return entry.second.unkept.empty(); });
  for (auto& [name, tenant] : tenants_) tenant = {.unkept_before = std::move(tenant.unkept)};
  for (auto place = owners_.begin(); place != owners_.end();) {
    const OwnerState& state = place->second;
    if (!state.is_over() && !surplus.contains(&state)) {
      ++tenants_[state.owner.tenant].owners;
      ++place;
      continue;
    }
    if (state.has_account()) state.save(receipts_.emplace_back());
    place = owners_.erase(place);
  }
}

void OwnerLedger::report(const std::vector<std::string>& syscall_names, std::vector<Row>& rows) {
  std::vector<Candidate*> shown;
  std::vector<LabelRequest> requests;
  for (auto& [key, state] : owners_) {
    if (state.live == 0 && !state.usage.has_news()) {
      state.was_pressed = state.was_queueing = false;
      continue;
    }
    shown.push_back(&state);
    if (state.owner.kind == kOther) continue;
    requests.push_back({&state.owner, state.empty_for == Nanos{}, state.arrival, &state.label});
  }
  const std::vector<Admission::Sum*> sums = admission_.admit(shown, now_);
  std::unordered_set<std::string_view> names_of_sums;
  for (const Admission::Sum* sum : sums) names_of_sums.insert(sum->owner.name);
  assign_labels(std::move(requests), std::move(names_of_sums));

  OwnerRows writer(rules_, devices_, syscall_names, rows);
  for (Candidate* candidate : shown) writer.write(static_cast<OwnerState&>(*candidate));
  for (Admission::Sum* sum : sums) writer.write(*sum, owners_in(*sum));
  admission_.end_report(now_);
  for (auto& [key, state] : owners_) state.usage.end_report();
  forget_ended_owners();
}

}  // namespace gputally
