#pragma once

#include <span>

#include "core/ledger/idle_clock.hpp"

// How the time and energy of one GPU, between two snapshots, are shared among its owners.

namespace gputally {

/// One owner's part in a GPU or a partition.
struct Stake {
  std::string partition;
  Window held;
  Window allocated;
  int replicas = 0;
  std::optional<double> use;  ///< Its busy share while it held the GPU, from 0 to 1.
  std::optional<std::int64_t> memory;

  /// `share_out` fills these in.
  Nanos used{};
  Nanos wasted{};
  std::optional<std::int64_t> microjoules;
};

/// What is known of a GPU, or of a partition.
struct GpuInterval {
  Nanos elapsed{};
  Nanos measured{};  ///< The part of `elapsed` for which `use` holds.
  std::optional<double> use;
  double slice = 1;
  std::optional<std::int64_t> microjoules;  ///< Those of the whole GPU.
};

/// How long at least one of the stakes held or was allocated the GPU.
Nanos occupied_time(std::span<Stake* const> stakes);

/// Fills in the stakes, and gives the used time of the GPU or partition.
Nanos share_out(const GpuInterval& gpu, std::span<Stake* const> stakes);

}  // namespace gputally
