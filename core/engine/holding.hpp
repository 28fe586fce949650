#pragma once

#include <map>
#include <optional>
#include <string>

#include "core/engine/account.hpp"
#include "core/engine/client_use.hpp"

namespace gputally {

/// The use of one GPU by a set of clients: a process's, an owner's or all of them. It is driven as
/// an Account is.
class Holding {
 public:
  struct Engine {
    std::string type;
    double share = 0;         ///< In this snapshot.
    double busy_seconds = 0;  ///< Share times time, since the last report.
    Nanos total{};
  };

  /// Marks the GPU as held in this snapshot, by `use` or with no client.
  void post(const ClientUse& use);
  void post_no_clients() { sample_.held = true; }
  /// The clients of this snapshot may not show all the use that there was.
  void doubt() { sample_.complete = false; }
  void end_sample(Nanos elapsed, double active_percent);

  void write(Row& row) const;
  void fold_into(Holding& other, bool shown);
  void end_report();

  [[nodiscard]] bool held() const { return held_; }
  /// Whether there is anything to report.
  [[nodiscard]] bool held_lately() const { return held_ || held_since_report_; }
  [[nodiscard]] Nanos unheld_for() const { return unheld_for_; }
  /// The verdict on the latest snapshot alone.
  [[nodiscard]] Activity latest_activity() const { return latest_; }
  /// The busiest engine's share in the latest snapshot, if known.
  [[nodiscard]] std::optional<double> latest_percent() const { return latest_percent_; }

  [[nodiscard]] const std::map<std::string, Engine>& engines() const { return engines_; }
  /// Since the last report: one engine's, and the busiest engine's.
  [[nodiscard]] std::optional<double> percent(const Engine& engine) const;
  [[nodiscard]] std::optional<double> percent() const;

 private:
  struct Sample {
    bool held = false;
    bool complete = true;  ///< Every client's use is known in full.
    bool measured = true;  ///< Every client can be measured.
  };

  [[nodiscard]] Activity activity() const;
  [[nodiscard]] bool has_percent() const;

  Sample sample_;
  Account account_;
  std::map<std::string, Engine> engines_;
  bool is_new_ = true;
  bool held_ = false;
  bool held_since_report_ = false;
  bool active_since_report_ = false;
  bool ever_measured_ = false;
  bool is_fold_ = false;
  Activity latest_ = Activity::Unknown;
  std::optional<double> latest_percent_;
  double measured_seconds_ = 0;
  Nanos idle_for_{};
  Nanos unheld_for_{};
};

}  // namespace gputally
