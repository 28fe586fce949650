#pragma once

#include <cstdint>
#include <map>
#include <optional>

#include "core/gpu/nvml/child/gpu_calls.hpp"

namespace gputally::nvml {

/// The processes that have a context on one GPU or MIG instance.
struct ProcessList {
  struct Process {
    std::optional<std::int64_t> bytes;
    bool computes = false;
    /// The driver reports the work of an MPS client as its server's.
    bool is_mps_client = false;
  };

  std::map<std::uint32_t, Process> by_pid;
  /// After Code::Success, a process that is not here has no context.
  Code code = Code::Success;
  std::int64_t rejected = 0;  ///< The entries that could not be real.
};

/// Merges the lists of compute, graphics and MPS processes.
ProcessList list_processes(GpuCalls& gpu);

}  // namespace gputally::nvml
