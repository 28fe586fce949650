#include "core/recording/format.hpp"

#include <stdexcept>

#include "core/codec/json_codec.hpp"
#include "core/codec/snapshot_members.hpp"

namespace gputally::recording {
namespace {

using codec::expect;
using codec::Json;

constexpr const char* kFormat = "gputally recording";
/// The key of a snapshot whose report is on a later line.
constexpr const char* kEarly = "early_snapshot";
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

/// Absent if no reader would take it.
std::optional<std::string> readable_line(const Json& json) {
  std::string line = json.dump() + '\n';
  if (line.size() > kLongestLine) return std::nullopt;
  try {
    codec::check_json(line, kMostValues, kMostObjects);
  } catch (const codec::JsonTooLarge&) {
    return std::nullopt;
  }
  return line;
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

std::string to_lines(const ReportInput& input) {
  if (auto line = readable_line(codec::Writer::write(input))) return std::move(*line);
  std::string lines;
  for (const Snapshot& snapshot : input.snapshots) {
    const auto line = readable_line(&snapshot == &input.snapshots.back()
                                        ? codec::Writer::write(ReportInput{{snapshot}})
                                        : Json{{kEarly, codec::Writer::write(snapshot)}});
    if (!line) {
      throw std::runtime_error("record: " + std::to_string(snapshot.processes.size()) +
                               " processes are more than a line holds; narrow --watch-cgroups");
    }
    lines += *line;
  }
  return lines;
}

Line parse_line(std::string_view line) {
  const Json json = codec::parse_json(line, kMostValues, kMostObjects);
  const bool is_early = json.contains(kEarly);
  auto input = codec::Reader::as<ReportInput>(json);
  if (is_early) input.snapshots.push_back(codec::Reader::as<Snapshot>(json[kEarly]));
  expect(input.snapshots.empty() == input.stall.has_value(), "either snapshots or a stall");
  for (const Snapshot& snapshot : input.snapshots) check(snapshot);
  if (input.stall) check(*input.stall);
  return {std::move(input), !is_early};
}

}  // namespace gputally::recording
