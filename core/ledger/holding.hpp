#pragma once

#include <map>
#include <optional>
#include <string>

#include "core/ledger/client_use.hpp"
#include "core/ledger/engine_sums.hpp"
#include "core/ledger/holding_account.hpp"
#include "core/ledger/spin_clock.hpp"
#include "core/ledger/tick.hpp"

namespace gputally {

/// An allocation's part in one snapshot.
struct Allotment {
  Grant grant;
  Window span;
  bool is_current = true;  ///< It has not ended.
  /// Whether its job or pod holds the GPU. It is absent if a holder may have been missed.
  std::optional<bool> is_open;
  /// What the device shows of a job that does not hold it.
  Verdict verdict = Verdict::NoEvidence;
  bool has_sign_of_use = false;
};

/// The use of one GPU by one process or one owner. For each snapshot, `post` every client and then
/// call `end_sample`. For each report, `write` or `fold_into`, then `end_report`.
class Holding {
 public:
  /// `started_at` is when the client's process started.
  void post(const ClientUse& use, std::optional<Nanos> started_at);
  /// Notes that a process called the driver and left, and took the record of its work with it.
  void note_departed_caller() { next_.caller_left = true; }
  /// Notes when a holder exited, and what the GPU has been doing.
  void note_exit(Nanos moment, Activity device);
  void allot(Allotment allotment) { next_.allotments.push_back(std::move(allotment)); }
  /// Notes that the GPU is allocated to the job or pod that the owner is part of.
  void note_allocated() { next_.is_allocated = true; }
  void note_leftover() { next_.is_leftover = true; }
  void end_sample(const Tick& tick);

  void write(Row& row) const;
  void fold_into(Holding& other, bool shown);
  void end_report();

  [[nodiscard]] SavedHolding save() const;
  void restore(const SavedHolding& saved);

  [[nodiscard]] bool held() const { return held_; }
  [[nodiscard]] bool can_be_measured() const { return can_be_measured_; }
  /// Whether the GPU is held or allocated.
  [[nodiscard]] bool present() const { return held_ || allotted_; }
  /// Whether there is anything to report.
  [[nodiscard]] bool present_lately() const { return present() || present_since_report_; }
  [[nodiscard]] const EngineSums& engines() const { return engines_; }
  /// The utilization of the busiest engine since the last report.
  [[nodiscard]] std::optional<double> percent() const;

  HoldingAccount account;
  SpinClock spin;

 private:
  /// The clients of this snapshot that are on one GPU or partition.
  struct Part {
    const Evidence* evidence;
    std::string partition;
    ClientsSeen seen;
    Nanos since{};
    std::optional<double> share;
    std::optional<std::int64_t> memory;
  };
  /// All that has been posted for the snapshot in hand.
  struct Posted {
    std::vector<Part> parts;
    std::vector<Allotment> allotments;
    std::vector<std::uint32_t> pids;
    std::uint64_t holders = 0;
    std::uint64_t counters = 0;
    std::optional<Nanos> first_start;
    std::optional<Nanos> last_exit;
    Activity device_at_exit = Activity::Unknown;
    bool caller_left = false;
    bool has_sign_of_use = false;
    bool drew_power = false;
    bool is_allocated = false;
    bool is_leftover = false;
  };
  /// What the parts of one snapshot add up to.
  struct Finding {
    Verdict verdict = Verdict::Idle;
    Window window;
    bool has_share = true;
    /// The device's own figures, where these clients are its only holders.
    double own_share = 0;
    std::optional<double> sm_active;
  };

  Finding judge(const Tick& tick);
  [[nodiscard]] Finding judge_unopened(const Tick& tick) const;
  /// The time for which the GPU was held since the last snapshot or checkpoint.
  [[nodiscard]] Window held_window(bool was_held, const Tick& tick) const;
  void look_for_signs_of_use(Verdict verdict);
  void keep_account(Window held, const IdleClock::Step& step, const Tick& tick);
  void find_tenure(const Tick& tick);
  [[nodiscard]] Activity activity() const;

  Posted next_;
  Posted last_;
  /// The counters that the holders had before a restart, until they have been compared.
  std::optional<std::uint64_t> saved_counters_;
  RowFields fields_;
  EngineSums engines_;
  IdleClock clock_;
  Mean own_percent_;
  Mean sm_active_percent_;
  Nanos idle_for_{};
  Activity latest_ = Activity::Unknown;
  bool held_ = false;
  bool allotted_ = false;
  bool leftover_ = false;
  bool present_since_report_ = false;
  bool active_since_report_ = false;
  bool can_be_measured_ = false;
  bool is_fold_ = false;
};

}  // namespace gputally
