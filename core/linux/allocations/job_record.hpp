#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/support/clock.hpp"

namespace gputally {

/// Where the records are, below the host root. Each is named by its job's id, with `kEndedSuffix`
/// after that once the Epilog has run.
inline constexpr const char* kJobsFolder = "run/gputally/jobs";
inline constexpr const char* kEndedSuffix = ".ended";
constexpr std::size_t kLargestJobRecord = std::size_t{64} << 10U;

/// What Slurm's Prolog and Epilog know of one run of a job on this node.
struct JobRecord {
  int version = 1;
  std::string job_id;
  std::string sluid;
  std::string user;
  std::string account;
  std::string partition;
  std::vector<std::string> gpus;  ///< Ids for `find_grant`.
  std::string boot_id;
  std::optional<Nanos> from;
  std::optional<Nanos> until;
};

std::string to_text(const JobRecord& record);
/// Throws std::invalid_argument.
JobRecord parse_job_record(std::string_view text);

}  // namespace gputally
