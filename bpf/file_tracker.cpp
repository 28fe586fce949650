#include "bpf/file_tracker.hpp"

#include <algorithm>
#include <unordered_set>

#include "bpf/record_reader.hpp"

namespace gputally::bpf {
namespace {

/// What it costs to start the scan of one process.
constexpr std::chrono::microseconds kSingleScanCost{30};
/// Sweeps take no more than one part in this many of a core, whatever the tenants open.
constexpr int kSweepSpacing = 50;
/// The same for the extra sweeps that stand in for a hook on opens.
constexpr int kExtraSweepSpacing = 200;
constexpr std::uint32_t kLargeTable = 1024;

std::size_t file_count(const TracedTask& process) {
  return process.gpu_files.size() + process.listeners.size();
}

std::size_t probe_count(const TracedTask& process) {
  return process.probes ? process.probes->fds.size() : 0;
}

/// Whether scans of the process are slow, or are needed at each poll.
bool is_costly(const TracedTask& process) {
  return process.file_slots > kLargeTable || probe_count(process) > GT_MAX_PROBES;
}

}  // namespace

RecordSink FileTracker::collect_into(Found& found) {
  return [&found](std::string_view bytes) {
    const auto record = decode<gt_file_record>(bytes);
    add_file(record, found[key_of(record.header)]);
  };
}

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
  needs_whole_sweep_ = true;
}

FileTracker::Sweep FileTracker::make_sweep() {
  // The kernel names a process only once, so a sweep that fails halfway is made up for by a whole.
  Sweep sweep{.is_whole = std::exchange(needs_whole_sweep_, true) || !hooks_};
  std::unordered_set<ProcessKey, ProcessKey::Hash> stirred;
  if (hooks_) {
    programs_.list_stirred([&](std::string_view bytes) {
      sweep.is_whole = sweep.is_whole || 2 * kSingleScanCost * std::ssize(stirred) > cost_of_all_;
      if (!sweep.is_whole) stirred.insert(key_of(decode<gt_header>(bytes)));
    });
  }
  for (auto key = stirred.begin(); !sweep.is_whole && key != stirred.end(); ++key) {
    sweep.found.try_emplace(*key);
    sweep.is_whole = !programs_.list_files_of(key->pid, collect_into(sweep.found));
  }
  if (sweep.is_whole) {
    sweep.found.clear();
    scan_all(sweep.found);
  }
  needs_whole_sweep_ = false;
  return sweep;
}

bool FileTracker::adopt_swept(TracedTask& process, Nanos now) {
  const bool was_scanned = swept_.is_whole || swept_.found.contains(process.key);
  if (was_scanned) adopt(process, swept_.found, now);
  return was_scanned;
}

void FileTracker::before_pass(const GpuNodes& nodes, Nanos now, bool missed_opens) {
  update_devices(nodes);
  swept_ = {};
  missed_opens_ = missed_opens_ || missed_opens;
  if (now < next_sweep_ && !(missed_opens_ && now >= next_extra_sweep_)) return;
  missed_opens_ = false;
  const Nanos before = thread_cpu_time();
  swept_ = make_sweep();
  const Nanos cost = thread_cpu_time() - before;
  next_sweep_ = now + std::max<Nanos>(ScanSchedule::kLongestGap, cost * kSweepSpacing);
  next_extra_sweep_ = now + cost * kExtraSweepSpacing;
}

bool FileTracker::needs_scan(const TracedTask& process, Nanos now) const {
  if (!process.scanned_events || probe_count(process) != file_count(process)) return true;
  if (!hooks_) return process.scans.due(now);
  return process.scanned_events != process.hook_counts().file_events ||
         (process.touched_gpu && process.gpu_files.empty() && !process.listed);
}

