#include "core/recording/format.hpp"

#include <stdexcept>

#include "core/codec/json_codec.hpp"
#include "core/codec/snapshot_members.hpp"

namespace gputally::recording {
namespace {

using codec::expect;
using codec::Json;

constexpr const char* kFormat = "gputally recording";
/// A covered process takes about 50 values in a snapshot.
constexpr std::size_t kMostValues = 8'000'000;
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
  return codec::Writer::write(input).dump() + '\n';
}

ReportInput parse_line(std::string_view line) {
  auto input = codec::Reader::as<ReportInput>(codec::parse_json(line, kMostValues));
  expect(input.snapshots.empty() == input.stall.has_value(), "either snapshots or a stall");
  for (const Snapshot& snapshot : input.snapshots) check(snapshot);
  if (input.stall) check(*input.stall);
  return input;
}

}  // namespace gputally::recording
