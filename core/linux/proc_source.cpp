#include "core/linux/proc_source.hpp"

#include <algorithm>

#include "core/support/text.hpp"

namespace gputally {
namespace {

Nanos from_ticks(std::int64_t ticks) {
  static const Nanos kTick = Nanos(std::chrono::seconds(1)) / ::sysconf(_SC_CLK_TCK);
  return kTick * ticks;
}

/// Once its leader has exited, a process's files and memory show only under its other threads.
std::string live_thread_prefix(const Directory& directory, const ProcStat& stat) {
  if (!stat.zombie) return {};
  const auto threads = directory.list_numbers("task").or_empty();
  return threads.size() > 1 ? "task/" + std::to_string(threads.back()) + '/' : "";
}

std::optional<std::int64_t> rss_bytes(const Directory& directory, const ProcStat& stat) {
  static const std::int64_t kPageSize = ::sysconf(_SC_PAGESIZE);
  if (!stat.zombie) return stat.rss_pages * kPageSize;
  const std::string path = live_thread_prefix(directory, stat) + "stat";
  const auto live = parse_stat(directory.read_record(path).or_empty());
  return live ? std::optional(live->rss_pages * kPageSize) : std::nullopt;
}

bool is_device(const Result<FileStatus>& status, DeviceNumber device) {
  return status && status->type == FileStatus::Type::CharacterDevice &&
         device == DeviceNumber{status->major, status->minor};
}

}  // namespace

bool ProcSource::read_clock(std::uint32_t pid, Slot& slot) const {
  if (!host_->proc_is_ours) return true;
  clockid_t clock{};
  if (!slot.clock && ::clock_getcpuclockid(static_cast<pid_t>(pid), &clock) == 0)
    slot.clock = clock;
  timespec time{};
  const auto before = std::exchange(slot.cpu_ns, std::nullopt);
  if (!slot.clock || ::clock_gettime(*slot.clock, &time) != 0) return true;
  slot.cpu_ns = (std::chrono::seconds(time.tv_sec) + Nanos(time.tv_nsec)).count();
  return slot.cpu_ns != before;
}

void ProcSource::read_descriptors(const Visit& visit, bool ran) {
  Process& process = visit.process;
  const std::string folder = live_thread_prefix(visit.directory, visit.stat) + "fd/";
  const auto status_of = [&](std::uint32_t fd) {
    const std::string link = folder + std::to_string(fd);
    auto status = visit.directory.status(link);
    if (status || host_->proc_is_ours) return status;
    // In a copy of a host's tree, the link names a node below that tree's root.
    const auto target = visit.directory.read_link(link);
    return target && !host_->proc->is_procfs() ? host_->root->status("./" + *target) : status;
  };
  const bool closed_one = ran && !std::ranges::all_of(process.gpu_files, [&](const GpuFile& file) {
                            return is_device(status_of(file.fd), file.device);
                          });
  if (!closed_one && !process.scans.due(visit.now) && !process.scans.overdue(visit.now)) return;

  const auto fds = visit.directory.list_numbers(folder);
  process.gpu_files.clear();
  process.sockets.emplace();
  process.scans.note_scan(visit.now, fds ? fds->size() : 0);
  visit.slot.files_denied = fds.error().denied();
  if (!fds) return;
  for (const std::uint32_t fd : *fds) {
    const auto status = status_of(fd);
    if (!status) {
      // A link that can be read and not followed leads to a file that is closed to us: no GPU.
      if (!status.error().denied()) continue;
      visit.slot.files_denied =
          visit.directory.read_link(folder + std::to_string(fd)).error().denied();
      if (visit.slot.files_denied) return;
      continue;
    }
    const DeviceNumber device{status->major, status->minor};
    if (status->type == FileStatus::Type::CharacterDevice && host_->nodes.is_gpu(device)) {
      add_gpu_file(process.gpu_files, {fd, device});
    } else if (status->type == FileStatus::Type::Socket && host_->settings.requests) {
      process.sockets->push_back(status->inode);
    }
  }
  std::ranges::sort(*process.sockets);
}

void ProcSource::read_thread(const Visit& visit, std::uint32_t tid, const std::string& status) {
  // The process's own `io` would include the children that it has reaped.
  const std::string task = "task/" + std::to_string(tid) + '/';
  const std::string prefix = tid == visit.process.key.pid ? "" : task;
  auto io = visit.directory.read_record(task + "io");
  visit.slot.io_denied = io.error().denied();
  const std::string io_text = std::move(io).or_empty();
  const ThreadValues values{
      std::nullopt,
      find_keyed_number(status, "voluntary_ctxt_switches"),
      find_keyed_number(status, "nonvoluntary_ctxt_switches"),
      parse_run_delay(visit.directory.read_record(prefix + "schedstat").or_empty()),
      find_keyed_number(io_text, "read_bytes"),
      find_keyed_number(io_text, "write_bytes")};
  ThreadTotals& totals = visit.process.threads;
  totals.update(totals.thread({tid}, false, visit.now), values);
}

void ProcSource::read_usage(const Visit& visit) {
  Process& process = visit.process;
  const std::string prefix = live_thread_prefix(visit.directory, visit.stat);
  const std::string status = visit.directory.read_record(prefix + "status").or_empty();
  if (const auto uid = find_keyed_number(status, "Uid")) {
    process.describe(process.uid, static_cast<std::uint32_t>(*uid));
  }
  process.code_size = static_cast<std::uint64_t>(find_keyed_number(status, "VmLib").value_or(0));
  process.network_namespace =
      parse_namespace_link(visit.directory.read_link(prefix + "ns/net").or_empty());

  const auto threads = visit.stat.threads > 1 ? visit.directory.list_numbers("task").or_empty()
                                              : std::vector{process.key.pid};
  for (const std::uint32_t tid : threads) {
    const bool is_at_hand = tid == process.key.pid && prefix.empty();
    read_thread(
        visit, tid,
        is_at_hand
            ? status
            : visit.directory.read_record("task/" + std::to_string(tid) + "/status").or_empty());
  }
  process.readings.clear();
  process.threads.finish(visit.now, process.readings);
  process.readings.set(metric("cpu_seconds_total"),
                       visit.slot.cpu_ns.value_or(from_ticks(visit.stat.cpu_ticks).count()));
  visit.slot.has_usage = true;
}

void ProcSource::read_process(std::uint32_t pid, bool listed, Nanos now, Slot& slot) {
  const bool ran = read_clock(pid, slot);
  if (slot.kernel_thread && !ran) return;
  if (slot.key && !ran && !listed && !host_->memberships.watching()) {
    Process& known = host_->process(*slot.key);
    known.current = !known.covered() && !known.scans.due(now) && !known.scans.overdue(now);
    if (known.current) return;
  }

  // Through one descriptor, every file is of the same process even if its PID is reused.
  const auto directory = host_->proc->below(std::to_string(pid));
  const auto text = directory ? directory->read_record("stat") : directory.error();
  const auto stat = text ? parse_stat(*text) : std::nullopt;
  if (text && !stat) drop();
  slot.files_denied = slot.files_denied || text.error().denied();
  slot.kernel_thread = stat && stat->kernel_thread;
  if (!stat || stat->kernel_thread) {
    slot.key.reset();
    return;
  }
  const ProcessKey key{pid, from_ticks(stat->start_ticks)};
  if (slot.key != key) slot = {.key = key, .clock = slot.clock, .cpu_ns = slot.cpu_ns, .seen = now};

  Process& process = host_->process(key);
  const Visit visit{*directory, process, slot, *stat, now};
  process.current = true;
  process.listed = listed;
  process.exited = stat->zombie && stat->threads <= 1;
  process.image = stat->image;
  process.describe(process.comm, stat->comm);
  if (ran) {
    process.ran = true;
    process.scans.note_run();
    slot.has_usage = false;
  }
  if (!process.exited) read_descriptors(visit, ran);
  process.files_hidden = slot.files_denied;
  if (!process.exited && (host_->memberships.watching() || process.holds_gpu())) {
    const auto cgroups = directory->read_record("cgroup");
    if (cgroups || !process.cgroups) {
      process.describe(process.cgroups, host_->memberships.get(cgroups ? *cgroups : ""));
    }
  }
  if (!process.covered() && !process.naming.published) return;
  if (!slot.has_usage) read_usage(visit);
  process.readings.set(metric("rss_bytes"), rss_bytes(*directory, *stat));
  process.readings.set(metric("threads"), stat->threads);
}

Health ProcSource::collect(Snapshot& snapshot) {
  if (std::exchange(host_->tasks_read, false)) return {};
  host_->begin_pass();
  const auto pids = host_->proc->list_numbers(".");
  snapshot.spoiled = !pids;
  if (!pids) return {Status::Failed, "cannot list /proc: " + pids.error().message()};
  if (std::exchange(matches_, host_->nodes.matches) != host_->nodes.matches) {
    for (auto& [key, process] : host_->processes) process.scans = {};
  }

  const std::vector<std::uint32_t> listed = listed_pids(snapshot);
  std::size_t hidden = 0;
  std::size_t processes = 0;
  bool io_denied = false;
  for (const std::uint32_t pid : *pids) {
    if (pid == host_->self) continue;
    Slot& slot = slots_[pid];
    slot.seen = snapshot.time;
    read_process(pid, std::ranges::binary_search(listed, pid), snapshot.time, slot);
    processes += slot.kernel_thread ? 0 : 1;
    hidden += slot.files_denied ? 1 : 0;
    io_denied = io_denied || slot.io_denied;
  }
  std::erase_if(slots_, [&](const auto& entry) { return entry.second.seen != snapshot.time; });
  host_->retire_missing();

  // A protected process or two is no fault, but a policy that hides most of them is.
  if (host_->may_read_all ? hidden * 2 <= processes : hidden == 0 && !io_denied) return {};
  snapshot.sees_all_holders = hidden == 0;
  if (host_->may_read_all)
    return {Status::Denied, "a security policy hides most processes' descriptors"};
  return {Status::Denied,
          "other users' descriptors and I/O are hidden: grant CAP_SYS_PTRACE and "
          "CAP_DAC_READ_SEARCH, or run as root"};
}

}  // namespace gputally
