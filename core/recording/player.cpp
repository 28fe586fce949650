#include "core/recording/player.hpp"

#include "core/codec/json_parser.hpp"
#include "core/recording/format.hpp"

namespace gputally {
namespace {

constexpr std::size_t kLongestHeader = 4096;

}  // namespace

Player::Player(File file, std::string path, const Rules& rules, Log log)
    : file_(std::move(file)), path_(std::move(path)), ledger_(rules), log_(std::move(log)) {
  const std::string header = read_line(kLongestHeader);
  try {
    recording::check_header(header);
  } catch (const std::invalid_argument& error) {
    refuse(error.what());
  }
}

void Player::refuse(const std::string& problem) {
  file_.reset();
  const std::string line = line_number_ > 1 ? ", line " + std::to_string(line_number_) : "";
  throw bad_file("replay", path_ + line, problem);
}

std::string Player::read_line(std::size_t limit) {
  ++line_number_;
  std::string line;
  while (!line.ends_with('\n') && line.size() <= limit) {
    const int byte = std::getc(file_.get());
    if (byte == EOF) break;
    line += static_cast<char>(byte);
  }
  if (std::ferror(file_.get()) != 0) refuse(Errno{errno}.message());
  return line;
}

std::optional<Report> Player::next() {
  while (file_) {
    const std::string line = read_line(recording::kLongestLine);
    if (line.size() > recording::kLongestLine) refuse("longer than 16 MiB");
    if (!line.ends_with('\n')) file_.reset();
    if (trim(line).empty()) continue;
    recording::Line parsed;
    try {
      parsed = recording::parse_line(line);
    } catch (const codec::JsonTooLarge& error) {
      refuse(error.what());
    } catch (const std::invalid_argument& error) {
      if (file_) refuse(error.what());
      log_(Severity::Warning, "replay: the last line is cut short, and is left out");
      break;
    }
    const ReportInput& input = parsed.input;
    if (input.stall) return ledger_.stalled_report(*input.stall);
    for (const Snapshot& snapshot : input.snapshots) ledger_.observe(snapshot);
    if (parsed.ends_report) return ledger_.report();
  }
  return std::nullopt;
}

}  // namespace gputally
