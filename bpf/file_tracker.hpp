#pragma once

#include <unordered_map>
#include <vector>

#include "bpf/hash_map.hpp"
#include "bpf/programs.hpp"
#include "bpf/traced_task.hpp"

namespace gputally::bpf {

/// Knows which GPUs and listening sockets each process has.
///
/// Holding is state, so it is looked at and not inferred. Each pass probes the few descriptors that
/// are known to matter. A process's whole table is scanned when there is a reason: it is new, a
/// probe failed, a hook saw an open or, with no hooks, it has run. Every so often all tables are.
class FileTracker {
 public:
  FileTracker(TracedTable& table, Programs& programs, bool hooks)
      : table_(table), programs_(programs), probes_(programs.maps().probes), hooks_(hooks) {}

  /// This comes before the pass, so that it reports the holders that a sweep finds.
  void before_pass(const GpuNodes& nodes, Nanos now);
  void after_pass(Nanos now);
  void forget(TracedTask& process);

 private:
  void update_devices(const GpuNodes& nodes);
  [[nodiscard]] bool needs_scan(const TracedTask& process, Nanos now) const;
  void scan(const std::vector<TracedTask*>& processes, Nanos now);
  void adopt(const std::vector<TracedTask*>& processes, const std::vector<gt_file_record>& files,
             Nanos now);
  void set_probes(TracedTask& process);

  TracedTable& table_;
  Programs& programs_;
  HashMap<std::uint32_t, gt_probes> probes_;
  bool hooks_;
  std::vector<GpuNodes::Match> matches_;
  Nanos next_sweep_{};
  std::optional<std::vector<gt_file_record>> swept_;
  /// Whose probes are under each PID, which may have been reused.
  std::unordered_map<std::uint32_t, ProcessKey> probed_;
};

}  // namespace gputally::bpf
