#include <stdexcept>

#include "plugins/cli/slurm.hpp"

namespace gputally {

void limit_slurm_hook() {}

void run_slurm_hook(const std::string& /*host_root*/, bool /*is_epilog*/) {
  throw std::invalid_argument("slurm: Slurm runs only on Linux");
}

std::optional<SlurmJob> find_slurm_job(const std::string& /*host_root*/,
                                       const std::string& /*job_id*/) {
  return std::nullopt;
}

}  // namespace gputally
