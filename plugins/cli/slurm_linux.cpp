#include <sys/time.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <stdexcept>
#include <tuple>

#include "core/linux/allocations/slurm_hooks.hpp"
#include "plugins/cli/slurm.hpp"

namespace gputally {

void limit_slurm_hook() {
  std::ignore = std::signal(SIGPIPE, SIG_IGN);
  std::ignore = std::signal(SIGALRM, [](int /*signal*/) { ::_exit(0); });
  const itimerval limit{.it_value = {.tv_usec = 900'000}};
  ::setitimer(ITIMER_REAL, &limit, nullptr);
}

void run_slurm_hook(const std::string& host_root, bool is_epilog) {
  if (::getuid() != 0) throw std::invalid_argument("slurm: only root may record a job");
  const auto variable = [](const char* name) {
    const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): there is one thread.
    return std::string(value != nullptr ? value : "");
  };
  record_job(host_root, variable, is_epilog);
}

std::optional<SlurmJob> find_slurm_job(const std::string& host_root, const std::string& job_id) {
  const auto record = find_job_record(host_root, job_id);
  if (!record || !record->from || !record->until || record->gpus.empty()) return std::nullopt;
  return SlurmJob{record->user, record->account,
                  (*record->until - *record->from) * std::ssize(record->gpus)};
}

}  // namespace gputally
