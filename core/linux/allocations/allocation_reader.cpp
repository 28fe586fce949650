#include "core/linux/allocations/allocation_reader.hpp"

#include "core/linux/allocations/job_map_reader.hpp"
#include "core/linux/allocations/kubelet_reader.hpp"
#include "core/linux/allocations/slurm_reader.hpp"

namespace gputally {

/// Only the worker touches this, because a file or a task's environment may be slow to read.
struct AllocationReader::Schedulers {
  std::shared_ptr<const Host> host;
  std::string job_map;
  KubeletReader kubelet;
  SlurmReader slurm;

  AllocationRecords read() {
    NameFileReader names(*host->root, host->is_own_root);
    std::optional<OwnerCgroups> cgroups;
    const AllocationQuery query{*host, names, [&]() -> const OwnerCgroups& {
                                  return cgroups ? *cgroups
                                                 : cgroups.emplace(find_owner_cgroups(*host));
                                }};
    AllocationRecords found;
    kubelet.read(query, found);
    slurm.read(query, found);
    if (!job_map.empty()) read_job_map(job_map, query, found);
    return found;
  }
};

AllocationReader::AllocationReader(std::shared_ptr<const Host> host, std::string job_map,
                                   Nanos deadline)
    : schedulers_(std::make_shared<Schedulers>(Schedulers{std::move(host), std::move(job_map)})),
      deadline_(deadline) {}

Read<AllocationRecords> AllocationReader::read() {
  auto outcome = worker_.run(deadline_, [schedulers = schedulers_] { return schedulers->read(); });
  if (!outcome.answer) {
    // Allocations seldom change, so one slow read must not end them all.
    constexpr std::chrono::seconds kKeepLast{15};
    return {.value = monotonic_now() - last_at_ < kKeepLast ? last_ : std::nullopt,
            .health = unanswered(
                outcome, {Status::Stalled, Cause::Blocked, "a scheduler's file is slow to read"})};
  }
  last_ = outcome.answer;
  last_at_ = outcome.at;
  Health health = outcome.answer->health;
  if (!outcome.answer->has_scheduler) {
    health = {Status::Absent, Cause::TurnedOff,
              "no kubelet, Slurm Prolog or --job-map-dir says who was given a GPU"};
  }
  const std::int64_t unusable = outcome.answer->unusable;
  return {std::move(outcome.answer), outcome.at, std::move(health), unusable};
}

}  // namespace gputally
