#pragma once

#include <array>
#include <optional>
#include <span>
#include <vector>

#include "core/ledger/counter_deltas.hpp"
#include "core/model/report.hpp"
#include "core/model/snapshot.hpp"

namespace gputally {

/// The fields of one row, rolled up from its contributors as the catalogue says.
///
/// For each snapshot: `post` every contributor, then `end_sample`. For each report, which may span
/// many snapshots: `write` or `fold_into`, then `end_report`.
class RowFields {
 public:
  /// Where a counter starts. A row of one contributor shows that contributor's own total. A row
  /// whose members come and go starts at 0, so that a newcomer's past never looks like a burst.
  enum class Start : std::uint8_t { AtReading, AtZero };

  explicit RowFields(Start start = Start::AtZero) : start_(start) {}

  void post(std::span<const Change> changes);
  void post(const Change& change) { post(std::span(&change, 1)); }
  void post_level(Metric metric, std::int64_t level) { post(Change{metric, level}); }
  /// `elapsed` is 0 where the snapshot is to give no rates.
  void end_sample(Nanos elapsed);

  void write(Row& row) const;
  /// Moves the totals to `other` and adds the rest to it. `shown`: earlier reports had a row for
  /// this account, so only the latest growth is left to hand over.
  void fold_into(RowFields& other, bool shown);
  void end_report();

  /// Whether the latest snapshot had that level.
  [[nodiscard]] bool has(Metric metric) const { return find_known(metric) != nullptr; }
  /// Whether any total grew since the last report.
  [[nodiscard]] bool grew() const;

 private:
  struct Entry {
    Metric metric;
    bool posted = false;     ///< In this snapshot.
    bool timed = false;      ///< Some contributor's growth in this snapshot is known.
    bool known = false;      ///< A level: in the latest snapshot. A total: since the last report.
    std::int64_t step = 0;   ///< This snapshot's level or growth.
    std::int64_t value = 0;  ///< The level or total to show.
    std::int64_t fresh = 0;  ///< Growth since the last report.
    std::int64_t rated = 0;  ///< The part of it that was timed.
    Nanos blind{};           ///< The part of `span_` that was not.
    std::optional<double> folded_rate;
  };

  Entry& entry(Metric metric);
  [[nodiscard]] const Entry* find_known(Metric metric) const;
  /// In steps per second.
  [[nodiscard]] std::optional<double> rate(const Entry& total) const;
  void write_derived(Row& row, const Entry& total) const;

  Start start_;
  std::vector<Entry> entries_;
  /// For each metric, its position in `entries_` plus 1, or 0 if it has none.
  std::array<std::uint8_t, catalogue::kMetrics.size()> places_{};
  Nanos span_{};
};

}  // namespace gputally
