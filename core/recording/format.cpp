#include "core/recording/format.hpp"

#include <stdexcept>
#include <utility>

#include "core/codec/json_codec.hpp"
#include "core/codec/snapshot_members.hpp"

namespace gputally::recording {
namespace {

using codec::expect;
using codec::Json;

constexpr const char* kFormat = "gputally recording";
constexpr std::string_view kOpening = R"({"snapshots":[)";
/// A covered process takes about 50 values in a snapshot, of which 7 are objects.
constexpr std::size_t kMostValues = 1'000'000;
constexpr std::size_t kMostObjects = 200'000;
constexpr unsigned kWaitBuckets = 128;
constexpr std::int64_t kLatestUnixMs = 9'000'000'000'000;  // Its nanoseconds fit in 63 bits.

/// What the ledger and the encoders take for granted of a source.
void check(const Snapshot& snapshot) {
  expect(snapshot.unix_ms >= 0 && snapshot.unix_ms <= kLatestUnixMs, "unix_ms to be a date");
  for (const ProcessSample& process : snapshot.processes) {
    for (const auto& [bucket, count] : process.waits)
      expect(bucket < kWaitBuckets, "a wait's bucket");
  }
  if (!snapshot.syscall_names) return;
  for (const std::string& name : *snapshot.syscall_names) {
    constexpr std::size_t kLongestName = 64;
    expect(!name.empty() && name.size() <= kLongestName &&
               name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") == std::string::npos,
           "the name of a syscall");
  }
}

bool is_readable(std::string_view snapshot) {
  constexpr std::size_t kAround = 64;  // Room for what a piece has around its snapshot.
  try {
    return snapshot.size() + kAround <= kLongestPiece &&
           codec::check_json(snapshot, kMostValues - kAround, kMostObjects - kAround);
  } catch (const codec::JsonTooLarge&) {
    return false;
  }
}

}  // namespace

std::string header_line() {
  return Json{{"format", kFormat}, {"version", kVersion}}.dump() + '\n';
}

void check_header(std::string_view line) {
  Json header = codec::parse_json(line, kMostValues);
  if (!header.is_object() || header["format"] != kFormat ||
      !header["version"].is_number_unsigned()) {
    throw std::invalid_argument("not a file that `gputally record` wrote");
  }
  if (const auto version = header["version"].get<std::uint64_t>(); version != kVersion) {
    throw std::invalid_argument("a recording of version " + std::to_string(version) +
                                ", and this gputally reads version " + std::to_string(kVersion) +
                                ": upgrade it");
  }
}

std::string to_line(const ReportInput& input) {
  if (input.stall) return codec::Writer::write(input).dump() + '\n';
  std::string line(kOpening);
  for (const Snapshot& snapshot : input.snapshots) {
    const std::string text = codec::Writer::write(snapshot).dump();
    if (!is_readable(text)) {
      throw std::runtime_error("record: " + std::to_string(snapshot.processes.size()) +
                               " processes are more than a snapshot holds; narrow --watch-cgroups");
    }
    line.append(line.size() > kOpening.size() ? "," : "").append(text);
  }
  return line + "]}\n";
}

LineCutter::Piece LineCutter::read(std::FILE* file, std::size_t limit) {
  constexpr int kAmongSnapshots = 2;
  const bool goes_on = std::exchange(is_in_line_, false);
  std::string text(goes_on ? kOpening : "");
  int depth = goes_on ? kAmongSnapshots : 0;
  bool is_past_snapshots = false;
  bool in_string = false;
  bool is_escaped = false;
  while (!text.ends_with('\n') && text.size() <= limit) {
    const int byte = std::getc(file);
    if (byte == EOF) break;
    if (in_string) {
      in_string = byte != '"' || is_escaped;
      is_escaped = byte == '\\' && !is_escaped;
    } else if (byte == ',' && depth == kAmongSnapshots && !is_past_snapshots &&
               text.starts_with(kOpening)) {
      is_in_line_ = true;
      return {text + "]}", false};
    } else {
      in_string = byte == '"';
      depth += (byte == '{' || byte == '[' ? 1 : 0) - (byte == '}' || byte == ']' ? 1 : 0);
      is_past_snapshots = is_past_snapshots || (byte == ']' && depth < kAmongSnapshots);
    }
    text += static_cast<char>(byte);
  }
  return {std::move(text)};
}

ReportInput parse_piece(std::string_view text) {
  auto input = codec::Reader::as<ReportInput>(codec::parse_json(text, kMostValues, kMostObjects));
  expect(input.snapshots.empty() == input.stall.has_value(), "either snapshots or a stall");
  for (const Snapshot& snapshot : input.snapshots) check(snapshot);
  if (input.stall) check(*input.stall);
  return input;
}

}  // namespace gputally::recording
