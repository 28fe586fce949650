#pragma once

#include <cstdint>
#include <map>
#include <optional>

#include "core/gpu/nvml/library.hpp"

namespace gputally::nvml {

/// The processes that have a context on one GPU.
struct ProcessList {
  std::map<std::uint32_t, std::optional<std::int64_t>> bytes_by_pid;
  /// The driver answered, so a process that is not here has no context.
  bool complete = false;
  /// MPS clients' work is reported as their server's, so nobody's own can be told.
  bool has_mps_clients = false;
  std::int64_t rejected = 0;  ///< Entries that could not be real.
};

/// Compute, graphics and MPS processes, merged. `device` may be a MIG instance.
ProcessList list_processes(const Library& library, Device device);

}  // namespace gputally::nvml
