#include "core/linux/tasks/task.hpp"

#include <algorithm>
#include <array>

#include "core/support/text.hpp"

namespace gputally {

bool Task::is_supervisor() const {
  constexpr std::array<std::string_view, 6> kPrograms{"slurmstepd", "condor_starter",  "pbs_mom",
                                                      "conmon",     "containerd-shim", "pause"};
  // The image of a pod's sandbox has a user of its own.
  constexpr std::uint32_t kSandboxUser = 65535;
  if (uid == kSandboxUser && comm == "pause") return true;
  if (uid != 0 || !cgroups) return false;
  // Slurm keeps a job's extern step alive with a `sleep` of its own.
  return std::ranges::count(kPrograms, comm) > 0 ||
         (comm == "sleep" && contains(cgroups->path, "/step_extern"));
}

}  // namespace gputally
