#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/model/report.hpp"
#include "core/model/snapshot.hpp"

namespace gputally {

/// One process's or owner's syscalls. It is driven as RowFields is. Syscall 0 is `other`.
class SyscallFields {
 public:
  void post(const Counts& growth);
  /// `span` is the time that the calls stand for, and absent where they are to give no rate. If it
  /// is 0 they came early in a window, and are rated with the rest of it.
  void end_sample(std::optional<Nanos> span);

  /// Adds a copy of `model` for each syscall. With a `limit`, only so many are named, and keep
  /// their place until another is clearly and lastingly busier; the rest go under `other`.
  void write(const Row& model, const std::vector<std::string>& names, std::size_t limit,
             std::vector<Row>& rows);
  void fold_into(SyscallFields& other, bool shown);
  void end_report();

  /// Whether any call was made since the last report.
  [[nodiscard]] bool grew() const;
  /// Calls per second, for a syscall that has been made.
  [[nodiscard]] std::optional<double> rate(std::uint16_t id) const;

 private:
  struct Entry {
    std::uint16_t id;
    bool named = false;
    std::int64_t step = 0;
    std::int64_t total = 0;
    std::int64_t fresh = 0;
    std::int64_t rated = 0;
    std::int64_t early = 0;  ///< Calls that wait for their span.
    double folded_rate = 0;
    double score = 0;  ///< Calls per report, smoothed.
  };

  Entry& entry(std::uint16_t id);
  [[nodiscard]] std::optional<double> rate(const Entry& calls) const;
  void choose_named(std::size_t limit);

  std::vector<Entry> entries_;  ///< Sorted by id.
  Nanos span_{};
  bool has_folded_rates_ = false;
  int reports_outscored_ = 0;
};

}  // namespace gputally
