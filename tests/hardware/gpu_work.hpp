#pragma once

#include <functional>
#include <string>

#include "plan.hpp"

// Real work on CUDA's first device, through the driver's own library. CUDA does not survive a fork,
// so each of these is for a process of its own. A failure throws, with the call and its error.

namespace gputally::hardware {

/// What a job measured of itself.
struct Truth {
  Micros elapsed = 0;
  Micros on_engine = 0;      ///< How long its kernels had the GPU.
  Micros waited = 0;         ///< How long it waited for its kernels and copies.
  Micros longest_pause = 0;  ///< The longest time in which it had neither under way.
  std::int64_t bytes_copied = 0;
};

std::string pci_address_of_gpu();

/// Prepares the job, calls `wait_for_start`, and then works for `length`.
Truth run_job(const Job& job, Micros length, const std::function<void()>& wait_for_start);

}  // namespace gputally::hardware
