#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// Parsers for files in /proc, as proc(5) describes them.

namespace gputally {

struct ProcStat {
  std::string comm;
  std::uint32_t parent = 0;
  bool zombie = false;
  bool kernel_thread = false;
  std::int64_t major_faults = 0;
  std::int64_t cpu_ticks = 0;
  std::int64_t threads = 0;
  std::int64_t start_ticks = 0;
  std::int64_t rss_pages = 0;
  /// Changes with each exec, as far as address randomization lets it.
  std::uint64_t image = 0;
};

/// Parses `stat`, which starts as in `4242 (python) S 4200 4242 4200 0 -1 4194560 ...`.
std::optional<ProcStat> parse_stat(std::string_view text);

/// Nanoseconds waited for a CPU, from `schedstat`, as in `5080 1200 7`. It is absent where the
/// kernel does not count them.
std::optional<std::int64_t> parse_run_delay(std::string_view text);

/// `some avg10=1.23 ...` in a pressure file, in thousandths of a percent.
std::optional<std::int64_t> parse_pressure(std::string_view text);

struct NetworkBytes {
  std::int64_t received = 0;
  std::int64_t sent = 0;

  bool operator==(const NetworkBytes&) const = default;
};

/// Sums the lines of `net/dev`, such as `eth0: 3000 20 0 0 0 0 0 0 4000 25 0 0 0 0 0 0`.
std::optional<NetworkBytes> parse_net_dev(std::string_view text);

/// The inode in a link such as `net:[4026531840]`; 0 for anything else.
std::uint64_t parse_namespace_link(std::string_view link);

/// The number before `name` in /proc/devices (character devices only) or /proc/misc.
std::optional<std::uint32_t> parse_device_number(std::string_view text, std::string_view name);

struct CgroupLine {
  std::string_view hierarchy;
  std::string_view controllers;  ///< Empty for v2.
  std::string_view path;
};

/// Parses /proc/PID/cgroup, whose lines are like `4:cpu,cpuacct:/slurm/job_7` and `0::/init.scope`.
std::vector<CgroupLine> parse_cgroup_lines(std::string_view text);

/// The value of a variable in `environ`, whose entries are like `HOME=/root` and end in a zero
/// byte.
std::string_view find_variable(std::string_view text, std::string_view name);

/// Whether a comma-separated list has `item`.
bool lists(std::string_view list, std::string_view item);

struct Mount {
  std::string root;
  std::string point;
  std::string type;
  std::string options;
};

/// Parses lines such as `31 24 0:27 / /sys/fs/cgroup rw shared:9 - cgroup2 cgroup2 rw`.
std::vector<Mount> parse_mountinfo(std::string_view text);

}  // namespace gputally
