#pragma once

#include <memory>
#include <string>
#include <vector>

#include "core/model/catalogue.hpp"
#include "core/model/counts.hpp"
#include "core/model/gpu_samples.hpp"
#include "core/model/health.hpp"
#include "core/support/shared_text.hpp"

namespace gputally {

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
  /// What the owner is, whatever it is called. Recordings of the first release have none.
  std::string id;
  /// The user, container or job that could have chosen the name. It is empty if only root could.
  std::string maker;
  /// The pod or job around the owner, to which the host's scheduler may have given GPUs.
  std::string claim;
  std::string user;  ///< The person, where something better than a process's uid tells.
  std::string account;
  std::string partition;
  std::string array_task;
  /// The namespace, user or container whose share of rows the owner draws on. It is empty for the
  /// host's own services and containers.
  std::string tenant;

  [[nodiscard]] const std::string& key() const { return id.empty() ? name : id; }
  bool operator==(const Owner&) const = default;
};

/// The names that describe a process. They seldom change, so snapshots share them.
struct Identity {
  std::string comm;
  std::string user;
  std::string exe;
  std::string cwd;
  std::string cgroup;
  std::string framework;
  int framework_rank = 0;  ///< A higher rank is more specific.
  std::shared_ptr<const Owner> owner;
  /// The process runs a job or container for somebody else, as `slurmstepd` does.
  bool is_supervisor = false;
  /// The process is a training rank or a notebook's kernel, which listen and are no servers.
  bool has_peers = false;

  // NOLINTNEXTLINE(modernize-use-nullptr): clang-tidy 14 takes the 0 in each comparison for one.
  auto operator<=>(const Identity&) const = default;
};

/// Bucket `i` of a wait histogram starts at 2^(i/2) ns, and half as much again if `i` is odd.
constexpr double wait_bucket_start(unsigned bucket) {
  return static_cast<double>(std::uint64_t{1} << (bucket / 2)) * (bucket % 2 == 0 ? 1.0 : 1.5);
}

/// What a process's threads were doing at the instant of a poll, and since the one before.
struct ThreadSigns {
  bool is_stopped = false;  ///< By a signal or a debugger.
  bool waits_for_storage = false;
  Nanos busiest{};  ///< The most CPU time that any one thread has had since the last poll.
  std::int64_t major_faults = 0;  ///< So far.
};

struct ProcessSample {
  ProcessKey key;
  std::shared_ptr<const Identity> identity;
  /// The process started after the last snapshot, so all of its totals fall in this interval.
  bool born = false;
  /// The process has exited or is no longer covered. Its last totals go to its owner.
  bool ended = false;
  bool holds_gpu = false;
  /// The process's descriptors could not be read, so it may hold a GPU after all.
  bool files_hidden = false;
  std::optional<Nanos> last_ioctl;
  Readings readings;
  Counts syscalls;  ///< By position in Snapshot::syscall_names.
  Counts waits;     ///< By histogram bucket.
  /// The process is covered only because it belongs to a holder's owner, and so gets no rows.
  bool is_only_kin = false;
  /// When a holder started and exited, on the snapshot's clock, where the system tells.
  std::optional<Nanos> started_at;
  std::optional<Nanos> exited_at;
  std::optional<ThreadSigns> threads;  ///< Only holders and their kin have this.
  /// If this is above 0, the sample sums so many ended processes whose names were not kept.
  std::int64_t unnamed = 0;
};

/// Something that counts toward an owner once, however many of its processes share it: a cgroup,
/// a network namespace, a listening socket.
struct GroupSample {
  SharedText id;
  SharedText owner;                   ///< The owner's `key`.
  std::optional<ProcessKey> process;  ///< The one process whose row shows it too.
  Readings readings;
};

/// A GPU, or a partition of one, that a scheduler has given out.
struct Grant {
  std::string gpu;
  std::string partition;
  int replicas = 1;  ///< How many time slices of it were given.
};

/// What a scheduler says of one job, or of one container of a pod.
struct AllocationSample {
  std::shared_ptr<const Owner> owner;
  std::vector<Grant> gpus;
  std::optional<Nanos> from;
  /// This is set only on positive evidence that the job or pod has ended.
  std::optional<Nanos> until;
};

struct SourceSample {
  std::string name;
  Health health;
  std::optional<Nanos> duration;
  std::int64_t dropped = 0;
};

/// All that the readers found in one poll: raw totals and levels, with nothing derived.
struct Snapshot {
  Nanos time{};              ///< When the processes were read.
  std::int64_t unix_ms = 0;  ///< When the poll began.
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
  std::vector<AllocationSample> allocations;
  bool has_scheduler = false;       ///< Some scheduler's records were found.
  bool allocations_hidden = false;  ///< Some could not be read, so `allocations` may lack any.
  /// The share of the time since the last snapshot for which syscalls were counted.
  std::optional<double> syscall_coverage;
  /// The time that the counts of syscalls stand for, in all. While they are sampled it grows with
  /// each window, and not between windows.
  std::optional<Nanos> syscall_time;
};

/// All that one report is made from.
struct ReportInput {
  std::vector<Snapshot> snapshots;  ///< The snapshots since the last report.
  /// If a reader blocked or spoiled the poll, there is only this, with the time and the sources.
  std::optional<Snapshot> stall;
};

}  // namespace gputally
