#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "core/ledger/usage.hpp"
#include "core/support/allowance.hpp"

namespace gputally {

/// A process or an owner, which has rows of its own as far as its tenant's share goes.
struct Candidate {
  Candidate(RowFields::Start start, std::uint64_t arrival_order)
      : usage(start), arrival(arrival_order) {}

  Usage usage;
  std::uint64_t arrival;
  const Owner* whose = nullptr;  ///< The owner, or the process's owner.
  bool holds_gpu = false;
  bool has_own_rows = false;  ///< It had rows of its own in its last report.
  bool ever_had_rows = false;
  bool was_ever_folded = false;
};

/// The owner that stands for all that is past the share of `member`'s tenant.
Owner overflow_owner(const Owner& member);

/// Shares the rows under one cap among the tenants, and sums what is past each share.
///
/// The tenants take rows in turn, so one that wants little gets all of it, and the others split the
/// rest evenly. Within a tenant, GPU holders come first and then its owners take turns. Among
/// equals a row is never taken away, so that series do not flicker.
class Admission {
 public:
  /// The rows that stand for folded candidates.
  struct Sum {
    Owner owner;
    Usage usage{RowFields::Start::AtZero};
    std::vector<Candidate*> members;  ///< Those of this report.
  };

  /// A cap of 0 is no limit.
  explicit Admission(std::size_t cap);

  /// Leaves the candidates that get rows, in order of arrival, and gives the sums of the rest.
  std::vector<Sum*> admit(std::vector<Candidate*>& candidates, Nanos now);
  void end_report(Nanos now);

  /// How many candidates have ever been folded.
  [[nodiscard]] std::int64_t dropped() const { return dropped_; }

 private:
  struct Tenant {
    Sum sum;
    /// Holders have an allowance of their own, so that no churn of other processes hides them.
    Allowance new_holders;
    Allowance new_others;
    Nanos seen{};
  };

  Tenant& tenant_of(const Candidate& candidate, Nanos now);
  /// Whether a candidate for which there is room may have rows. It pays for new ones.
  bool may_have_rows(const Candidate& candidate, Tenant& tenant, Nanos now) const;

  std::size_t cap_;
  std::map<std::string, Tenant, std::less<>> tenants_;
  Sum other_;
  std::int64_t dropped_ = 0;
};

}  // namespace gputally
