#pragma once

#include <chrono>
#include <compare>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "core/model/catalogue.hpp"
#include "core/model/counts.hpp"
#include "core/model/readings.hpp"

namespace gputally {

/// A span of time, or a moment on the monotonic clock.
using Nanos = std::chrono::nanoseconds;

constexpr double to_seconds(Nanos span) {
  return std::chrono::duration<double>(span).count();
}

/// PIDs are reused, so a process is its PID and its start time.
struct ProcessKey {
  std::uint32_t pid = 0;
  Nanos start{};

  bool operator==(const ProcessKey&) const = default;

  struct Hash {
    std::size_t operator()(const ProcessKey& key) const noexcept { return key.pid; }
  };
};

/// The names of the row that sums what is over a cap, and of the owner of a PID that only a driver
/// knows.
constexpr std::string_view kOther = "other";
constexpr std::string_view kUnknown = "unknown";

/// Whoever answers for a process. Here and below, text that is not known is empty.
struct Owner {
  std::string name;
  std::string kind;  ///< pod, container, job, service, program, unknown or other.
  std::string container_id;
  std::string pod_namespace;
  std::string pod;
  std::string pod_uid;
  std::string container;
  std::string job_id;

  bool operator==(const Owner&) const = default;
};

/// The words that describe a process. They seldom change, so snapshots share them.
struct Identity {
  std::string comm;
  std::string user;
  std::string exe;
  std::string cwd;
  std::string cgroup;
  std::string framework;
  int framework_rank = 0;  ///< Higher is more specific.
  std::shared_ptr<const Owner> owner;
};

/// Bucket `i` of a wait histogram starts at 2^(i/2) ns, and half as much again if `i` is odd.
constexpr double wait_bucket_start(unsigned bucket) {
  return static_cast<double>(std::uint64_t{1} << (bucket / 2)) * (bucket % 2 == 0 ? 1.0 : 1.5);
}

struct ProcessSample {
  ProcessKey key;
  std::shared_ptr<const Identity> identity;
  /// It started after the last snapshot, so all of its totals fall in this interval.
  bool born = false;
  /// It has exited or is no longer covered: its last totals go to its owner, and it has no row.
  bool ended = false;
  bool holds_gpu = false;
  /// Its descriptors could not be read, so it may hold a GPU after all.
  bool files_hidden = false;
  std::optional<Nanos> last_ioctl;
  Readings readings;
  Counts syscalls;  ///< By position in Snapshot::syscall_names.
  Counts waits;     ///< By histogram bucket.
};

/// Something that counts toward an owner once, however many of its processes share it: a cgroup,
/// a network namespace, a listening socket.
struct GroupSample {
  std::string id;
  std::string owner;
  std::optional<ProcessKey> process;  ///< The one process whose row shows it too.
  Readings readings;
};

struct XidSample {
  std::int64_t count = 0;
  std::int64_t last_unix_seconds = 0;
};

struct DeviceSample {
  std::string gpu;
  std::string vendor;
  std::string model;
  std::string driver;
  std::string pci_address;
  std::string luid;
  std::optional<std::uint32_t> nvidia_minor;
  Readings readings;
  /// The driver has said which processes have a context on it, so a descriptor alone is no client.
  bool lists_clients = false;
  /// It may have clients that the snapshot lacks.
  bool hides_clients = false;
  /// Its own utilization reading wins over the sum of its clients. Otherwise that reading serves
  /// only when some client cannot be measured.
  bool prefer_own_utilization = false;
  std::map<std::int64_t, XidSample> xids;
};

/// One client's use of one engine, in whichever of three forms the driver gives.
struct GpuEngineSample {
  std::string name;
  std::string type;
  std::string phys;                   ///< Which of several linked GPUs it is on.
  std::int64_t busy = 0;              ///< Nanoseconds so far or, with `clock`, cycles.
  std::optional<std::int64_t> clock;  ///< Cycles so far, busy or not.
  std::optional<double> share;        ///< Instead of both: 0 to 1, since the last snapshot.
  int capacity = 1;                   ///< How many like engines share the name.
  /// False if the growth of `busy` says nothing about the time since the last snapshot.
  bool timely = true;
};

/// One context on one GPU: a DRM client, or a process as NVML lists it.
struct ClientSample {
  std::string gpu;
  std::string id;  ///< Unique on its GPU.
  std::uint32_t pid = 0;
  /// The PID may be of another namespace, and must not be joined to a process of that number.
  bool foreign = false;
  /// `engines` shows all of its use, so no growth there means idle.
  bool measured = false;
  Readings memory;
  std::vector<GpuEngineSample> engines;
};

struct Health {
  Status status = Status::Ok;
  std::string reason;  ///< What is missing and what mends it. It may accompany Ok.
};

struct SourceSample {
  std::string name;
  Health health;
  std::optional<Nanos> duration;
  std::int64_t dropped = 0;
};

/// All that the sources read at one moment: raw totals and levels, with nothing derived.
struct Snapshot {
  Nanos time{};
  std::int64_t unix_ms = 0;
  /// No holder can have been missed, as it may be without privileges.
  bool sees_all_holders = true;
  /// The processes could not be listed this once. The ledger must not take them for gone, because
  /// it would count their past again when they came back.
  bool spoiled = false;
  std::vector<ProcessSample> processes;
  std::vector<GroupSample> groups;
  std::vector<DeviceSample> devices;
  std::vector<ClientSample> clients;
  std::vector<SourceSample> sources;
  std::shared_ptr<const std::vector<std::string>> syscall_names;
};

/// All that one report is made from.
struct ReportInput {
  std::vector<Snapshot> snapshots;  ///< Those since the last report.
  /// Instead of them, if a source blocked or spoiled the poll: the time and sources' states alone.
  std::optional<Snapshot> stall;
};

/// The PIDs that drivers have named in `snapshot` so far, sorted.
inline std::vector<std::uint32_t> listed_pids(const Snapshot& snapshot) {
  std::vector<std::uint32_t> pids;
  for (const ClientSample& client : snapshot.clients) {
    if (!client.foreign) pids.push_back(client.pid);
  }
  std::ranges::sort(pids);
  return pids;
}

}  // namespace gputally