void FileTracker::set_probes(TracedTask& process) {
  std::vector<std::uint32_t> fds;
  for (const GpuFile& file : process.gpu_files) fds.push_back(file.fd);
  for (const Listener& listener : process.listeners) fds.push_back(listener.fd);
  if (fds.empty()) return forget(process);
  if (!process.probes) process.probes = std::make_unique<Probes>();
  const std::vector<GpuFile>& files = process.gpu_files;
  const auto probed = std::min<std::ptrdiff_t>(std::ssize(files), GT_MAX_PROBES);
  process.probes->unprobed.assign(files.begin() + probed, files.end());
  if (fds == process.probes->fds) return;
  // Where some do not fit, or the map is full, the probes fall short and each poll scans.
  gt_probes probes{.count = static_cast<__u32>(std::min<std::size_t>(fds.size(), GT_MAX_PROBES))};
  std::copy_n(fds.begin(), probes.count, probes.fds);
  if (probes_.set(process.host_pid, probes) &&
      probed_.insert_or_assign(process.host_pid, process.key).second) {
    ++programs_.control().probed[process.host_pid % GT_PROBED_PLACES];
  }
  process.probes->fds = std::move(fds);
}

void FileTracker::forget(TracedTask& process) {
  if (!process.probes) return;
  process.probes.reset();
  const auto found = probed_.find(process.host_pid);
  if (found == probed_.end() || found->second != process.key) return;
  probes_.erase(found->first);
  --programs_.control().probed[found->first % GT_PROBED_PLACES];
  probed_.erase(found);
}

void FileTracker::adopt(TracedTask& process, const Found& found, Nanos now) {
  process.gpu_files.clear();
  process.listeners.clear();
  if (const auto own = found.find(process.key); own != found.end()) {
    process.gpu_files = own->second.gpu_files;
    process.listeners = own->second.listeners;
  }
  process.scans.note_scan(now, process.file_slots);
  process.scanned_events = process.hook_counts().file_events;
  set_probes(process);
}

void FileTracker::scan_all(Found& found) {
  const Nanos before = thread_cpu_time();
  programs_.list_files(collect_into(found));
  cost_of_all_ = thread_cpu_time() - before;
}

void FileTracker::put_off_scan(TracedTask& process, Nanos now) {
  if (adopt_swept(process, now)) return;
  // If all of the probed descriptors have been closed, the others may have been too.
  std::vector<GpuFile>& files = process.gpu_files;
  if (!process.probes || files.empty() || files.size() > GT_MAX_PROBES) return;
  files.insert(files.end(), process.probes->unprobed.begin(), process.probes->unprobed.end());
}

void FileTracker::scan(std::vector<TracedTask*>& processes, Nanos now) {
  Found found;
  const auto scan_one = [&](const TracedTask& process) {
    return programs_.list_files_of(process.key.pid, collect_into(found));
  };
  bool has_all = kSingleScanCost * std::ssize(processes) > cost_of_all_;
  if (has_all) scan_all(found);
  std::erase_if(processes, [&](TracedTask* process) {
    if (has_all) return false;
    ReadingTime* time = is_costly(*process) ? &times_[process->tenant()] : nullptr;
    if (time != nullptr && time->is_spent(now)) {
      put_off_scan(*process, now);
      return true;
    }
    const Nanos before = time != nullptr ? thread_cpu_time() : Nanos{};
    // Older kernels can only scan all processes at once.
    has_all = !scan_one(*process);
    if (has_all) scan_all(found);
    if (time != nullptr) time->spend(thread_cpu_time() - before, now);
    return false;
  });
  for (TracedTask* process : processes) adopt(*process, found, now);
}

void FileTracker::after_pass(const std::vector<TracedTask*>& live, Nanos now) {
  std::erase_if(times_, [&](const auto& entry) { return entry.second.is_unused(now); });
  std::vector<TracedTask*> doubtful;
  for (TracedTask* process : live) {
    // A sweep came before the pass, so it cannot answer what the pass has raised.
    if (needs_scan(*process, now)) {
      doubtful.push_back(process);
    } else {
      adopt_swept(*process, now);
    }
  }
  scan(doubtful, now);

  // The mark comes off a process that holds nothing. An open may have slipped in just before, so
  // it is scanned once more, which would put the mark back.
  std::erase_if(doubtful, [](const TracedTask* process) {
    return !process->touched_gpu || process->holds_gpu();
  });
  for (const TracedTask* process : doubtful) programs_.unmark(process->host_pid, GT_HOLDER);
  scan(doubtful, now);
  swept_ = {};
}

}  // namespace gputally::bpf
