#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/ledger/holding.hpp"

namespace gputally {

/// Keeps the `device`, `device_xid` and `engine` rows.
class DeviceLedger {
 public:
  void observe(const Snapshot& snapshot, const std::vector<ClientUse>& uses, Nanos elapsed,
               double active_percent);
  void report(std::vector<Row>& rows);

 private:
  struct Device {
    DeviceSample sample;
    bool present = false;
    bool has_had_measured_clients = false;
    bool uses_own_utilization = false;
    CounterDeltas deltas;
    RowFields fields{RowFields::Start::AtReading};
    Holding clients;
    Mean own_utilization;
    Mean own_encoder;
    Mean own_decoder;
    std::optional<Nanos> idle_for;
    Nanos missing_for{};
  };

  static void post_clients(Device& device, const std::vector<ClientUse>& uses, bool sees_all);
  static void judge(Device& device, Nanos elapsed, double active_percent);
  static void write(const Device& device, std::vector<Row>& rows);

  std::map<std::string, Device> devices_;
};

}  // namespace gputally
