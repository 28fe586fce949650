#pragma once

#include <string>

#include "core/model/report.hpp"

namespace gputally {

/// One flat JSON object for each row and line.
std::string to_json_lines(const Report& report);

}  // namespace gputally
