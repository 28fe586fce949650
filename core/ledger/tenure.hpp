#pragma once

#include "core/ledger/owner_ledger.hpp"

namespace gputally {

/// One client, and the owner that it counts toward.
struct Occupant {
  const ClientSample* client;
  const Owner* owner;
  Holding* holding;
  bool worked = false;
};

/// Joins what the schedulers gave out with who holds the GPUs, and tells each owner's holding.
void post_allocations(const std::vector<AllocationSample>& allocations,
                      const std::vector<Occupant>& occupants, const DeviceLedger& devices,
                      OwnerLedger& owners, const Tick& tick);

}  // namespace gputally
