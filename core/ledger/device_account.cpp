#include "core/ledger/device_account.hpp"

#include <algorithm>

namespace gputally {
namespace {

/// Each partition is shared out by itself, so that a busy one does not pay for an idle neighbour.
Nanos share_gpu(const DeviceAccount::Finding& finding, std::span<Stake* const> stakes) {
  const auto has_partition = [&](const Stake* one) {
    return finding.partitions.contains(one->partition);
  };
  if (finding.partitions.empty() || !std::ranges::all_of(stakes, has_partition)) {
    return share_out(finding.whole, stakes);
  }
  Nanos used{};
  for (const auto& partition : finding.partitions) {
    std::vector<Stake*> own;
    std::ranges::copy_if(stakes, std::back_inserter(own),
                         [&](const Stake* one) { return one->partition == partition.first; });
    used += share_out(partition.second, own);
  }
  return used;
}

}  // namespace

void DeviceAccount::post(const Finding& finding, std::span<Stake* const> stakes, const Tick& tick) {
  const Nanos occupied = std::min(occupied_time(stakes), tick.elapsed);
  const Nanos measured = std::min(finding.whole.measured, occupied);
  Nanos busy{};
  if (finding.activity == Activity::Active) {
    busy = occupied > Nanos{} ? measured : finding.whole.measured;
  }
  const Nanos idle = finding.activity == Activity::Idle ? measured : Nanos{};
  const Nanos free = finding.knows_all_owners ? tick.elapsed - std::max(occupied, busy) : Nanos{};
  totals.add(metric("free_seconds_total"), free.count());
  totals.add(metric("idle_seconds_total"), idle.count());
  totals.add(metric("busy_seconds_total"), busy.count());
  totals.add(metric("unknown_seconds_total"),
             (tick.gap + tick.elapsed - free - idle - busy).count());
  totals.add(metric("used_seconds_total"), share_gpu(finding, stakes).count());

  if (!finding.whole.microjoules) return;
  std::int64_t unowned = *finding.whole.microjoules;
  for (const Stake* stake : stakes) unowned -= stake->microjoules.value_or(0);
  totals.add(metric("free_energy_joules_total"), std::max<std::int64_t>(unowned, 0));
}

void DeviceAccount::write(Row& row) const {
  for (const auto& [id, total] : totals) row.set_raw(id, total);
}

}  // namespace gputally
