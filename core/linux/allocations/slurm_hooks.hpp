#pragma once

#include <functional>
#include <string>

#include "core/linux/allocations/job_record.hpp"

namespace gputally {

/// Gives a variable of Slurm's environment. It is empty if there is none.
using Environment = std::function<std::string(const char* name)>;

/// Records that the job in `environment` begins or, with `has_ended`, ends. Throws std::exception.
void record_job(const std::string& host_root, const Environment& environment, bool has_ended);

/// The record of a job that runs or has lately ended.
std::optional<JobRecord> find_job_record(const std::string& host_root, const std::string& job_id);

}  // namespace gputally
