#pragma once

#include "core/ledger/row_fields.hpp"
#include "core/ledger/sharing.hpp"

namespace gputally {

/// The totals of one owner on one GPU. For each snapshot, `add` and fill in `stakes`, have the
/// device share itself out among those, and call `end_sample`.
class HoldingAccount {
 public:
  void add(Metric id, std::int64_t growth);
  void add(Metric id, Nanos time) { add(id, time.count()); }
  Stake& stake(const std::string& partition);
  void end_sample(Nanos elapsed);

  /// These are the totals of the owner's whole life, also while its row is folded into `other`.
  [[nodiscard]] const Readings& totals() const { return totals_; }
  void restore(const Readings& totals);

  std::vector<Stake> stakes;
  RowFields fields;

 private:
  Readings totals_;
};

}  // namespace gputally
