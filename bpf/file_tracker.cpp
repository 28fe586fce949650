#include "bpf/file_tracker.hpp"

#include <algorithm>

#include "bpf/record_reader.hpp"

namespace gputally::bpf {
namespace {

/// Past this many scans of single processes, one of all of them is cheaper.
constexpr std::size_t kMostSingleScans = 256;

RecordSink collect_into(std::vector<gt_file_record>& files) {
  return [&files](std::string_view record) { files.push_back(decode<gt_file_record>(record)); };
}

std::size_t file_count(const TracedTask& process) {
  return process.gpu_files.size() + process.listeners.size();
}

}  // namespace

void FileTracker::update_devices(const GpuNodes& nodes) {
  if (matches_ == nodes.matches) return;
  matches_ = nodes.matches;
  gt_control& control = programs_.control();
  std::uint32_t count = 0;
  for (const GpuNodes::Match& match : matches_) {
    if (count == GT_MAX_DEVICES) break;
    control.devices[count++] = {.device = (match.major << kMinorBits) | match.minor.value_or(0),
                                .mask = match.minor ? ~0U : ~0U << kMinorBits};
  }
  control.device_count = count;
  next_sweep_ = {};
}

void FileTracker::before_pass(const GpuNodes& nodes, Nanos now) {
  update_devices(nodes);
  swept_.reset();
  if (now < next_sweep_) return;
  next_sweep_ = now + ScanSchedule::kLongestGap;
  programs_.list_files(collect_into(swept_.emplace()));
}

bool FileTracker::needs_scan(const TracedTask& process, Nanos now) const {
  if (!process.scanned_events || process.probes.size() != file_count(process)) return true;
  if (!hooks_) return process.scans.due(now);
  return process.scanned_events != process.hooks.file_events ||
         (process.touched_gpu && process.gpu_files.empty() && !process.listed);
}

void FileTracker::set_probes(TracedTask& process) {
  std::vector<std::uint32_t> fds;
  for (const GpuFile& file : process.gpu_files) fds.push_back(file.fd);
  for (const Listener& listener : process.listeners) fds.push_back(listener.fd);
  if (fds == process.probes) return;
  if (fds.empty()) return forget(process);
  // Where some do not fit, or the map is full, the probes fall short and each poll scans.
  gt_probes probes{.count = static_cast<__u32>(std::min<std::size_t>(fds.size(), GT_MAX_PROBES))};
  std::copy_n(fds.begin(), probes.count, probes.fds);
  if (probes_.set(process.host_pid, probes)) probed_[process.host_pid] = process.key;
  process.probes = std::move(fds);
}

void FileTracker::forget(TracedTask& process) {
  if (process.probes.empty()) return;
  process.probes.clear();
  const auto found = probed_.find(process.host_pid);
  if (found == probed_.end() || found->second != process.key) return;
  probes_.erase(found->first);
  probed_.erase(found);
}

void FileTracker::adopt(const std::vector<TracedTask*>& processes,
                        const std::vector<gt_file_record>& files, Nanos now) {
  std::unordered_map<ProcessKey, TracedTask*, ProcessKey::Hash> by_key;
  for (TracedTask* process : processes) {
    by_key[process->key] = process;
    process->gpu_files.clear();
    process->listeners.clear();
  }
  for (const gt_file_record& file : files) {
    const auto found = by_key.find(key_of(file.header));
    if (found != by_key.end()) add_file(file, *found->second);
  }
  for (TracedTask* process : processes) {
    process->scans.note_scan(now, process->file_slots);
    process->scanned_events = process->hooks.file_events;
    set_probes(*process);
  }
}

void FileTracker::scan(const std::vector<TracedTask*>& processes, Nanos now) {
  std::vector<gt_file_record> files;
  const bool singly = processes.size() <= kMostSingleScans &&
                      std::ranges::all_of(processes, [&](const TracedTask* process) {
                        return programs_.list_files_of(process->key.pid, collect_into(files));
                      });
  if (!singly) programs_.list_files(collect_into(files));
  adopt(processes, files, now);
}

void FileTracker::after_pass(Nanos now) {
  std::vector<TracedTask*> doubtful;
  std::vector<TracedTask*> settled;
  for (auto& [key, process] : table_.entries) {
    if (!process.current || process.exited) continue;
    // A sweep came before the pass, so it cannot answer what the pass has raised.
    if (needs_scan(process, now)) {
      doubtful.push_back(&process);
    } else if (swept_) {
      settled.push_back(&process);
    }
  }
  if (swept_) adopt(settled, *swept_, now);
  scan(doubtful, now);

  // The mark comes off a process that holds nothing. An open may have slipped in just before, so
  // it is scanned once more, which would put the mark back.
  std::erase_if(doubtful, [](const TracedTask* process) {
    return !process->touched_gpu || process->holds_gpu();
  });
  for (const TracedTask* process : doubtful) programs_.unmark(process->host_pid, GT_HOLDER);
  scan(doubtful, now);
}

}  // namespace gputally::bpf
