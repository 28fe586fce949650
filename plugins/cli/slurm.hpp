#pragma once

#include <optional>
#include <string>

#include "core/support/clock.hpp"

// The commands' dealings with Slurm. CMake picks the file that defines them.

namespace gputally {

/// Makes sure that the program ends within a second, and with status 0: a Prolog or Epilog that
/// fails drains its node.
void limit_slurm_hook();

/// Records the job in this process's environment. Throws std::exception.
void run_slurm_hook(const std::string& host_root, bool is_epilog);

struct SlurmJob {
  std::string user;
  std::string account;
  Nanos allocated{};  ///< The sum over its GPUs.
};

/// What the Prolog and Epilog have recorded of a job.
std::optional<SlurmJob> find_slurm_job(const std::string& host_root, const std::string& job_id);

}  // namespace gputally
