#pragma once

#include <cstdio>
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
constexpr std::size_t kLongestPiece = std::size_t{16} << 20U;

/// Throws std::runtime_error if a snapshot passes the limits of `parse_piece`.
std::string to_line(const ReportInput& input);

/// Cuts lines between their snapshots, so that a report may have any number of them. Each piece
/// reads as a line with one snapshot.
class LineCutter {
 public:
  struct Piece {
    std::string text;  ///< It has its line's newline, if that has one and ends here.
    bool ends_line = true;
  };

  /// The text is empty at the end of the file, and longer than `limit` if it was cut short there.
  Piece read(std::FILE* file, std::size_t limit);

 private:
  bool is_in_line_ = false;
};

ReportInput parse_piece(std::string_view text);

}  // namespace gputally::recording
