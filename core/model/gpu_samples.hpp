#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/model/catalogue.hpp"
#include "core/model/readings.hpp"
#include "core/support/clock.hpp"

// What drivers say of GPUs and of their clients. Text that is not known is empty.

namespace gputally {

struct XidSample {
  std::int64_t count = 0;
  std::int64_t last_unix_seconds = 0;
};

/// The engine type of a device's figure that does not say which engine it is of.
constexpr const char* kAnyEngine = "any";
/// The engine type of memory traffic, which accompanies work on every other engine.
constexpr const char* kMemoryEngine = "memory";

/// What a GPU, or a partition of one, says of its own use in a window of time. A reader that has
/// nothing newer yet may give the same window again.
struct DeviceUse {
  Nanos from{};
  Nanos until{};
  /// The shares cover all of the window. Otherwise they are those of an instant at its end.
  bool whole_window = false;
  /// The driver names its clients by sampling, and so misses some that work.
  bool sampled = false;
  /// A process that is not among the clients was seen to work.
  bool has_unlisted_work = false;
  std::map<std::string, double> shares;   ///< Busy shares from 0 to 1, by engine type.
  std::optional<double> traffic_bytes_s;  ///< Over PCIe and links, which shows on no engine.
  std::optional<double> sm_active;        ///< The share of the multiprocessors that had work.
};

/// A MIG instance.
struct PartitionSample {
  std::string id;                  ///< It is unique on its GPU.
  std::vector<std::string> uuids;  ///< The names by which schedulers allocate it.
  double slice = 0;                ///< Its share of the GPU, from 0 to 1.
  std::optional<DeviceUse> use;
};

struct DeviceSample {
  std::string gpu;
  std::string vendor;
  std::string model;
  std::string driver;
  std::string pci_address;
  std::string luid;
  std::string node;  ///< The name of its device node, such as `nvidia2`.
  std::optional<std::uint32_t> nvidia_minor;
  /// When its counters and its clients' were read, if not at the snapshot's time.
  std::optional<Nanos> read_at;
  Readings readings;
  std::optional<DeviceUse> use;
  std::vector<PartitionSample> partitions;
  /// The driver has said which processes have a context on it, so a descriptor alone is no client.
  bool lists_clients = false;
  /// The device may have clients that the snapshot lacks.
  bool hides_clients = false;
  /// The device's reader gave no answer in this poll, so it is known only from an earlier one.
  bool unread = false;
  /// The device's own utilization is shown even where the sum of its clients' is higher.
  bool prefer_own_utilization = false;
  std::map<std::int64_t, XidSample> xids;
};

/// One client's use of one engine, in whichever of three forms the driver gives.
struct GpuEngineSample {
  std::string name;
  std::string type;
  std::string phys;                   ///< Which of several linked GPUs the engine is on.
  std::int64_t busy = 0;              ///< Nanoseconds so far or, with `clock`, cycles.
  std::optional<std::int64_t> clock;  ///< Cycles so far, busy or not.
  std::optional<double> share;        ///< Instead of both: 0 to 1, in the device's window.
  int capacity = 1;                   ///< How many like engines share the name.
  /// False if the growth of `busy` says nothing about the time since the last snapshot.
  bool timely = true;
};

/// One context on one GPU: a DRM client, or a process as NVML or PDH lists it.
struct ClientSample {
  std::string gpu;
  std::string id;  ///< It is unique on its GPU.
  std::uint32_t pid = 0;
  std::string partition;
  /// The PID may be of another namespace, and must not be joined to a process of that number.
  bool foreign = false;
  /// `engines` shows the client's use, as far as the driver can tell it.
  bool measured = false;
  /// A driver that samples has a record of the client, though its figures may round to 0.
  bool named = false;
  /// The client was at work at the instant of the read, which gives no figure.
  bool working = false;
  Readings readings;
  std::vector<GpuEngineSample> engines;
};

/// What one reader says of the GPUs that it knows.
struct GpuReading {
  std::vector<DeviceSample> devices;
  std::vector<ClientSample> clients;
};

}  // namespace gputally
