#pragma once

#include <ctime>
#include <unordered_map>

#include "core/linux/host/host.hpp"
#include "core/linux/host/proc_parsers.hpp"
#include "core/linux/tasks/process_files.hpp"
#include "core/linux/tasks/task_table.hpp"
#include "core/support/reading_time.hpp"

namespace gputally {

/// Reads tasks and their descriptors from /proc, where eBPF does not.
///
/// A process's CPU clock costs one syscall and no privileges. While it stands still the process has
/// not run, so its totals and descriptors cannot have changed, and their files are not read.
/// Processes change most as they start, so one that is older and holds no GPU is looked at less.
class ProcReader {
 public:
  static constexpr std::string_view kSource = "proc";

  /// `watch` has the parts of cgroup paths to cover. `requests` asks for the processes' sockets.
  ProcReader(std::shared_ptr<const Host> host, std::vector<std::string> watch, bool requests)
      : host_(std::move(host)), memberships_(std::move(watch)), requests_(requests) {}

  Read<TaskList> read(const TaskQuery& query);

 private:
  /// What was last found under a PID.
  struct Slot {
    std::optional<ProcessKey> key;
    std::optional<clockid_t> clock;
    std::optional<std::int64_t> cpu_ns;
    bool kernel_thread = false;
    bool has_usage = false;
    bool has_cgroups = false;  ///< They have been read since the process last ran.
    bool files_denied = false;
    bool io_denied = false;
    Nanos seen{};
    Nanos placed{};                 ///< When its cgroups were last read.
    std::uint64_t descriptors = 0;  ///< How many it had at its last scan, where the kernel tells.
    Nanos ran_at{};
    std::optional<ProcessFiles> kept;
  };

  /// One process, while its files are being read.
  struct OpenProcess {
    ProcessFiles& files;
    const Directory& directory;
    TaskEntry& process;
    Slot& slot;
    const ProcStat& stat;
    Nanos now;
  };

  /// Says whether the process may have run since the last call.
  bool read_clock(std::uint32_t pid, Slot& slot) const;
  [[nodiscard]] bool is_old(const Task& process, Nanos now) const;
  /// Whether the process is covered only as it is watched, and its cgroups and network namespace
  /// were read lately.
  [[nodiscard]] bool is_settled(const Task& process, const Slot& slot, Nanos now) const;
  /// Opens the process's folder into `files`, unless it is open there, and gives its `stat`.
  Result<std::string> read_stat(std::uint32_t pid, bool keeps,
                                std::optional<ProcessFiles>& files) const;
  [[nodiscard]] bool is_worth_keeping(const Slot& slot, Nanos now) const;
  void read_process(std::uint32_t pid, const TaskQuery& query, Nanos now, Slot& slot);
  void read_files(std::uint32_t pid, ProcessFiles& files, const ProcStat& stat,
                  const TaskQuery& query, Nanos now, bool ran, Slot& slot);
  void read_cgroups(const Result<std::string>& text, Task& process, Slot& slot);
  /// Finds the holders' kin, and reads those that were not yet covered.
  void read_kin(const TaskQuery& query, Nanos now);
  void read_descriptors(const OpenProcess& open, const GpuNodes& nodes, bool ran);
  static void read_usage(const OpenProcess& open, bool is_settled);
  static void read_thread(const OpenProcess& open, std::uint32_t tid, const std::string& status);

  std::shared_ptr<const Host> host_;
  Memberships memberships_;
  bool requests_;
  TaskTable<TaskEntry> table_;
  std::unordered_map<std::uint32_t, Slot> slots_;
  std::vector<GpuNodes::Match> matches_;
  /// All the processes with thousands of descriptors share this. One scan may overdraw it by much.
  ReadingTime large_tables_{0.2};
  std::size_t kept_count_ = 0;  ///< How many of the slots keep files.
  std::int64_t malformed_ = 0;
};

}  // namespace gputally
