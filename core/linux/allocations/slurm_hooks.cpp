#include "core/linux/allocations/slurm_hooks.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "core/linux/allocations/gres_parser.hpp"
#include "core/linux/host/host.hpp"
#include "core/support/boot_id.hpp"
#include "core/support/text.hpp"
#include "core/support/trusted_file.hpp"

namespace gputally {
namespace {

namespace fs = std::filesystem;

/// An ended job's record is the evidence that its processes are left over.
constexpr std::size_t kMostEndedJobs = 256;

std::string gres_conf(const Directory& root, const Environment& environment) {
  const std::string beside = fs::path(environment("SLURM_CONF")).parent_path().relative_path();
  for (const std::string& folder : {beside, std::string("run/slurm/conf"), std::string("etc/slurm"),
                                    std::string("etc/slurm-llnl"), std::string("usr/local/etc")}) {
    if (folder.empty()) continue;
    if (auto text = root.read(folder + "/gres.conf")) return std::move(*text);
  }
  return {};
}

/// `SLURM_JOB_GPUS` has positions in the node's GRES list, which are neither minors nor indexes.
std::vector<std::string> allocated_gpus(const Directory& root, const Environment& environment) {
  const std::string positions = environment("SLURM_JOB_GPUS");
  if (positions.empty()) return {};
  const std::vector<std::string> list =
      parse_gres_conf(gres_conf(root, environment), environment("SLURMD_NODENAME"),
                      root.read("proc/driver/nvidia-caps/mig-minors").or_empty());
  std::vector<std::string> gpus;
  for (const std::string_view word : split(positions, ',')) {
    const auto position = parse_number<std::size_t>(word);
    if (!position) {
      gpus.emplace_back(word);  // With `Flags=env_uuid` they are UUIDs.
    } else if (list.empty()) {
      gpus.push_back('#' + std::string(word));
    } else if (*position < list.size()) {
      gpus.push_back(list[*position]);
    }
  }
  return gpus;
}

void forget_old_jobs(const fs::path& folder) {
  std::vector<std::pair<fs::file_time_type, fs::path>> ended;
  std::error_code ignored;  // Another job's Epilog may be doing the same.
  for (const fs::directory_entry& file : fs::directory_iterator(folder)) {
    if (file.path().extension() == kEndedSuffix) {
      ended.emplace_back(file.last_write_time(ignored), file.path());
    }
  }
  std::ranges::sort(ended, std::greater());
  for (std::size_t i = kMostEndedJobs; i < ended.size(); ++i) fs::remove(ended[i].second, ignored);
}

}  // namespace

std::optional<JobRecord> find_job_record(const std::string& host_root, const std::string& job_id) {
  if (!parse_number<std::uint64_t>(job_id)) return std::nullopt;
  for (const char* suffix : {kEndedSuffix, ""}) {
    const auto text = read_if_only_root_writes(
        host_root, std::string(kJobsFolder) + '/' + job_id + suffix, kLargestJobRecord);
    try {
      if (text) return parse_job_record(*text);
    } catch (const std::invalid_argument&) {
      break;
    }
  }
  return std::nullopt;
}

void record_job(const std::string& host_root, const Environment& environment, bool has_ended) {
  const std::string id = environment("SLURM_JOB_ID");
  if (id != std::to_string(parse_number<std::uint64_t>(id).value_or(0))) {
    throw std::invalid_argument("SLURM_JOB_ID is not a number: run this from a Prolog or Epilog");
  }
  const auto root = open_host_directory(host_root);
  JobRecord record{.job_id = id,
                   .sluid = environment("SLURM_JOB_SLUID"),
                   .user = environment("SLURM_JOB_USER"),
                   .account = environment("SLURM_JOB_ACCOUNT"),
                   .partition = environment("SLURM_JOB_PARTITION"),
                   .gpus = allocated_gpus(*root, environment),
                   .boot_id = boot_id_of(*root)};
  if (record.account == "(null)") record.account.clear();
  if (has_ended) {
    record = find_job_record(host_root, id).value_or(record);
    if (!record.until) record.until = monotonic_now();
  } else {
    record.from = monotonic_now();
  }

  ::umask(S_IWGRP | S_IWOTH);
  const fs::path folder = fs::path(host_root) / kJobsFolder;
  fs::create_directories(folder);
  const fs::path partial = folder / ('.' + id);
  std::ofstream file(partial);
  if (!(file << to_text(record)).flush()) {
    throw std::system_error(errno, std::generic_category(), partial.string());
  }
  fs::rename(partial, folder / (id + (has_ended ? kEndedSuffix : "")));
  fs::remove(folder / (id + (has_ended ? "" : kEndedSuffix)));
  if (has_ended) forget_old_jobs(folder);
}

}  // namespace gputally
