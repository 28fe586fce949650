#pragma once

#include <map>
#include <optional>
#include <string>

#include "core/ledger/client_use.hpp"
#include "core/ledger/mean.hpp"
#include "core/ledger/row_fields.hpp"

namespace gputally {

/// The use of one GPU by a set of clients: a process's, an owner's or all of them. It is driven as
/// RowFields is.
class Holding {
 public:
  struct GpuEngine {
    std::string type;
    Nanos total{};
    double share = 0;      ///< In this snapshot.
    bool complete = true;  ///< That share is known in full.
    Mean own;              ///< Of the snapshots in which it was.
    Mean part;             ///< Of those in which the holding's utilization was known.
  };

  /// Marks the GPU as held in this snapshot, by `use` or with no client.
  void post(const ClientUse& use);
  void post_no_clients() { sample_.held = true; }
  /// The clients of this snapshot may not show all the use that there was.
  void doubt() { sample_.complete = sample_.all_listed = false; }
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

  [[nodiscard]] const std::map<GpuEngineId, GpuEngine>& engines() const { return engines_; }
  /// The busiest engine's, since the last report.
  [[nodiscard]] std::optional<double> percent() const;
  /// Gives `row` the type of that engine, if it did anything.
  void label_busiest(Row& row) const;

 private:
  struct Sample {
    bool held = false;
    bool complete = true;  ///< Every client's use is known in full.
    bool measured = true;  ///< Every client can be measured.
    bool all_listed = true;
  };

  [[nodiscard]] Activity activity() const;
  [[nodiscard]] const GpuEngine* busiest() const;

  Sample sample_;
  RowFields fields_;
  std::map<GpuEngineId, GpuEngine> engines_;
  bool is_new_ = true;
  bool held_ = false;
  bool held_since_report_ = false;
  bool active_since_report_ = false;
  bool ever_measured_ = false;
  bool is_fold_ = false;
  Activity latest_ = Activity::Unknown;
  std::optional<double> latest_percent_;
  Nanos measured_for_{};  ///< How long since the last report its utilization was known.
  Nanos idle_for_{};
  Nanos unheld_for_{};
};

/// An `engine` or `process_engine` row, from `model`, which has the labels before the engine's own.
Row engine_row(Row model, const GpuEngineId& id, const Holding::GpuEngine& engine);

}  // namespace gputally
