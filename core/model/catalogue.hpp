#pragma once

#include <array>
#include <stdexcept>

#include "core/model/metric.hpp"

namespace gputally {

/// The values of the State metrics, in the order of their words.
enum class Workload : std::uint8_t { GpuOnset, GpuHeld, NoGpu };
enum class Activity : std::uint8_t { Active, Idle, Unknown };
enum class Tenure : std::uint8_t { Open, Unopened, Leftover };
enum class Limit : std::uint8_t {
  None,
  Spinning,
  Stopped,
  CpuQuota,
  CpuContention,
  Memory,
  Storage,
  NoRequests,
  OneThread,
  Workers,
  Waiting,
  Unknown
};
enum class Status : std::uint8_t { Ok, Absent, Denied, Stalled, Failed };

namespace catalogue {

inline constexpr std::array<std::string_view, 3> kWorkloads{"gpu-onset", "gpu-held", "no-gpu"};
inline constexpr std::array<std::string_view, 3> kActivities{"active", "idle", "unknown"};
inline constexpr std::array<std::string_view, 3> kTenures{"open", "unopened", "leftover"};
/// The words of `limited_by`, in the order in which they are tried.
inline constexpr auto kLimits = std::to_array<std::string_view>(
    {"none", "spinning", "stopped", "cpu_quota", "cpu_contention", "memory", "storage",
     "no_requests", "one_thread", "workers", "waiting", "unknown"});
inline constexpr std::array<std::string_view, 5> kStatuses{"ok", "absent", "denied", "stalled",
                                                           "failed"};

constexpr Kinds kHidden = 0;
constexpr Kinds kDevice = only(Kind::Device);
constexpr Kinds kXid = only(Kind::DeviceXid);
constexpr Kinds kGpuEngine = only(Kind::GpuEngine);
constexpr Kinds kOwner = only(Kind::Owner);
constexpr Kinds kOwnerGpu = only(Kind::OwnerGpu);
constexpr Kinds kCause = only(Kind::OwnerCause);
constexpr Kinds kSource = only(Kind::Source);
constexpr Kinds kUsage = only(Kind::Process) | kOwner;
constexpr Kinds kHolding = only(Kind::ProcessGpu) | kOwnerGpu;
constexpr Kinds kSyscall = only(Kind::ProcessSyscall) | only(Kind::OwnerSyscall);

using enum Type;
using enum Unit;
using enum Steps;
using enum Rollup;

// Names, types and steps are public: agents and databases have stored them.
// clang-format off
inline constexpr auto kMetrics = std::to_array<MetricInfo>({
  // GPU use
  {.name = "up", .kinds = kDevice, .type = Flag, .chart = "state",
   .help = "Whether the GPU is there. It is 0 only once the driver says that it has lost the GPU."},
  {.name = "suspended", .kinds = kDevice, .type = Flag, .chart = "state",
   .help = "The GPU is runtime-suspended, and is left asleep."},
  {.name = "software", .kinds = kDevice, .type = Flag, .chart = "state",
   .help = "Windows: the adapter is emulated on the CPU, as the Basic Render Driver is."},
  {.name = "holders", .kinds = kDevice, .unit = Count, .chart = "holders",
   .help = "Processes that hold the GPU."},
  {.name = "activity", .kinds = kHolding, .type = State, .words = kActivities, .chart = "activity",
   .help = "Measured use in this interval. `unknown` where it cannot be measured."},
  {.name = "utilization_percent", .kinds = kDevice | kGpuEngine | kHolding, .unit = Percent, .steps = Milli, .chart = "utilization",
   .help = "Busy share of the busiest engine, after adding the processes on each."},
  {.name = "encoder_percent", .kinds = kDevice, .unit = Percent, .steps = Milli, .chart = "utilization",
   .help = "Busy share of the busiest video encoder."},
  {.name = "decoder_percent", .kinds = kDevice, .unit = Percent, .steps = Milli, .chart = "utilization",
   .help = "Busy share of the busiest video decoder."},
  {.name = "memory_activity_percent", .kinds = kDevice, .unit = Percent, .steps = Milli, .chart = "occupancy",
   .help = "Share of the time in which the GPU's memory was read or written."},
  {.name = "sm_active_percent", .kinds = kDevice | kHolding, .unit = Percent, .steps = Milli, .chart = "occupancy",
   .help = "Share of the multiprocessors that had work, from Hopper on. A holder has it while it is the only one on its GPU or MIG instance."},
  {.name = "tensor_active_percent", .kinds = kDevice, .unit = Percent, .steps = Milli, .chart = "occupancy",
   .help = "Share of the time in which the tensor cores worked, from Hopper on."},
  {.name = "dram_active_percent", .kinds = kDevice, .unit = Percent, .steps = Milli, .chart = "occupancy",
   .help = "Share of the memory bandwidth in use, from Hopper on."},
  {.name = "pcie_bytes_s", .kinds = kDevice, .steps = Milli, .chart = "traffic",
   .help = "Bytes per second over PCIe, in both directions."},
  {.name = "link_bytes_s", .kinds = kDevice, .steps = Milli, .chart = "traffic",
   .help = "Bytes per second over NVLink or xGMI, in both directions."},
  {.name = "graphics_only", .kinds = kHolding, .type = Flag, .rollup = Min, .chart = "context",
   .help = "The driver lists no compute context for the holder, as for a display server."},
  {.name = "idle_seconds", .kinds = kDevice | kHolding, .unit = Seconds, .steps = Nano, .chart = "idle",
   .help = "Time measured as idle since the last use. It pauses while use cannot be measured."},
  {.name = "notable_idle_seconds", .kinds = kOwnerGpu, .unit = Seconds, .steps = Nano, .chart = "idle",
   .help = "`idle_seconds`, for alerts: it is 0 for a graphics-only holder, a holder of under 256 MiB, a holder of a software adapter, an owner that waits for storage, and an allocation that is unopened."},
  {.name = "held_seconds_total", .kinds = kOwnerGpu, .type = Tally, .unit = Seconds, .steps = Nano, .chart = "time",
   .help = "Time for which the owner held the GPU."},
  {.name = "busy_seconds_total", .kinds = kDevice | kOwnerGpu, .type = Tally, .unit = Seconds, .steps = Nano, .chart = "time",
   .help = "The part of the held time that was `active`. For a device, the time in which it worked."},
  {.name = "idle_seconds_total", .kinds = kDevice | kOwnerGpu, .type = Tally, .unit = Seconds, .steps = Nano, .chart = "time",
   .help = "The part of the held time that was `idle`. For a device, the time in which it was held or allocated and did not work."},
  {.name = "free_seconds_total", .kinds = kDevice, .type = Tally, .unit = Seconds, .steps = Nano, .chart = "time",
   .help = "Time for which the GPU was neither held nor allocated."},
  {.name = "unknown_seconds_total", .kinds = kDevice | kOwnerGpu, .type = Tally, .unit = Seconds, .steps = Nano, .chart = "time",
   .help = "Time for which use could not be measured. A device's free, idle, busy and unknown time add up to the time observed."},
  {.name = "used_seconds_total", .kinds = kDevice | kOwnerGpu, .type = Tally, .unit = Seconds, .steps = Nano, .chart = "account",
   .help = "Time weighted by utilization: an hour at 25 % is 900 s. The owners' parts never pass the device's, and a MIG instance weighs its slice."},
  {.name = "wasted_seconds_total", .kinds = kOwnerGpu, .type = Tally, .unit = Seconds, .steps = Nano, .chart = "account",
   .help = "The owner's share of the GPU's unused time: by allocation where there is one, else by GPU memory, else equally."},
  {.name = "memory_peak_bytes", .kinds = kOwnerGpu, .unit = Bytes, .chart = "gpu_memory",
   .help = "The most GPU memory that the owner has held on this GPU."},
  {.name = "tenure", .kinds = kOwnerGpu, .type = State, .rollup = Max, .words = kTenures, .chart = "tenure",
   .help = "`open`: the owner holds the GPU. `unopened`: it was allocated the GPU and does not hold it. `leftover`: it holds the GPU after its job or pod has ended."},
  {.name = "allocated", .kinds = kOwnerGpu, .type = Flag, .rollup = Max, .chart = "allocated",
   .help = "A scheduler has given the GPU to the owner's job or pod. It is absent where no scheduler says."},
  {.name = "allocated_seconds_total", .kinds = kOwnerGpu, .type = Tally, .unit = Seconds, .steps = Nano, .chart = "time",
   .help = "Time for which the GPU was allocated to the owner."},
  {.name = "unopened_seconds_total", .kinds = kOwnerGpu, .type = Tally, .unit = Seconds, .steps = Nano, .chart = "time",
   .help = "The part of the allocated time in which the GPU was not held."},
  {.name = "engine_time_seconds", .kinds = kGpuEngine | only(Kind::ProcessEngine), .type = Counter, .unit = Seconds, .steps = Nano, .chart = "engine_time",
   .help = "Time for which the engine was busy."},
  {.name = "memory_total_bytes", .kinds = kDevice, .unit = Bytes, .chart = "gpu_memory",
   .help = "Size of the device's own memory."},
  {.name = "memory_dedicated_bytes", .kinds = kDevice | kHolding, .unit = Bytes, .chart = "gpu_memory",
   .help = "Memory in use on the device."},
  {.name = "memory_shared_bytes", .kinds = kDevice | kHolding, .unit = Bytes, .chart = "gpu_memory",
   .help = "System memory in use by the device."},
  {.name = "memory_local_bytes", .kinds = kDevice | kHolding, .unit = Bytes, .chart = "gpu_memory",
   .help = "Windows: bytes resident in the adapter's own memory."},
  {.name = "memory_non_local_bytes", .kinds = kDevice | kHolding, .unit = Bytes, .chart = "gpu_memory",
   .help = "Windows: bytes resident outside the adapter's own memory."},
  {.name = "memory_committed_bytes", .kinds = kDevice | kHolding, .unit = Bytes, .chart = "gpu_memory",
   .help = "Windows: bytes of GPU memory committed, resident or not."},
  {.name = "memory_shared_total_bytes", .kinds = kDevice, .unit = Bytes, .chart = "gpu_memory",
   .help = "Windows: the most system memory that the adapter may share."},
  {.name = "memory_reserved_total_bytes", .kinds = kDevice, .unit = Bytes, .chart = "gpu_memory",
   .help = "Windows: system memory set aside for the adapter alone."},

  // GPU health
  {.name = "temperature_celsius", .kinds = kDevice, .unit = Celsius, .steps = Milli, .chart = "temperature",
   .help = "Temperature of the GPU core."},
  {.name = "power_watts", .kinds = kDevice | kOwnerGpu, .type = Rate, .unit = Watts, .steps = Micro, .of = "energy_joules_total", .chart = "power",
   .help = "Power draw, as the device gives it or else from its energy counter. An owner has its share."},
  {.name = "power_limit_watts", .kinds = kDevice, .unit = Watts, .steps = Micro, .chart = "power",
   .help = "The power limit in force."},
  {.name = "energy_joules_total", .kinds = kDevice | kOwnerGpu, .type = Counter, .unit = Joules, .steps = Micro,
   .help = "Energy that the GPU has used. Owners share it by their use, and its idle part as they share waste."},
  {.name = "free_energy_joules_total", .kinds = kDevice, .type = Tally, .unit = Joules, .steps = Micro, .chart = "free_power",
   .help = "Energy that the GPU has used for no owner."},
  {.name = "clock_core_hertz", .kinds = kDevice, .unit = Hertz, .chart = "clocks",
   .help = "Clock rate of the GPU's cores."},
  {.name = "clock_memory_hertz", .kinds = kDevice, .unit = Hertz, .chart = "clocks",
   .help = "Clock rate of the GPU's memory."},
  {.name = "throttle_power", .kinds = kDevice, .type = Flag, .chart = "throttle",
   .help = "The power limit holds the clocks down."},
  {.name = "throttle_thermal", .kinds = kDevice, .type = Flag, .chart = "throttle",
   .help = "Heat holds the clocks down."},
  {.name = "throttle_hardware", .kinds = kDevice, .type = Flag, .chart = "throttle",
   .help = "A hardware slowdown or the power brake holds the clocks down."},
  {.name = "throttle_setting", .kinds = kDevice, .type = Flag, .chart = "throttle",
   .help = "Application clocks, sync boost or the display setting hold the clocks down."},
  {.name = "ecc_corrected_total", .kinds = kDevice, .type = Counter, .unit = Count, .chart = "errors",
   .help = "Memory errors that ECC corrected."},
  {.name = "ecc_uncorrected_total", .kinds = kDevice, .type = Counter, .unit = Count, .chart = "errors",
   .help = "Memory errors that ECC could not correct."},
  {.name = "needs_reset", .kinds = kDevice, .type = Flag, .chart = "state",
   .help = "The driver advises a reset of the GPU, or a reboot."},
  {.name = "remapped_rows", .kinds = kDevice, .unit = Count, .chart = "remapped",
   .help = "Rows of the GPU's memory that have been replaced by spares after errors."},
  {.name = "xids_total", .kinds = kDevice | kXid, .type = Tally, .unit = Count, .chart = "errors",
   .help = "NVIDIA XID errors since gputally started."},
  {.name = "gpu_fault_xids_total", .kinds = kDevice, .type = Tally, .unit = Count, .chart = "errors",
   .help = "NVIDIA XID errors since gputally started, less those that are an application's fault."},
  {.name = "last_xid_unix_seconds", .kinds = kXid, .unit = Count,
   .help = "When this XID was last seen."},

  // Holding
  {.name = "processes", .kinds = kOwner, .unit = Count, .chart = "tasks",
   .help = "Live covered processes."},
  {.name = "workload", .kinds = kUsage, .type = State, .rollup = Min, .words = kWorkloads, .chart = "workload",
   .help = "Whether a GPU is held, and whether its driver was called lately."},
  {.name = "ioctls_total", .kinds = kUsage, .type = Tally, .unit = Count, .chart = "ioctls",
   .help = "ioctl calls on GPU devices."},
  {.name = "ioctl_count", .kinds = only(Kind::Process), .type = Delta, .unit = Count, .of = "ioctls_total", .chart = "ioctl_count",
   .help = "ioctl calls on GPU devices since the last report."},
  {.name = "since_last_gpu_ioctl_ms", .kinds = only(Kind::Process), .unit = Milliseconds, .rollup = Min, .chart = "last_ioctl",
   .help = "Time since the last ioctl call on a GPU device."},
  {.name = "cpu_starved", .kinds = kOwner, .type = Flag, .rollup = Max, .chart = "starvation",
   .help = "The owner holds a GPU, uses little of it, and waits for CPU."},

  // Causes
  {.name = "limiting", .kinds = kCause, .type = Flag, .chart = "limiting",
   .help = "This cause is why the owner uses little of a GPU now."},
  {.name = "limited_seconds_total", .kinds = kCause, .type = Tally, .unit = Seconds, .steps = Nano, .chart = "limited",
   .help = "Time for which this was the cause."},
  {.name = "spinning_seconds", .kinds = kOwnerGpu, .unit = Seconds, .steps = Nano, .chart = "spinning",
   .help = "How long the GPU has looked full while it did nothing, once that is `--spinning-seconds` or more, and else 0. It needs memory activity and power."},
  {.name = "frozen", .kinds = kHidden, .type = Flag, .rollup = Max,
   .help = "A holder's cgroup is frozen."},

  // Usage
  {.name = "cpu_seconds_total", .kinds = kUsage, .type = Counter, .unit = Seconds, .steps = Nano,
   .help = "CPU time, user and system."},
  {.name = "cpu_cores", .kinds = kUsage, .type = Rate, .steps = Nano, .of = "cpu_seconds_total", .chart = "cpu",
   .help = "CPU time per second."},
  {.name = "runqueue_seconds_total", .kinds = kUsage, .type = Counter, .unit = Seconds, .steps = Nano,
   .help = "Time that threads waited for a CPU."},
  {.name = "runqueue_s", .kinds = kUsage, .type = Rate, .steps = Nano, .of = "runqueue_seconds_total", .chart = "runqueue",
   .help = "Time that threads waited for a CPU, per second: the mean number of threads waiting."},
  {.name = "runqueue_traced_seconds_total", .kinds = kUsage, .type = Tally, .unit = Seconds, .steps = Nano,
   .help = "Time that threads waited for a CPU, timed by the scheduler hooks of `--runqueue-histogram`."},
  {.name = "runqueue_traced_s", .kinds = kUsage, .type = Rate, .steps = Nano, .of = "runqueue_traced_seconds_total", .chart = "runqueue",
   .help = "Time that threads waited for a CPU, per second, timed by the scheduler hooks."},
  {.name = "runqueue_p50_seconds", .kinds = kUsage, .unit = Seconds, .steps = Nano, .chart = "runqueue_latency",
   .help = "Median wait for a CPU in this interval, with `--runqueue-histogram`."},
  {.name = "runqueue_p95_seconds", .kinds = kUsage, .unit = Seconds, .steps = Nano, .chart = "runqueue_latency",
   .help = "95th percentile of the wait for a CPU in this interval, with `--runqueue-histogram`."},
  {.name = "runqueue_p99_seconds", .kinds = kUsage, .unit = Seconds, .steps = Nano, .chart = "runqueue_latency",
   .help = "99th percentile of the wait for a CPU in this interval, with `--runqueue-histogram`."},
  {.name = "rss_bytes", .kinds = kUsage, .unit = Bytes, .chart = "memory",
   .help = "Resident memory. Pages that processes share count in each."},
  {.name = "threads", .kinds = kUsage, .unit = Count, .chart = "tasks",
   .help = "Number of threads."},
  {.name = "ctx_voluntary_total", .kinds = kUsage, .type = Counter, .unit = Count,
   .help = "Times that a thread gave up its CPU."},
  {.name = "ctx_voluntary_s", .kinds = kUsage, .type = Rate, .of = "ctx_voluntary_total", .chart = "switches",
   .help = "Times per second that a thread gave up its CPU."},
  {.name = "ctx_involuntary_total", .kinds = kUsage, .type = Counter, .unit = Count,
   .help = "Times that a thread was preempted."},
  {.name = "ctx_involuntary_s", .kinds = kUsage, .type = Rate, .of = "ctx_involuntary_total", .chart = "switches",
   .help = "Times per second that a thread was preempted."},
  {.name = "read_bytes_total", .kinds = kUsage, .type = Counter, .unit = Bytes,
   .help = "Bytes read from storage. On Windows, from any file, pipe or device."},
  {.name = "read_bytes_s", .kinds = kUsage, .type = Rate, .of = "read_bytes_total", .chart = "io",
   .help = "Bytes read from storage per second."},
  {.name = "write_bytes_total", .kinds = kUsage, .type = Counter, .unit = Bytes,
   .help = "Bytes written to storage. On Windows, to any file, pipe or device."},
  {.name = "write_bytes_s", .kinds = kUsage, .type = Rate, .of = "write_bytes_total", .chart = "io",
   .help = "Bytes written to storage per second."},
  {.name = "network_rx_bytes_total", .kinds = kUsage, .type = Counter, .unit = Bytes,
   .help = "Bytes received in a network namespace other than the host's. One process and its owner carry each namespace."},
  {.name = "network_rx_bytes_s", .kinds = kUsage, .type = Rate, .of = "network_rx_bytes_total", .chart = "network",
   .help = "Bytes received per second in a network namespace other than the host's."},
  {.name = "network_tx_bytes_total", .kinds = kUsage, .type = Counter, .unit = Bytes,
   .help = "Bytes sent in a network namespace other than the host's."},
  {.name = "network_tx_bytes_s", .kinds = kUsage, .type = Rate, .of = "network_tx_bytes_total", .chart = "network",
   .help = "Bytes sent per second in a network namespace other than the host's."},

  // The owner's cgroup
  {.name = "cgroup_cpu_seconds_total", .kinds = kOwner, .type = Counter, .unit = Seconds, .steps = Nano,
   .help = "CPU time of the owner's cgroup, covered or not."},
  {.name = "cgroup_cpu_cores", .kinds = kOwner, .type = Rate, .steps = Nano, .of = "cgroup_cpu_seconds_total", .chart = "cpu",
   .help = "CPU time of the owner's cgroup per second."},
  {.name = "memory_bytes", .kinds = kOwner, .unit = Bytes, .chart = "memory",
   .help = "Memory charged to the cgroup, page cache included."},
  {.name = "oom_kills", .kinds = kOwner, .unit = Count, .chart = "oom",
   .help = "Processes that the OOM killer has ended in the cgroup's life."},
  {.name = "oom_kills_total", .kinds = kOwner, .type = Counter, .unit = Count,
   .help = "Processes that the OOM killer has ended since the row began, across restarts of a container."},
  {.name = "cpu_throttled_seconds_total", .kinds = kOwner, .type = Counter, .unit = Seconds, .steps = Nano, .rollup = Max,
   .help = "Time held back by a CPU quota, the cgroup's own or a parent's."},
  {.name = "cpu_throttled_fraction", .kinds = kOwner, .type = Rate, .steps = Nano, .of = "cpu_throttled_seconds_total", .chart = "cpu_throttling",
   .help = "Time held back by a CPU quota, per second. It adds up over CPUs, so it can pass 1."},
  {.name = "cpu_periods", .kinds = kHidden, .type = Counter, .rollup = Max,
   .help = "Quota periods."},
  {.name = "cpu_throttled_periods", .kinds = kHidden, .type = Counter, .rollup = Max,
   .help = "Quota periods that ended throttled."},
  {.name = "cpu_throttled_periods_fraction", .kinds = kOwner, .type = Ratio, .of = "cpu_throttled_periods", .per = "cpu_periods", .chart = "cpu_throttling",
   .help = "Share of quota periods that ended throttled: 0 to 1."},
  {.name = "cpu_pressure_avg10", .kinds = kOwner, .unit = Percent, .steps = Milli, .rollup = Max, .chart = "pressure",
   .help = "Share of the last 10 s in which some task waited for CPU."},
  {.name = "memory_pressure_avg10", .kinds = kOwner, .unit = Percent, .steps = Milli, .rollup = Max, .chart = "pressure",
   .help = "Share of the last 10 s in which some task waited for memory."},
  {.name = "io_pressure_avg10", .kinds = kOwner, .unit = Percent, .steps = Milli, .rollup = Max, .chart = "pressure",
   .help = "Share of the last 10 s in which some task waited for I/O."},
  {.name = "cpu_pressured", .kinds = kOwner, .type = Flag, .rollup = Max, .chart = "starvation",
   .help = "CPU pressure or throttling was over its threshold in this report and the last."},

  // Requests
  {.name = "request_rate_estimate", .kinds = kOwner, .steps = Micro, .chart = "requests",
   .help = "`sendto` calls per second, over `--sends-per-request`."},
  {.name = "requests_total", .kinds = kOwner, .type = Tally, .unit = Count, .chart = "requests",
   .help = "Request-then-reply turns on the server side of TCP connections."},
  {.name = "requests_s", .kinds = kOwner, .type = Rate, .of = "requests_total", .chart = "requests",
   .help = "Requests answered per second on the server side of TCP connections."},
  {.name = "request_seconds_total", .kinds = kOwner, .type = Tally, .unit = Seconds, .steps = Nano, .chart = "request_time",
   .help = "Time from each request's first read to its reply's first write."},
  {.name = "reply_writes", .kinds = kHidden, .type = Tally,
   .help = "Writes to accepted connections, also to the owner's own."},
  {.name = "inflight_requests", .kinds = kOwner, .unit = Count, .chart = "backlog",
   .help = "Requests that were read and whose reply has not begun."},
  {.name = "accept_queue", .kinds = kOwner, .unit = Count, .chart = "backlog",
   .help = "Connections that wait to be accepted."},
  {.name = "accept_queue_limit", .kinds = kOwner, .unit = Count, .chart = "backlog_limit",
   .help = "The backlog that the listening sockets allow."},

  // Syscalls
  {.name = "calls_total", .kinds = kSyscall, .type = Tally, .unit = Count,
   .help = "Calls of the syscall while the process was covered."},
  {.name = "rate_per_sec", .kinds = kSyscall, .type = Rate, .of = "calls_total", .chart = "calls",
   .help = "Calls of the syscall per second."},

  // gputally itself
  {.name = "folded", .kinds = kUsage, .unit = Count, .chart = "folded",
   .help = "On a row named `other` or `TENANT/other`: how many processes or owners it sums."},
  {.name = "status", .kinds = kSource, .type = State, .words = kStatuses, .chart = "status",
   .help = "Whether the source works."},
  {.name = "duration_seconds", .kinds = kSource, .unit = Seconds, .steps = Nano, .chart = "duration",
   .help = "How long the source's last read took."},
  {.name = "syscall_coverage", .kinds = kSource, .steps = Micro, .chart = "coverage",
   .help = "On the `bpf` source: the share of the time for which syscalls were counted, from 0 to 1. Under 1, their counts are estimates."},
  {.name = "dropped_total", .kinds = kSource, .type = Tally, .unit = Count, .chart = "dropped",
   .help = "Files, samples and events that the source had to pass over: malformed, with no room, or past a tenant's share."},
});
// clang-format on

}  // namespace catalogue

constexpr std::string_view word_of(Limit limit) {
  return catalogue::kLimits.at(static_cast<std::size_t>(limit));
}

constexpr Metric find_metric(std::string_view name) {
  for (std::size_t i = 0; i < catalogue::kMetrics.size(); ++i) {
    if (catalogue::kMetrics.at(i).name == name) return static_cast<Metric>(i);
  }
  throw std::invalid_argument("the catalogue has no such metric");
}

/// The metric of that name. A name that is not in the catalogue fails to compile.
consteval Metric metric(std::string_view name) {
  return find_metric(name);
}

/// The first of these that a holder has stands for its GPU memory. On Windows a process's dedicated
/// figure can grow past the card's size.
inline constexpr std::array kGpuMemoryMetrics{
    metric("memory_local_bytes"), metric("memory_dedicated_bytes"), metric("memory_shared_bytes")};

constexpr const MetricInfo& info(Metric id) {
  return catalogue::kMetrics.at(static_cast<std::size_t>(id));
}

}  // namespace gputally
