#pragma once

#include <map>
#include <unordered_map>

#include "core/ledger/limit_rule.hpp"
#include "core/ledger/usage.hpp"

namespace gputally {

/// Gathers the signs of why one owner uses little of a GPU, and keeps the time of each cause.
class LimitTracker {
 public:
  /// `has_clients` says that the process has a context on a GPU.
  void post(const ProcessSample& process, const Posting& posting, bool has_clients);
  void end_sample(const Tick& tick);
  /// How many bytes the owner has read and written in the snapshot in hand.
  [[nodiscard]] std::int64_t storage_bytes() const { return storage_bytes_; }

  /// Decides on the time since the last report. `settled` is the finding where the GPUs leave no
  /// question, and `owner` is the owner's row.
  void judge(const std::optional<LimitFinding>& settled, const Row& owner, bool is_frozen,
             const Rules& rules);
  /// For a report in which the owner holds no GPU.
  void skip_report();

  [[nodiscard]] const std::optional<LimitFinding>& finding() const { return finding_; }
  /// Adds an `owner_cause` row for each cause that has occurred.
  void write(std::string_view owner, std::vector<Row>& rows) const;

  std::map<std::string, Nanos> times;

 private:
  /// One process that has run since the last report.
  struct Member {
    bool is_holder = false;
    bool is_python = false;
    Nanos cpu{};
    Nanos busiest_thread{};
  };
  /// The sums of all processes, since the last report.
  struct Sums {
    Nanos span{};
    Nanos in_storage_wait{};
    std::int64_t major_faults = 0;
    std::int64_t rss_growth = 0;
    bool knows_threads = false;
    bool has_replied = false;
    bool has_peers = false;
  };

  [[nodiscard]] LimitSigns signs(const Row& owner, const Rules& rules) const;

  std::unordered_map<ProcessKey, Member, ProcessKey::Hash> members_;
  Sums sums_;
  bool waits_for_storage_ = false;
  bool stopped_now_ = false;
  bool is_stopped_ = false;
  std::int64_t storage_bytes_ = 0;
  std::vector<LimitFinding> last_fits_;
  std::optional<LimitFinding> finding_;
  bool is_excused_ = false;  ///< The cause did not fit in the last report, and stayed.
};

}  // namespace gputally
