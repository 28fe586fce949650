#pragma once

#include <string>

#include "core/model/report.hpp"
#include "plugins/cli/screen.hpp"

namespace gputally {

/// The report for a person: the longest idle holder, the GPUs, their holders, owners and processes.
std::string to_table(const Report& report, Screen screen);

}  // namespace gputally
