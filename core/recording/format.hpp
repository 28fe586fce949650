#pragma once

#include <string>
#include <string_view>

#include "core/model/snapshot.hpp"

// The lines of a recording: a header, and then the input for each report. docs/recordings.md
// describes them. Those that parse throw std::invalid_argument, saying what is wrong.

namespace gputally::recording {

/// Rises only with a change that an older reader would misread: readers skip what they do not know.
constexpr int kVersion = 1;

std::string header_line();
void check_header(std::string_view line);

std::string to_line(const ReportInput& input);
ReportInput parse_line(std::string_view line);

}  // namespace gputally::recording
