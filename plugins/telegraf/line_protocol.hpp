#pragma once

#include <string>

#include "core/model/report.hpp"

namespace gputally {

/// One line for each row: measurement `gputally_<kind>`, labels as tags, and numbers as fields.
std::string to_line_protocol(const Report& report);

}  // namespace gputally
