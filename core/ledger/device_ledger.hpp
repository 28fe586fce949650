#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/ledger/device_account.hpp"
#include "core/ledger/engine_sums.hpp"
#include "core/ledger/evidence_tracker.hpp"
#include "core/ledger/row_fields.hpp"
#include "core/ledger/spin_clock.hpp"

namespace gputally {

/// What the latest snapshot shows of a GPU, or of a partition of one.
struct GpuState {
  Activity activity = Activity::Unknown;
  bool is_work_explained = false;
  bool lists_all_clients = false;
  bool drew_power_in_gap = false;
};

/// Weighs each GPU's evidence, and keeps the `device`, `device_xid` and `engine` rows.
class DeviceLedger {
 public:
  /// Points each of `uses` at the evidence of its GPU or partition.
  void observe(const Snapshot& snapshot, std::vector<ClientUse>& uses, const Tick& tick);
  /// Shares each GPU out among the stakes in it.
  void settle(std::map<std::string, std::vector<Stake*>>& stakes, const Tick& tick);
  void report(std::vector<Row>& rows);

  [[nodiscard]] bool is_software(const std::string& gpu) const;
  [[nodiscard]] GpuState state_of(const std::string& gpu, const std::string& partition) const;
  [[nodiscard]] GpuEffort effort_of(const std::string& gpu) const;
  /// The GPU's utilization in the last report.
  [[nodiscard]] std::optional<double> reported_percent(const std::string& gpu) const;
  void save(Checkpoint& checkpoint) const;
  void restore(const Checkpoint& checkpoint);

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
    bool lists_all_clients = false;
    DeviceAccount::Finding latest;
    DeviceAccount account;
    std::optional<double> reported_percent;
  };
  using Clients = std::vector<ClientUse*>;

  static void weigh_evidence(Device& device, const Clients& clients, bool lists_all,
                             const Tick& tick);
  static void post_readings(Device& device, Nanos elapsed);
  static void post_clients(Device& device, const Clients& clients, bool lists_all,
                           const Tick& tick);
  static void find_partitions(Device& device, const Tick& tick);
  static void write(Device& device, std::vector<Row>& rows);

  std::map<std::string, Device> devices_;
};

}  // namespace gputally
