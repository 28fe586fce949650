#pragma once

#include <map>
#include <optional>
#include <string>

#include "core/ledger/client_use.hpp"
#include "core/ledger/mean.hpp"
#include "core/model/report.hpp"

namespace gputally {

/// Adds up some clients' use of each engine of one GPU. For each snapshot, `post` every client and
/// then call `end_sample`.
class EngineSums {
 public:
  void post(const ClientUse& use);
  /// The share of the busiest engine in the snapshot that is being posted.
  [[nodiscard]] double busiest_now() const;
  /// `span` is the time that the shares stand for. `has_share` says that the clients' utilization
  /// is known, and `all_posted` that no client or time is missing from the sums.
  void end_sample(Nanos span, bool has_share, bool all_posted);
  /// `is_first` says that nothing has been folded into `other` since its last report.
  void fold_into(EngineSums& other, bool is_first, bool has_share) const;
  void end_report();

  /// The utilization of the busiest engine since the last report.
  [[nodiscard]] std::optional<double> percent() const;
  /// The same among the video engines whose job begins with `stem`: "enc" or "dec".
  [[nodiscard]] std::optional<double> video_percent(std::string_view stem) const;
  /// Gives `row` the type of the busiest engine, if that did anything.
  void label_busiest(Row& row) const;
  /// Adds a row for each engine. `model` has the labels that come before the engine's own.
  void write(const Row& model, std::vector<Row>& rows) const;

 private:
  struct Sum {
    std::string type;
    Nanos total{};
    double share = 0;      ///< The engine's share in this snapshot.
    bool complete = true;  ///< That share is known in full.
    Mean exact;            ///< The mean over the snapshots in which it was known in full.
    Mean at_least;         ///< The mean over those in which the clients' utilization was known.
  };

  [[nodiscard]] const Sum* busiest() const;

  std::map<GpuEngineId, Sum> sums_;
  bool is_new_ = true;
  bool all_measured_ = true;  ///< Every client of this snapshot can be measured.
  /// How long since the last report the clients' utilization was known.
  std::optional<Nanos> known_for_;
};

}  // namespace gputally
