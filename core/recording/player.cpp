#include "core/recording/player.hpp"

#include "core/codec/json_parser.hpp"

namespace gputally {
namespace {

constexpr std::size_t kLongestHeader = 4096;

}  // namespace

Player::Player(File file, std::string path, const Rules& rules, Log log)
    : file_(std::move(file)), path_(std::move(path)), ledger_(rules), log_(std::move(log)) {
  const std::string header = read_piece(kLongestHeader).text;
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

recording::LineCutter::Piece Player::read_piece(std::size_t limit) {
  if (is_at_line_start_) ++line_number_;
  auto piece = cutter_.read(file_.get(), limit);
  is_at_line_start_ = piece.ends_line;
  if (std::ferror(file_.get()) != 0) refuse(Errno{errno}.message());
  return piece;
}

std::optional<Report> Player::next() {
  while (file_) {
    const auto [text, ends_line] = read_piece(recording::kLongestPiece);
    if (text.size() > recording::kLongestPiece) refuse("longer than 16 MiB");
    if (ends_line && !text.ends_with('\n')) file_.reset();
    if (trim(text).empty()) continue;
    ReportInput input;
    try {
      input = recording::parse_piece(text);
    } catch (const codec::JsonTooLarge& error) {
      refuse(error.what());
    } catch (const std::invalid_argument& error) {
      if (file_) refuse(error.what());
      log_(Severity::Warning, "replay: the last line is cut short, and is left out");
      break;
    }
    if (input.stall) return ledger_.stalled_report(*input.stall);
    for (const Snapshot& snapshot : input.snapshots) ledger_.observe(snapshot);
    if (ends_line) return ledger_.report();
  }
  return std::nullopt;
}

}  // namespace gputally
