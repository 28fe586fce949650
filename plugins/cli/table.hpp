#pragma once

#include <string>

#include "core/model/report.hpp"

namespace gputally {

/// The report for a person: the longest idle holder, the GPUs, their holders, owners and processes.
/// A `width` of 0 is no limit.
std::string to_table(const Report& report, std::size_t width);

}  // namespace gputally
