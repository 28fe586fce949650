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

/// A covered process takes about 1 KiB in a snapshot.
constexpr std::size_t kLongestLine = std::size_t{16} << 20U;

/// One line, unless that would pass the limits of `parse_line`: then each snapshot has a line.
/// Throws std::runtime_error if a single snapshot passes them.
std::string to_lines(const ReportInput& input);

struct Line {
  ReportInput input;
  bool ends_report = true;  ///< False if the next line has more snapshots for the same report.
};
Line parse_line(std::string_view line);

}  // namespace gputally::recording
