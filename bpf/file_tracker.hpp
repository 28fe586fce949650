#pragma once

#include <unordered_map>
#include <vector>

#include "bpf/hash_map.hpp"
#include "bpf/programs.hpp"
#include "core/linux/host.hpp"

namespace gputally::bpf {

/// Knows which GPUs and listening sockets each process has.
///
/// Holding is state, so it is looked at and not inferred. Each pass probes the few descriptors that
/// are known to matter. A process's whole table is scanned when there is a reason: it is new, a
/// probe failed, a hook saw an open or, with no hooks, it has run. Every so often all tables are.
class FileTracker {
 public:
  FileTracker(Host& host, Programs& programs, bool hooks)
      : host_(host), programs_(programs), probes_(programs.map("gt_probes")), hooks_(hooks) {}

  /// Before the pass, so that it reports the holders that a sweep finds.
  void before_pass(Nanos now);
  void after_pass(Nanos now);
  void forget(Process& process);

 private:
  void update_devices();
  [[nodiscard]] bool needs_scan(const Process& process, Nanos now) const;
  void scan(const std::vector<Process*>& processes, Nanos now);
  void adopt(const std::vector<Process*>& processes, const std::vector<gt_file_record>& files,
             Nanos now);
  void set_probes(Process& process);

  Host& host_;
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
