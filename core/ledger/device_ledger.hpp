#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/ledger/evidence_tracker.hpp"
#include "core/ledger/holding.hpp"

namespace gputally {

/// Weighs each GPU's evidence, and keeps the `device`, `device_xid` and `engine` rows.
class DeviceLedger {
 public:
  /// Points each of `uses` at the evidence of its GPU or partition.
  void observe(const Snapshot& snapshot, std::vector<ClientUse>& uses, const Tick& tick);
  void report(std::vector<Row>& rows);

  [[nodiscard]] bool is_software(const std::string& gpu) const;

 private:
  struct Device {
    DeviceSample sample;
    bool present = false;
    Nanos missing_for{};
    std::optional<Nanos> read_at;
    bool has_had_measured_clients = false;
    bool has_engine_rows = false;
    bool has_client_sum = false;  ///< The sum of the clients' use is known in the latest snapshot.
    /// By partition. The whole GPU has the empty name.
    std::map<std::string, EvidenceTracker> trackers;
    CounterDeltas deltas;
    RowFields fields{RowFields::Start::AtReading};
    /// The gauges that describe a span of time, which a report gives as their means.
    std::map<Metric, Mean> means;
    EngineSums engines;
    IdleClock clock;
    Activity latest = Activity::Unknown;
  };
  using Clients = std::vector<ClientUse*>;

  static void weigh_evidence(Device& device, const Clients& clients, bool lists_all,
                             const Tick& tick);
  static void post_readings(Device& device, Nanos elapsed);
  static void post_clients(Device& device, const Clients& clients, bool lists_all,
                           const Tick& tick);
  static void write(const Device& device, std::vector<Row>& rows);

  std::map<std::string, Device> devices_;
};

}  // namespace gputally
