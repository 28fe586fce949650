#pragma once

#include <array>
#include <string>
#include <string_view>

#include "core/model/account.hpp"

// A file of receipts has a header line and then one JSON array for each receipt. docs/account.md
// has the format. Arrays are read several times as fast as objects.

namespace gputally::store {

inline constexpr std::string_view kReceiptsHeader = R"({"gputally_receipts":1})";
constexpr std::size_t kLargestReceipts = std::size_t{256} << 20U;
constexpr std::size_t kLongestReceipt = std::size_t{64} << 10U;

/// The totals of a receipt, in the order in which they are stored.
inline constexpr std::array kReceiptMetrics{
    metric("allocated_seconds_total"), metric("held_seconds_total"),
    metric("busy_seconds_total"),      metric("idle_seconds_total"),
    metric("unopened_seconds_total"),  metric("unknown_seconds_total"),
    metric("used_seconds_total"),      metric("wasted_seconds_total"),
    metric("energy_joules_total"),     metric("memory_peak_bytes")};

/// The name of the file for receipts that are written at that time: `receipts-2026-01-31.jsonl`.
std::string receipts_name(std::int64_t unix_ms);
bool is_receipts_name(std::string_view name);

std::string to_line(const OwnerAccount& account);
/// It is absent if the line is torn.
std::optional<OwnerAccount> parse_receipt(std::string_view line);

/// What tells one life of an owner from all others, within one writer's folder.
inline std::pair<std::string, std::int64_t> life_of(const OwnerAccount& account) {
  return {account.owner.key(), account.from_unix_ms};
}

}  // namespace gputally::store
