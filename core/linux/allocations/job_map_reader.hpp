#pragma once

#include "core/linux/allocations/query.hpp"

namespace gputally {

/// The job ids in one file of the folder that `read_job_map` reads.
std::vector<std::string> parse_job_map(std::string_view text);

/// Reads a folder in dcgm-exporter's format. It has a file for each GPU's index, or `0.3` for a MIG
/// instance, with one job id on each line.
void read_job_map(const std::string& folder, const AllocationQuery& query,
                  AllocationRecords& found);

}  // namespace gputally
