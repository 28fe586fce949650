#include "bpf/brief_processes.hpp"

#include <algorithm>

namespace gputally::bpf {
namespace {

/// For each tenant, in each pass.
constexpr std::size_t kMostBriefNames = 256;

void add_totals(TracedTask& process, Nanos now, TracedTask& sum) {
  process.threads.finish(now, process.readings);
  ThreadValues values;
  for (std::size_t i = 0; i < values.size(); ++i) {
    values.at(i) = process.readings.get(kThreadMetrics.at(i));
  }
  ThreadTotals::Thread from_zero;
  sum.threads.update(from_zero, values);
  sum.syscalls.add(process.syscalls);
  sum.waits.add(process.waits);
  sum.make_hooked().counts += process.hook_counts();
  sum.touched_gpu = sum.touched_gpu || process.touched_gpu;
  sum.last_ioctl = std::max(sum.last_ioctl, process.last_ioctl);
}

}  // namespace

std::uint32_t BriefProcesses::live_parent(const TracedTask& process) {
  if (!live_pids_) {
    live_pids_.emplace();
    for (const auto& [key, entry] : table_.entries) {
      if (entry.passed == now_) live_pids_->insert(key.pid);
    }
  }
  return live_pids_->contains(process.parent) ? process.parent : 0;
}

void BriefProcesses::take(TracedTask& process) {
  const bool is_brief = process.born && process.exited && process.threads.empty() &&
                        process.passed < Nanos{} && !process.cgroups;
  const auto& cgroups = cgroups_.find(process.cgroup_key);
  if (!is_brief || !cgroups || std::ranges::binary_search(listed_, process.key.pid)) return;
  process.cgroups = cgroups;

  const bool is_program = cgroups->owner_key.empty();
  const std::uint32_t parent = is_program ? live_parent(process) : 0;
  Naming naming{process.cgroup_key, process.uid, parent, process.comm};
  std::size_t& namings = namings_[process.tenant()];
  const bool is_unnamed = namings >= kMostBriefNames && !sums_.contains(naming);
  // No `comm` has a null in it.
  if (is_unnamed) {
    naming = {process.cgroup_key, cgroups->tenant ? std::nullopt : process.uid, parent, {'\0'}};
  }
  const auto [sum, is_first] = sums_.try_emplace(std::move(naming), &process);
  if (is_unnamed) ++sum->second->unnamed;
  if (is_first) {
    ++namings;
    return;
  }
  add_totals(process, now_, *sum->second);
  table_.entries.erase(ProcessKey(process.key));
}

}  // namespace gputally::bpf
