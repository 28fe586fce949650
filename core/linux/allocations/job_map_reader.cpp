#include "core/linux/allocations/job_map_reader.hpp"

#include "core/linux/allocations/record_file.hpp"
#include "core/linux/host/capabilities.hpp"
#include "core/support/text.hpp"

namespace gputally {
namespace {

constexpr std::size_t kLargestJobMapFile = std::size_t{64} << 10U;
constexpr std::size_t kMostMappedJobs = 1024;

/// The GPUs' ids by job.
std::map<std::string, std::vector<std::string>> read_files(const std::string& folder,
                                                           AllocationRecords& found) {
  const CallersRights rights;
  const auto directory = Directory::open(folder);
  const auto names = directory ? directory->list(".") : directory.error();
  if (!names) {
    found.note_error(folder.substr(folder.starts_with('/') ? 1 : 0), names.error().message(),
                     Status::Failed);
    return {};
  }
  found.has_scheduler = true;
  std::map<std::string, std::vector<std::string>> jobs;
  for (const std::string& name : *names) {
    std::string_view instance = name;
    const std::string index(take_until(instance, '.'));
    if (!parse_number<std::uint32_t>(index)) continue;
    if (!instance.empty() && !parse_number<std::uint32_t>(instance)) continue;
    const std::string id =
        "index" + index + (instance.empty() ? "" : "/gi") + std::string(instance);
    const std::string text = read_record_file(folder, name, kLargestJobMapFile, found).value_or("");
    for (const std::string& job : parse_job_map(text)) {
      if (jobs.size() < kMostMappedJobs) jobs[job].push_back(id);
    }
  }
  return jobs;
}

}  // namespace

std::vector<std::string> parse_job_map(std::string_view text) {
  std::vector<std::string> jobs;
  strip_prefix(text, "\xEF\xBB\xBF");
  for (std::string_view line : split(text, '\n')) {
    // PBS writes its server's name after a job's number.
    std::string_view word = take_word(line);
    std::string job = printable(take_until(word, '.'));
    if (!job.empty() && !job.starts_with('#')) jobs.push_back(std::move(job));
  }
  return jobs;
}

void read_job_map(const std::string& folder, const AllocationQuery& query,
                  AllocationRecords& found) {
  for (auto& [job, ids] : read_files(folder, found)) {
    const std::string claim = job_claim(job);
    const auto is_same = [&](const AllocationRecord& one) { return one.owner->claim == claim; };
    if (std::ranges::any_of(found.records, is_same)) continue;
    const auto cgroup = query.cgroups().find(job);
    const CgroupPath path = cgroup != query.cgroups().end()
                                ? cgroup->second.parsed
                                : CgroupPath{.names = CgroupPath::Names::Job,
                                             .scheduler = "job",
                                             .job_id = job,
                                             .is_host_job = true};
    const std::string user = path.job_uid ? query.names.user(*path.job_uid) : "";
    found.records.push_back(
        {std::make_shared<Owner>(name_owner(path, {}, user, {})), std::move(ids)});
  }
}

}  // namespace gputally
