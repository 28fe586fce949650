#pragma once

#include <ctime>
#include <unordered_map>

#include "core/linux/host.hpp"
#include "core/linux/proc_files.hpp"
#include "core/model/source.hpp"

namespace gputally {

/// Reads tasks and their descriptors from /proc, in each poll in which eBPF has not.
///
/// A process's CPU clock costs one syscall and no privileges. While it stands still the process has
/// not run, so its totals and descriptors cannot have changed, and their files are not read.
class ProcSource : public Source {
 public:
  explicit ProcSource(std::shared_ptr<Host> host) : host_(std::move(host)) {}

  [[nodiscard]] std::string_view name() const override { return "proc"; }
  Health collect(Snapshot& snapshot) override;

 private:
  /// What was last found under a PID.
  struct Slot {
    std::optional<ProcessKey> key;
    std::optional<clockid_t> clock;
    std::optional<std::int64_t> cpu_ns;
    bool kernel_thread = false;
    bool has_usage = false;
    bool files_denied = false;
    bool io_denied = false;
    Nanos seen{};
  };

  /// One process's turn in one poll.
  struct Visit {
    const Directory& directory;
    Process& process;
    Slot& slot;
    const ProcStat& stat;
    Nanos now;
  };

  /// Says whether the process may have run since the last call.
  bool read_clock(std::uint32_t pid, Slot& slot) const;
  void read_process(std::uint32_t pid, bool listed, Nanos now, Slot& slot);
  void read_descriptors(const Visit& visit, bool ran);
  void read_usage(const Visit& visit);
  static void read_thread(const Visit& visit, std::uint32_t tid, const std::string& status);

  std::shared_ptr<Host> host_;
  std::unordered_map<std::uint32_t, Slot> slots_;
  std::vector<GpuNodes::Match> matches_;
};

}  // namespace gputally
