#pragma once

#include "core/ledger/owner_state.hpp"

namespace gputally {

/// Judges owners, and writes their `owner`, `owner_cause`, `owner_gpu` and `owner_syscall` rows.
class OwnerRows {
 public:
  OwnerRows(const Rules& rules, const DeviceLedger& devices,
            const std::vector<std::string>& syscall_names, std::vector<Row>& rows)
      : rules_(rules),
        devices_(devices),
        syscall_names_(syscall_names),
        rows_(rows),
        sendto_(static_cast<std::uint16_t>(std::ranges::find(syscall_names, "sendto") -
                                           syscall_names.begin())) {}

  void write(OwnerState& state);
  /// The members of `sum` are OwnerStates, which stand for `folded` owners.
  void write(Admission::Sum& sum, std::int64_t folded);

 private:
  struct Labels {
    const Owner& owner;
    std::string_view name;
    std::string_view framework;
  };
  struct Verdicts {
    std::optional<bool> pressured;
    std::optional<bool> starved;
    bool unsure_of_holding = false;
  };

  static Row labelled(Kind kind, const Labels& labels);
  static Row owner_row(const Labels& labels, const Usage& usage);
  Verdicts judge(OwnerState& state, const Row& row) const;
  /// The finding on an owner that holds a GPU, unless that is up to its processes.
  [[nodiscard]] std::optional<LimitFinding> settled_by_gpus(const Usage& usage) const;
  void judge_limits(LimitTracker& limits, const Usage& usage, Row& row) const;
  /// Completes an `owner_row`, and adds it with the rows that follow it.
  void write(Row row, const Labels& labels, Usage& usage, Verdicts verdicts, LimitTracker* limits);

  const Rules& rules_;
  const DeviceLedger& devices_;
  const std::vector<std::string>& syscall_names_;
  std::vector<Row>& rows_;
  std::uint16_t sendto_;
};

}  // namespace gputally
