#include "core/ledger/admission.hpp"

#include <algorithm>
#include <tuple>
#include <unordered_map>
#include <utility>

namespace gputally {
namespace {

/// A tenant may start as many new rows as the cap at once, and as many again in this long.
constexpr std::chrono::minutes kNewRowsPeriod{10};
constexpr std::size_t kFewestNewRows = 32;

/// Puts the candidates in the order in which they get rows.
void order_by_turns(std::vector<Candidate*>& candidates) {
  std::ranges::sort(candidates, {}, [](const Candidate* one) {
    return std::tuple(!one->holds_gpu, !one->has_own_rows, one->arrival);
  });
  // `key_of` is given how many candidates of the same group stand before this one.
  const auto sort_by_turn = [&](auto group_of, auto key_of) {
    std::unordered_map<std::string_view, std::size_t> turns;
    std::vector<std::pair<std::size_t, Candidate*>> keyed;
    keyed.reserve(candidates.size());
    for (Candidate* one : candidates)
      keyed.emplace_back(key_of(*one, turns[group_of(*one)]++), one);
    std::ranges::stable_sort(keyed, {}, [](const auto& entry) { return entry.first; });
    std::ranges::transform(keyed, candidates.begin(),
                           [](const auto& entry) { return entry.second; });
  };
  sort_by_turn([](const Candidate& one) -> std::string_view { return one.whose->key(); },
               [&](const Candidate& one, std::size_t turn) {
                 return one.holds_gpu ? turn : candidates.size() + turn;
               });
  sort_by_turn([](const Candidate& one) -> std::string_view { return one.whose->tenant; },
               [](const Candidate& /*one*/, std::size_t turn) { return turn; });
}

}  // namespace

Owner overflow_owner(const Owner& member) {
  const std::string& tenant = member.tenant;
  Owner owner{.name = tenant + (tenant.empty() ? "" : "/") + std::string(kOther),
              .kind = std::string(kOther),
              .id = std::string(kOther) + ' ' + tenant,
              .tenant = tenant};
  const bool is_container = tenant == member.maker && tenant != member.user;
  if (tenant == member.pod_namespace) {
    owner.pod_namespace = tenant;
  } else if (!is_container) {
    owner.user = tenant;
  }
  return owner;
}

Admission::Admission(std::size_t cap) : cap_(cap), other_{overflow_owner({})} {}

Admission::Tenant& Admission::tenant_of(const Candidate& candidate, Nanos now) {
  const Owner& owner = *candidate.whose;
  auto found = tenants_.find(owner.tenant);
  if (found == tenants_.end()) {
    const Allowance fresh(static_cast<double>(std::max(cap_, kFewestNewRows)), kNewRowsPeriod);
    found = tenants_.emplace(owner.tenant, Tenant{{overflow_owner(owner)}, fresh, fresh}).first;
  }
  found->second.seen = now;
  return found->second;
}

bool Admission::may_have_rows(const Candidate& candidate, Tenant& tenant, Nanos now) const {
  if (candidate.whose->kind == kOther) return false;
  if (cap_ == 0 || candidate.ever_had_rows) return true;
  Allowance& allowance = candidate.holds_gpu ? tenant.new_holders : tenant.new_others;
  if (allowance.left(now) < 1) return false;
  allowance.spend(1, now);
  return true;
}

std::vector<Admission::Sum*> Admission::admit(std::vector<Candidate*>& candidates, Nanos now) {
  const std::size_t room = cap_ == 0 ? SIZE_MAX : cap_;
  const auto is_new = [](const Candidate* one) { return !one->ever_had_rows; };
  if (candidates.size() > room || std::ranges::any_of(candidates, is_new)) {
    order_by_turns(candidates);
  }
  std::vector<Candidate*> folded;
  std::vector<Candidate*> shown;
  for (Candidate* candidate : candidates) {
    Tenant& tenant = tenant_of(*candidate, now);
    const bool fits = shown.size() < room && may_have_rows(*candidate, tenant, now);
    (fits ? shown : folded).push_back(candidate);
  }
  for (Candidate* candidate : shown) candidate->has_own_rows = candidate->ever_had_rows = true;
  std::ranges::sort(shown, {}, &Candidate::arrival);
  candidates = std::move(shown);

  // A tenant that is alone has no share to be past, and the sums too must stay under the cap.
  const bool has_shares = tenants_.size() > 1 && tenants_.size() <= room;
  std::vector<Sum*> sums;
  for (Candidate* candidate : folded) {
    const bool has_own_sum = has_shares && !candidate->whose->tenant.empty();
    Sum& sum = has_own_sum ? tenant_of(*candidate, now).sum : other_;
    if (sum.members.empty()) sums.push_back(&sum);
    sum.members.push_back(candidate);
    candidate->usage.fold_into(sum.usage, std::exchange(candidate->has_own_rows, false));
    const bool is_first_time = !std::exchange(candidate->was_ever_folded, true);
    if (is_first_time && candidate->whose->kind != kOther) ++dropped_;
  }
  std::ranges::sort(sums, {}, [](const Sum* sum) -> const std::string& { return sum->owner.name; });
  return sums;
}

void Admission::end_report(Nanos now) {
  const auto end = [](Sum& sum) {
    sum.usage.end_report();
    sum.members = {};
  };
  end(other_);
  for (auto& [name, tenant] : tenants_) end(tenant.sum);
  std::erase_if(tenants_,
                [&](const auto& entry) { return now - entry.second.seen > kNewRowsPeriod; });
}

}  // namespace gputally
