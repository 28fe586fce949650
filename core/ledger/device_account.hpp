#pragma once

#include "core/ledger/sharing.hpp"
#include "core/ledger/tick.hpp"
#include "core/model/report.hpp"

namespace gputally {

/// Puts every second of one GPU into one of free, idle, busy and unknown, and shares it out.
struct DeviceAccount {
  /// What one snapshot shows of the GPU.
  struct Finding {
    Activity activity = Activity::Unknown;
    GpuInterval whole;
    std::map<std::string, GpuInterval> partitions;
    bool knows_all_owners = false;
  };

  void post(const Finding& finding, std::span<Stake* const> stakes, const Tick& tick);
  void write(Row& row) const;

  Readings totals;
};

}  // namespace gputally
