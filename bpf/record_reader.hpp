#pragma once

#include <cstring>
#include <string_view>

#include "bpf/brief_processes.hpp"
#include "bpf/cgroup_sets.hpp"
#include "bpf/traced_task.hpp"

namespace gputally::bpf {

/// Inside the kernel a device number is its major above this many bits of minor.
constexpr unsigned kMinorBits = 20;

/// A record as its type. What was not sent is 0.
template <typename Record>
Record decode(std::string_view bytes) {
  Record record{};
  std::memcpy(&record, bytes.data(), std::min(bytes.size(), sizeof record));
  return record;
}

inline ProcessKey key_of(const gt_header& header) {
  return {header.pid, Nanos(static_cast<std::int64_t>(header.start))};
}

void add_file(const gt_file_record& record, TracedTask& process);

/// Applies one poll's records to the table of processes.
class RecordReader {
 public:
  RecordReader(TracedTable& table, CgroupSets& cgroups, BriefProcesses& brief, Nanos now,
               std::uint32_t pass)
      : table_(table), cgroups_(cgroups), brief_(brief), now_(now), pass_(pass) {}

  void read(std::string_view record);
  /// Whether a process was said to be unchanged of which the table had no listing.
  [[nodiscard]] bool has_missed_listing() const { return has_missed_listing_; }

 private:
  TracedTask& process_of(const gt_header& header);
  HookRun& run_of(TracedTask& process, const gt_thread_id& thread, std::uint64_t epoch) const;
  void read_thread(const gt_thread_record& record);
  void read_process(const gt_process_record& record);
  void read_unchanged(const gt_header& header);
  void read_calls(std::string_view bytes);
  void read_waits(const gt_waits_record& record);

  TracedTable& table_;
  CgroupSets& cgroups_;
  BriefProcesses& brief_;
  Nanos now_;
  std::uint32_t pass_;
  bool has_missed_listing_ = false;
  TracedTask* last_ = nullptr;  ///< Records of one process mostly come together.
};

}  // namespace gputally::bpf
