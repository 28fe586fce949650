#pragma once

#include <unordered_map>
#include <vector>

#include "bpf/hash_map.hpp"
#include "bpf/programs.hpp"
#include "bpf/traced_task.hpp"
#include "core/support/reading_time.hpp"

namespace gputally::bpf {

/// Knows which GPUs and listening sockets each process has.
///
/// Holding is state, so it is looked at and not inferred. Each pass probes the few descriptors that
/// are known to matter. A process's whole table is scanned when there is a reason: it is new, a
/// probe failed, a hook saw an open or, with no hooks, it has run. Every so often a sweep scans
/// all tables that can have changed. A large table is otherwise scanned only as often as its
/// tenant's reading time allows.
class FileTracker {
 public:
  FileTracker(Programs& programs, bool hooks)
      : programs_(programs), probes_(programs.maps().probes), hooks_(hooks) {}

  /// This comes before the pass, so that it reports the holders that a sweep finds.
  /// `missed_opens` says that the hooks have not seen every open since the last pass.
  void before_pass(const GpuNodes& nodes, Nanos now, bool missed_opens);
  void after_pass(const std::vector<TracedTask*>& live, Nanos now);
  void forget(TracedTask& process);

 private:
  /// Of each task, only the files are filled in.
  using Found = std::unordered_map<ProcessKey, TracedTask, ProcessKey::Hash>;

  struct Sweep {
    Found found;
    bool is_whole = false;  ///< Otherwise `found` has an entry for each process that was scanned.
  };

  static RecordSink collect_into(Found& found);
  void update_devices(const GpuNodes& nodes);
  Sweep make_sweep();
  /// Says whether this pass's sweep has scanned the process, and so has given it its files.
  bool adopt_swept(TracedTask& process, Nanos now);
  [[nodiscard]] bool needs_scan(const TracedTask& process, Nanos now) const;
  /// Takes those whose tenants have no time left out of `processes`.
  void scan(std::vector<TracedTask*>& processes, Nanos now);
  void scan_all(Found& found);
  void put_off_scan(TracedTask& process, Nanos now);
  void adopt(TracedTask& process, const Found& found, Nanos now);
  void set_probes(TracedTask& process);

  Programs& programs_;
  HashMap<std::uint32_t, gt_probes> probes_;
  bool hooks_;
  std::vector<GpuNodes::Match> matches_;
  Nanos next_sweep_{};
  Nanos next_extra_sweep_{};
  bool missed_opens_ = false;  ///< Since the last sweep.
  bool needs_whole_sweep_ = true;
  Sweep swept_;          ///< It is empty in a pass that has none.
  Nanos cost_of_all_{};  ///< The CPU time of the last scan of all tables.
  std::unordered_map<TenantKey, ReadingTime> times_;
  /// Whose probes are under each PID, which may have been reused.
  std::unordered_map<std::uint32_t, ProcessKey> probed_;
};

}  // namespace gputally::bpf
