#pragma once

#include <map>
#include <optional>
#include <string>

#include "core/ledger/client_use.hpp"
#include "core/ledger/engine_sums.hpp"
#include "core/ledger/idle_clock.hpp"
#include "core/ledger/row_fields.hpp"

namespace gputally {

/// The moment of one snapshot, and the threshold that it is judged by.
struct Tick {
  Nanos now{};
  Nanos elapsed{};  ///< The time since the last snapshot.
  double active_percent = 1;
};

/// The use of one GPU by the clients of one process or one owner. For each snapshot, `post` every
/// client and then call `end_sample`. For each report, `write` or `fold_into`, then `end_report`.
class Holding {
 public:
  void post(const ClientUse& use);
  /// Notes that a process called the driver and left, and took the record of its work with it.
  void note_departed_caller() { caller_left_ = true; }
  void end_sample(const Tick& tick);

  void write(Row& row) const;
  void fold_into(Holding& other, bool shown);
  void end_report();

  [[nodiscard]] bool held() const { return held_; }
  /// Whether there is anything to report.
  [[nodiscard]] bool held_lately() const { return held_ || held_since_report_; }
  [[nodiscard]] Nanos unheld_for() const { return unheld_for_; }
  [[nodiscard]] const EngineSums& engines() const { return engines_; }
  /// The utilization of the busiest engine since the last report.
  [[nodiscard]] std::optional<double> percent() const;

 private:
  /// The clients of this snapshot that are on one GPU or partition.
  struct Part {
    const Evidence* evidence;
    ClientsSeen seen;
    Nanos since{};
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
  [[nodiscard]] Activity activity() const;

  std::vector<Part> parts_;
  bool caller_left_ = false;
  bool has_sign_of_use_ = false;

  RowFields fields_;
  EngineSums engines_;
  IdleClock clock_;
  Mean own_percent_;
  Mean sm_active_percent_;
  Nanos idle_for_{};
  Nanos unheld_for_{};
  Activity latest_ = Activity::Unknown;
  bool held_ = false;
  bool held_since_report_ = false;
  bool active_since_report_ = false;
  bool ever_measured_ = false;
  bool is_fold_ = false;
};

}  // namespace gputally
