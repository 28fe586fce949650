#pragma once

#include <map>
#include <tuple>

#include "windows/adapters.hpp"
#include "windows/counters.hpp"
#include "windows/running_time.hpp"

namespace gputally {

/// Turns frames of raw counters into devices and clients. Adding them up is left to the ledger.
class FrameReader {
 public:
  struct Output {
    std::vector<DeviceSample> devices;
    std::vector<ClientSample> clients;
    std::int64_t skipped = 0;  ///< Instances whose names could not be used.
    std::string remark;        ///< What is amiss with some adapter.
  };

  explicit FrameReader(AdapterDirectory::Lister list) : adapters_(std::move(list)) {}

  Output read(const Frame& frame, Nanos now);

 private:
  using ClientKey = std::pair<Luid, std::optional<std::uint32_t>>;  ///< With the PID.
  using EngineKey = std::pair<std::uint32_t, std::uint32_t>;        ///< `phys` and `eng`.

  /// The sum of some instances, which is unknown if any of them is.
  struct Sum {
    int parts = 0;
    std::optional<std::int64_t> value = 0;

    void add(std::optional<std::int64_t> more);
  };
  struct GpuEngine {
    std::string type;
    Sum ticks;
    RunningTime time;
  };
  struct Client {
    std::map<EngineKey, GpuEngine> engines;
    std::map<Metric, Sum> memory;
  };

  /// Says whether the instance's name has what its counter needs.
  bool add(const CounterInfo& counter, const RawItem& item);
  static Readings known(const std::map<Metric, Sum>& memory);
  static ClientSample sample_of(const ClientKey& key, Client& client, Nanos now);
  std::string remark_on(const std::map<Luid, DeviceSample>& devices);

  AdapterDirectory adapters_;
  std::map<ClientKey, Client> clients_;
  std::map<Luid, std::map<Metric, Sum>> adapter_memory_;
  std::set<Luid> counted_;
  std::set<Luid> with_engines_;  ///< At any time.
  std::string remark_;
};

}  // namespace gputally
