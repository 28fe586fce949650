#include "windows/pdh_query.hpp"

#include <algorithm>
#include <span>

#include "core/support/text.hpp"
#include "core/support/win32.hpp"

// These need windows.h before them.
#include <pdh.h>

namespace gputally {
namespace {

// From pdhmsg.h. PDH_STATUS is signed and these are not, so every status is converted first.
constexpr std::uint32_t kOk = 0;
constexpr std::uint32_t kNewData = 1;
constexpr std::uint32_t kNoInstance = 0x800007D1;
constexpr std::uint32_t kMoreData = 0x800007D2;
constexpr std::uint32_t kNoData = 0x800007D5;
constexpr std::uint32_t kNoObject = 0xC0000BB8;
constexpr std::uint32_t kNoCounter = 0xC0000BB9;
constexpr std::uint32_t kInvalidItem = 0xC0000BBA;
constexpr std::uint32_t kInvalidArgument = 0xC0000BBD;
constexpr std::uint32_t kInvalidData = 0xC0000BC6;
constexpr std::uint32_t kAccessDenied = 0xC0000BDB;
constexpr std::uint32_t kTimeout = 0xC0000BFE;

constexpr int kAttempts = 4;
constexpr DWORD kLargestArray = DWORD{64} << 20U;

std::uint32_t code(PDH_STATUS status) {
  return static_cast<std::uint32_t>(status);
}

/// There is nothing to count, which is no fault.
bool is_absence(std::uint32_t status) {
  return status == kNoInstance || status == kNoData || status == kNoObject || status == kNoCounter;
}

/// There is no answer this time, which is no fault either.
bool is_miss(std::uint32_t status) {
  return status == kTimeout || status == kInvalidData || status == kInvalidItem ||
         status == kMoreData;
}

Health explain(std::string_view what, std::uint32_t status) {
  if (status == kAccessDenied) {
    return {Status::Denied, Cause::CounterAccess,
            "add this account to the group Performance Monitor Users"};
  }
  if (is_absence(status)) {
    return {Status::Absent, Cause::NoDevice,
            "there is no " + std::string(what) + ": it needs a WDDM 2.0 driver"};
  }
  return {Status::Failed, Cause::CountersBroken,
          std::string(what) + " gives status 0x" + hex(status, 8)};
}

}  // namespace

PdhQuery::~PdhQuery() {
  if (query_ != nullptr) ::PdhCloseQuery(query_);
}

void PdhQuery::add_missing() {
  health_ = {};
  if (query_ == nullptr) {
    if (const auto status = code(::PdhOpenQueryW(nullptr, 0, &query_)); status != kOk) {
      query_ = nullptr;
      health_ = explain("PDH", status);
      return;
    }
  }
  for (std::size_t i = 0; i < kCounters.size(); ++i) {
    if (counters_.at(i) != nullptr) continue;
    const std::string_view path = kCounters.at(i).path;
    const std::wstring wide(path.begin(), path.end());
    const auto status = code(::PdhAddEnglishCounterW(query_, wide.c_str(), 0, &counters_.at(i)));
    if (status == kOk) continue;
    counters_.at(i) = nullptr;
    if (health_.status == Status::Ok) health_ = explain(path, status);
  }
  const bool has_some = std::ranges::any_of(counters_, [](void* one) { return one != nullptr; });
  if (has_some && health_.status == Status::Absent) health_.status = Status::Ok;
}

std::uint32_t PdhQuery::read(void* counter, std::vector<RawItem>& items) {
  // After a buffer that was too short, the size that comes back cannot be trusted, so each attempt
  // starts again from no buffer.
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    DWORD size = 0;
    DWORD count = 0;
    auto status = code(::PdhGetRawCounterArrayW(counter, &size, &count, nullptr));
    if (status != kMoreData || size > kLargestArray) return status;
    buffer_.resize(size / sizeof(std::uint64_t) + 1);
    auto* array = reinterpret_cast<PDH_RAW_COUNTER_ITEM_W*>(buffer_.data());
    status = code(::PdhGetRawCounterArrayW(counter, &size, &count, array));
    if (status == kMoreData || status == kInvalidArgument) continue;
    if (status != kOk) return status;
    for (const PDH_RAW_COUNTER_ITEM_W& item : std::span(array, count)) {
      const bool valid = item.RawValue.CStatus == kOk || item.RawValue.CStatus == kNewData;
      items.push_back(
          {to_utf8(item.szName),
           valid ? std::optional<std::int64_t>(item.RawValue.FirstValue) : std::nullopt});
    }
    return kOk;
  }
  return kMoreData;
}

PdhQuery::Output PdhQuery::collect(Nanos now) {
  const auto missing = [&] {
    return static_cast<std::size_t>(std::ranges::count(counters_, nullptr));
  };
  if (missing() > 0 && retry_.due(now)) {
    add_missing();
    retry_.note_attempt(now);
  }
  Output output{.health = health_};
  if (missing() == counters_.size()) return output;

  // Says whether there was an answer, be it an empty one.
  const auto answered = [&](std::string_view what, std::uint32_t status) {
    if (status == kOk || is_absence(status)) return true;
    if (!is_miss(status)) output.health = explain(what, status);
    ++output.misses;
    return false;
  };
  const auto status = code(::PdhCollectQueryData(query_));
  output.frame.missed = !answered("the query", status);
  for (std::size_t i = 0; status == kOk && i < kCounters.size(); ++i) {
    const CounterInfo& counter = kCounters.at(i);
    if (counters_.at(i) == nullptr) continue;
    const bool known = answered(counter.path, read(counters_.at(i), output.frame.items.at(i)));
    if (!known && counter.of == CounterInfo::Of::GpuEngine) output.frame.missed = true;
  }
  return output;
}

}  // namespace gputally
