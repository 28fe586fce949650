#include "core/linux/allocations/slurm_reader.hpp"

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "core/linux/allocations/record_file.hpp"
#include "core/linux/host/proc_parsers.hpp"
#include "core/support/boot_id.hpp"
#include "core/support/text.hpp"

namespace gputally {
namespace {

/// A job with an extern step has its cgroup until it ends. Any other has none between its steps.
constexpr std::chrono::minutes kExpiryWithExternStep{1};
constexpr std::chrono::minutes kExpiry{10};
constexpr std::size_t kMostJobs = 4096;

std::shared_ptr<const Owner> owner_of(const JobRecord& record, std::string array_task = {}) {
  Owner owner = name_owner(parse_cgroup_path("/slurm/job_" + record.job_id), {}, {}, {});
  owner.user = record.user;
  owner.account = record.account;
  owner.partition = record.partition;
  owner.array_task = std::move(array_task);
  return std::make_shared<Owner>(std::move(owner));
}

/// A job can forge its environment, so nothing but two numbers is taken from there.
std::string array_task_in(std::string_view environment) {
  const auto job = parse_number<std::uint32_t>(find_variable(environment, "SLURM_ARRAY_JOB_ID"));
  const auto task = parse_number<std::uint32_t>(find_variable(environment, "SLURM_ARRAY_TASK_ID"));
  return job && task ? std::to_string(*job) + '_' + std::to_string(*task) : "";
}

}  // namespace

void SlurmReader::look_at(const AllocationQuery& query, Job& job, Nanos now) {
  const auto& cgroups = query.cgroups();
  auto cgroup = cgroups.find(job.record.job_id);
  if (cgroup == cgroups.end()) cgroup = cgroups.find(job.record.sluid);
  job.has_cgroup = cgroup != cgroups.end();
  if (!job.has_cgroup) return;
  job.last_seen = now;
  if (job.has_read_environment) return;
  const Directory& root = *query.host.root;
  const std::string directory = cgroup->second.directory();
  job.had_extern_step = static_cast<bool>(root.status(directory + "/step_extern"));
  // On v2 a step's tasks are below `user`. On v1 they are in the step's own cgroup.
  auto pid = some_process(root, directory, "step_batch/user");
  if (!pid && !query.host.cgroup_mounts(CgroupOrigin::Top).memory.empty()) {
    pid = some_process(root, directory, "step_batch");
  }
  if (!pid) return;
  const std::string environment =
      query.host.proc->read(std::to_string(*pid) + "/environ").or_empty();
  job.has_read_environment = find_variable(environment, "SLURM_JOB_ID") == job.record.job_id;
  if (job.has_read_environment) job.owner = owner_of(job.record, array_task_in(environment));
}

bool SlurmReader::has_expired(const Job& job, Nanos now) const {
  if (job.record.until || job.has_cgroup) return false;
  if (now - job.last_seen > (job.had_extern_step ? kExpiryWithExternStep : kExpiry)) return true;
  // Slurm has given one of its GPUs to a later job.
  return std::ranges::any_of(jobs_, [&](const auto& entry) {
    const JobRecord& other = entry.second.record;
    return other.from > job.last_seen &&
           std::ranges::find_first_of(other.gpus, job.record.gpus) != other.gpus.end();
  });
}

void SlurmReader::read(const AllocationQuery& query, AllocationRecords& found) {
  const Nanos now = monotonic_now();
  auto before = std::exchange(jobs_, {});
  auto names = query.host.root->list(kJobsFolder);
  if (!names) return;
  found.has_scheduler = true;
  if (!boot_id_) boot_id_ = boot_id_of(*query.host.root);
  names->resize(std::min(names->size(), kMostJobs));
  for (std::size_t i = 0; i < names->size(); ++i) {
    const std::string name = (*names)[i];
    auto known = before.extract(name);
    if (known && known.mapped().record.until) {
      jobs_.insert(std::move(known));
      continue;
    }
    if (name.starts_with('.')) continue;
    const std::string path = std::string(kJobsFolder) + '/' + name;
    const auto text = read_record_file(query.host.root_path, path, kLargestJobRecord, found);
    // The job's Epilog may have replaced the file since the folder was listed.
    if (!text && !name.ends_with(kEndedSuffix)) names->push_back(name + kEndedSuffix);
    if (!text) continue;
    try {
      const JobRecord record = parse_job_record(*text);
      if (record.boot_id != *boot_id_) continue;
      const bool is_same_run = known && known.mapped().record.from == record.from;
      Job& job = jobs_[name] = is_same_run
                                   ? std::move(known.mapped())
                                   : Job{record, owner_of(record), record.from.value_or(now)};
      if (!record.until) look_at(query, job, now);
    } catch (const std::invalid_argument& error) {
      found.note_error(path, error.what(), Status::Failed);
    }
  }
  for (const auto& [name, job] : jobs_) {
    // For an instant the Epilog leaves a job both of its files.
    if (has_expired(job, now) || jobs_.contains(name + kEndedSuffix)) continue;
    // Without a Prolog, nothing tells since when the job had its GPUs.
    found.records.push_back({job.owner,
                             job.record.from ? job.record.gpus : std::vector<std::string>(),
                             job.record.from, job.record.until});
  }
}

}  // namespace gputally
