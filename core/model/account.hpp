#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/model/snapshot.hpp"

// What a ledger keeps across a restart, and what it leaves of an owner that has ended.

namespace gputally {

struct SavedClock {
  Nanos idle_for{};
  Nanos covered_until{};
  std::optional<Nanos> last_named;
};

/// One owner or process on one GPU.
struct SavedHolding {
  Readings totals;
  SavedClock clock;
  bool held = false;
  bool allocated = false;
  /// Hashes of its clients' PIDs, and of their memory and counters. They tell whether the holders
  /// are the same after a restart, and whether they have worked meanwhile.
  std::uint64_t holders = 0;
  std::uint64_t counters = 0;
  std::optional<double> most_watts;
};
using SavedHoldings = std::map<std::string, SavedHolding>;

/// All that an owner has had of the GPUs. It is the owner's receipt once the owner has ended.
struct OwnerAccount {
  Owner owner;
  std::string label;
  /// When it first and last held or was allocated a GPU.
  std::int64_t from_unix_ms = 0;
  std::int64_t until_unix_ms = 0;
  SavedHoldings gpus;
  std::map<std::string, Nanos> limited;  ///< The time for each word of `limited_by`.
};

/// What tells, from a GPU's energy counter, whether it worked while nobody looked.
struct SavedPower {
  Nanos until{};
  std::optional<std::int64_t> microjoules;
  std::optional<double> resting_watts;
};

struct SavedDevice {
  Readings totals;
  SavedClock clock;
  SavedPower power;
};

struct Checkpoint {
  Nanos time{};
  std::map<std::string, SavedDevice> devices;
  std::vector<OwnerAccount> owners;
  std::map<std::int64_t, SavedHoldings> processes;  ///< By PID.
};

}  // namespace gputally
