#pragma once

#include <deque>

#include "core/store/receipt_format.hpp"
#include "core/store/state_reader.hpp"

namespace gputally::store {

enum class Grouping : std::uint8_t { Owner, User, Namespace, Account, Gpu };

struct SummaryQuery {
  std::string owner;  ///< If it is not empty, only the owners with this label count.
  std::int64_t since_unix_ms = 0;
  Grouping by = Grouping::Owner;
};

/// The sums of one owner, user, namespace, account or GPU.
class SummaryLine {
 public:
  explicit SummaryLine(std::string key) : key_(std::move(key)) { totals_.fill(kAbsent); }

  [[nodiscard]] const std::string& key() const { return key_; }
  /// One of kReceiptMetrics, in its unit.
  [[nodiscard]] std::optional<double> total(Metric id) const;
  void add(Metric id, double value);
  void add_limited(std::string_view cause, double seconds);
  /// The cause that has lasted longest. It is empty if there is none.
  [[nodiscard]] std::string_view limited_by() const;

 private:
  static constexpr double kAbsent = -1;

  std::string key_;
  std::array<double, kReceiptMetrics.size()> totals_{};
  std::array<float, catalogue::kLimits.size()> limited_{};
};

/// Sums the receipts and the running owners in all believed folders, the most wasteful first. Time
/// that several agents have recorded counts once. Throws std::system_error.
std::deque<SummaryLine> summarize(const std::string& state_dir, const SummaryQuery& query,
                                  const Complaint& complain);

}  // namespace gputally::store
