#include "bpf/request_tracker.hpp"

#include <algorithm>
#include <atomic>

#include "bpf/hash_map.hpp"

namespace gputally::bpf {
namespace {

/// A request that is unanswered for this long has its socket checked: close is not the only way to
/// lose a descriptor.
constexpr std::chrono::seconds kCheckRequestAfter{5};

constexpr std::array kRequestMetrics{metric("requests_total"), metric("request_seconds_total"),
                                     metric("reply_writes"), metric("inflight_requests")};

/// The hooks know an accepted socket by its backlog, so a listener with none hides its requests.
bool listens_with_backlog(const TracedTask& process) {
  return std::ranges::any_of(process.listeners, [](const Listener& one) { return one.limit > 0; });
}

void write_requests(TracedTask& process, std::int64_t inflight) {
  const HookCounts counts = process.hook_counts();
  const std::array values{counts.requests, counts.request_ns, counts.reply_writes, inflight};
  for (std::size_t i = 0; i < values.size(); ++i) {
    process.readings.set(kRequestMetrics.at(i), values.at(i));
  }
}

}  // namespace

void RequestHooks::set_attached(bool is_wanted) {
  const auto keep = [&](std::optional<Attachment>& attachment, Programs::Hooks hooks,
                        bool is_kept) {
    if (!is_kept) {
      attachment.reset();
    } else if (!attachment) {
      if (auto made = programs_->attach(hooks)) attachment = std::move(*made);
    }
  };
  keep(attachment_, Programs::Hooks::Requests, is_wanted);
  keep(multipath_reads_, Programs::Hooks::MultipathReads,
       attachment_ && std::atomic_ref(programs_->control().has_multipath) != 0);
  std::atomic_ref(programs_->control().counts_requests) = attachment_ ? 1 : 0;
}

void RequestHooks::follow_listens() {
  const std::lock_guard lock(mutex_);
  if (std::atomic_ref(programs_->control().listens) != settled_listens_) set_attached(true);
}

bool RequestHooks::settle(bool is_needed) {
  const std::lock_guard lock(mutex_);
  // The poll may have missed a listener that came while it ran.
  const std::uint32_t listens = std::atomic_ref(programs_->control().listens);
  const bool has_news = std::exchange(settled_listens_, listens) != listens;
  set_attached(is_needed || has_news);
  return attachment_.has_value();
}

void RequestTracker::count_open_turns(const Live& live, Nanos now) {
  const HashMap<std::uint32_t, gt_inflight> counts(programs_->maps().inflight);
  const auto entries = counts.entries();
  std::unordered_map<std::uint32_t, gt_inflight> unclaimed(entries.begin(), entries.end());
  for (TracedTask* process : live) {
    if (unclaimed.empty()) break;
    const auto found = unclaimed.extract(process->host_pid);
    if (found) process->inflight = std::max<std::int64_t>(found.mapped().count, 0);
  }
  for (const auto& [pid, inflight] : unclaimed) {
    // A count from after the pass began may be of a process that the pass did not see.
    if (Nanos(static_cast<std::int64_t>(inflight.since)) < now) counts.erase(pid);
  }
}

void RequestTracker::count_open_calls(const Live& live, Nanos now) {
  const HashMap<std::uint64_t, gt_request> requests(programs_->maps().requests);
  std::unordered_map<std::uint32_t, TracedTask*> by_pid;
  for (TracedTask* process : live) by_pid[process->key.pid] = process;
  const std::uint64_t exact_since = std::atomic_ref(programs_->control().exact_since);
  for (const auto& [inode, request] : requests.entries()) {
    const Nanos age = now - Nanos(static_cast<std::int64_t>(request.since));
    const auto reader = by_pid.find(request.pid);
    // A request from after the pass began may be of a process that the pass did not see.
    bool gone = (reader == by_pid.end() && age > Nanos{}) || exact_since == 0 ||
                request.since < exact_since;
    if (!gone && age > kCheckRequestAfter) {
      const auto socket =
          host_.proc->status(std::to_string(request.pid) + "/fd/" + std::to_string(request.fd));
      gone = socket ? socket->inode != inode : socket.error().vanished();
    }
    if (gone) {
      requests.erase(inode);
    } else if (reader != by_pid.end()) {
      ++reader->second->inflight;
    }
  }
}

void RequestTracker::after_pass(const Live& live, Nanos now, bool is_exact) {
  const bool on_syscalls = programs_->config().requests_on_syscalls != 0;
  if (std::atomic_ref(programs_->control().counts_requests) != 0) {
    on_syscalls ? count_open_calls(live, now) : count_open_turns(live, now);
  }
  std::vector<TracedTask*> servers;
  bool is_needed = false;
  std::int64_t writes = 0;
  for (auto& [key, process] : table_.entries) {
    const bool listens = !process.listeners.empty() && process.current && process.covered();
    is_needed = is_needed || listens || process.inflight > 0;
    writes += process.hook_counts().reply_writes;
    process.serves = process.serves || listens_with_backlog(process) ||
                     process.hook_counts().reply_writes > 0 || process.inflight > 0;
    if (process.serves) servers.push_back(&process);
  }

  // A server that drains has closed its listener, and still answers.
  const bool has_written = std::exchange(last_writes_, writes) < writes;
  const bool is_counted = hooks_->settle(is_needed || has_written) && (is_exact || !on_syscalls);
  for (TracedTask* server : servers) {
    const std::int64_t inflight = std::exchange(server->inflight, 0);
    if (is_counted) {
      write_requests(*server, inflight);
    } else {
      server->readings.erase_if([](Metric id) { return std::ranges::count(kRequestMetrics, id); });
    }
  }
}

}  // namespace gputally::bpf
