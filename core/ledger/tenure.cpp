#include "core/ledger/tenure.hpp"

#include <algorithm>
#include <set>
#include <unordered_map>

namespace gputally {
namespace {

bool is_on(const Occupant& occupant, const Grant& grant) {
  const std::string& partition = occupant.client->partition;
  return occupant.client->gpu == grant.gpu &&
         (grant.partition.empty() || partition.empty() || partition == grant.partition);
}

/// Marks the holdings that are allocated or left over, and gives the former.
std::set<const Holding*> mark_holders(const std::vector<AllocationSample>& allocations,
                                      const std::vector<Occupant>& occupants) {
  std::set<const Holding*> allocated;
  std::unordered_multimap<std::string_view, const AllocationSample*> by_claim;
  for (const AllocationSample& one : allocations) by_claim.emplace(one.owner->claim, &one);
  for (const Occupant& occupant : occupants) {
    if (occupant.owner->claim.empty()) continue;
    for (auto [place, end] = by_claim.equal_range(occupant.owner->claim); place != end; ++place) {
      const AllocationSample& allocation = *place->second;
      const auto is_its = [&](const Grant& grant) { return is_on(occupant, grant); };
      if (allocation.until) {
        occupant.holding->note_leftover();
      } else if (std::ranges::any_of(allocation.gpus, is_its)) {
        occupant.holding->note_allocated();
        allocated.insert(occupant.holding);
      }
    }
  }
  return allocated;
}

/// A job may work through a container daemon or ssh, so it is idle only if nobody works there who
/// has no allocation.
void judge_allotment(Allotment& allotment, const Owner& owner, const GpuState& gpu,
                     const std::vector<const Occupant*>& occupants,
                     const std::set<const Holding*>& allocated) {
  bool is_open = false;
  bool is_sure = gpu.lists_all_clients;
  bool is_explained = gpu.is_work_explained;
  for (const Occupant* occupant : occupants) {
    if (!is_on(*occupant, allotment.grant)) continue;
    is_open = is_open || occupant->owner->claim == owner.claim;
    is_sure = is_sure && occupant->owner->kind != kUnknown;
    is_explained = is_explained && (!occupant->worked || allocated.contains(occupant->holding));
  }
  if (is_open || is_sure) allotment.is_open = is_open;
  allotment.has_sign_of_use = gpu.drew_power_in_gap;
  if (gpu.activity == Activity::Idle) {
    allotment.verdict = Verdict::Idle;
  } else if (gpu.activity == Activity::Active) {
    allotment.verdict =
        is_explained && is_sure && !is_open ? Verdict::Idle : Verdict::MayHaveWorked;
  }
}

}  // namespace

void post_allocations(const std::vector<AllocationSample>& allocations,
                      const std::vector<Occupant>& occupants, const DeviceLedger& devices,
                      OwnerLedger& owners, const Tick& tick) {
  if (allocations.empty()) return;
  const std::set<const Holding*> allocated = mark_holders(allocations, occupants);
  std::unordered_map<std::string_view, std::vector<const Occupant*>> by_gpu;
  for (const Occupant& occupant : occupants) by_gpu[occupant.client->gpu].push_back(&occupant);
  const Nanos last = tick.now - tick.elapsed - tick.gap;
  for (const AllocationSample& allocation : allocations) {
    owners.describe(allocation);
    if (allocation.gpus.empty() || (allocation.until && *allocation.until <= last)) continue;
    Usage& usage = owners.post(allocation);
    for (const Grant& grant : allocation.gpus) {
      Holding& holding = usage.gpus[grant.gpu];
      const Nanos from = allocation.from.value_or(holding.present() ? last : tick.now);
      Allotment allotment{.grant = grant,
                          .span = {std::clamp(from, last, tick.now),
                                   std::min(allocation.until.value_or(tick.now), tick.now)},
                          .is_current = !allocation.until || *allocation.until > tick.now};
      judge_allotment(allotment, *allocation.owner, devices.state_of(grant.gpu, grant.partition),
                      by_gpu[grant.gpu], allocated);
      holding.allot(std::move(allotment));
    }
  }
}

}  // namespace gputally
