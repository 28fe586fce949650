#include "core/linux/tasks/proc_reader.hpp"

#include <algorithm>

#include "core/linux/tasks/kin.hpp"
#include "core/linux/tasks/rest_schedule.hpp"
#include "core/support/kept_file.hpp"
#include "core/support/text.hpp"

namespace gputally {
namespace {

using Often = ProcessFiles::Often;

constexpr std::int64_t kLargeTable = 4096;
constexpr std::chrono::seconds kOldAge{10};
/// Files stay open for this long after their process last ran, which is several samples.
constexpr std::chrono::seconds kKeepFilesFor{15};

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

bool ProcReader::read_clock(std::uint32_t pid, Slot& slot) const {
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

bool ProcReader::is_old(const Task& process, Nanos now) const {
  return host_->proc_is_ours && now + table_.suspended_for() - process.key.start > kOldAge;
}

bool ProcReader::is_settled(const Task& process, const Slot& slot, Nanos now) const {
  return process.watched() && !process.holds_gpu() && !process.is_kin && is_old(process, now) &&
         now - slot.placed < RestSchedule::kLongestRest;
}

void ProcReader::read_descriptors(const OpenProcess& open, const GpuNodes& nodes, bool ran) {
  TaskEntry& process = open.process;
  const std::string folder = live_thread_prefix(open.directory, open.stat) + "fd/";
  const auto status_of = [&](std::uint32_t fd) {
    const std::string link = folder + std::to_string(fd);
    auto status = open.directory.status(link);
    if (status || host_->proc_is_ours) return status;
    // In a copy of a host's tree, the link names a node below that tree's root.
    const auto target = open.directory.read_link(link);
    return target && !host_->proc->is_procfs() ? host_->root->status("./" + *target) : status;
  };
  const bool closed_one = ran && std::erase_if(process.gpu_files, [&](const GpuFile& file) {
                                   return !is_device(status_of(file.fd), file.device);
                                 }) > 0;
  if (closed_one) process.scans = {};
  if (!process.scans.due(open.now) && !process.scans.overdue(open.now)) return;
  // From Linux 6.2 the folder's size is the number of descriptors.
  const std::uint64_t count = open.directory.status(folder).or_empty().size;
  if (count > 0 && count == open.slot.descriptors && process.gpu_files.empty() &&
      is_old(process, open.now) && !process.scans.overdue(open.now)) {
    return process.scans.note_no_change();
  }
  if (large_tables_.is_spent(open.now) &&
      find_keyed_number(open.directory.read_record("status").or_empty(), "FDSize") > kLargeTable) {
    return;
  }

  const Nanos began = monotonic_now();
  open.slot.descriptors = count;
  const auto fds = open.directory.list_numbers(folder);
  process.gpu_files.clear();
  process.sockets.clear();
  process.scans.note_scan(open.now, fds ? fds->size() : 0);
  open.slot.files_denied = fds.error().denied();
  if (!fds) return;
  for (const std::uint32_t fd : *fds) {
    const auto status = status_of(fd);
    if (!status) {
      // A link that can be read and not followed leads to a file that is closed to us: no GPU.
      if (!status.error().denied()) continue;
      open.slot.files_denied =
          open.directory.read_link(folder + std::to_string(fd)).error().denied();
      if (open.slot.files_denied) return;
      continue;
    }
    const DeviceNumber device{status->major, status->minor};
    if (status->type == FileStatus::Type::CharacterDevice && nodes.is_gpu(device)) {
      add_gpu_file(process.gpu_files, {fd, device});
    } else if (status->type == FileStatus::Type::Socket && requests_) {
      process.sockets.push_back(status->inode);
    }
  }
  std::ranges::sort(process.sockets);
  if (std::ssize(*fds) > kLargeTable) large_tables_.spend(monotonic_now() - began, open.now);
}

void ProcReader::read_thread(const OpenProcess& open, std::uint32_t tid,
                             const std::string& status) {
  const auto read = [&](Often which, const char* name) {
    if (tid == open.process.key.pid) return open.files.read(which);
    return open.directory.read_record("task/" + std::to_string(tid) + name);
  };
  auto io = read(Often::Io, "/io");
  open.slot.io_denied = io.error().denied();
  const std::string io_text = std::move(io).or_empty();
  const std::string schedstat = read(Often::Schedstat, "/schedstat").or_empty();
  std::string_view cpu = schedstat;
  const ThreadValues values{parse_number<std::int64_t>(take_word(cpu)),
                            find_keyed_number(status, "voluntary_ctxt_switches"),
                            find_keyed_number(status, "nonvoluntary_ctxt_switches"),
                            parse_run_delay(schedstat),
                            find_keyed_number(io_text, "read_bytes"),
                            find_keyed_number(io_text, "write_bytes")};
  ThreadTotals& totals = open.process.threads;
  ThreadSigns& signs = open.process.thread_signs;
  signs.busiest =
      std::max(signs.busiest, totals.update(totals.thread({tid}, false, open.now), values));
  const std::string_view state = find_keyed(status, "State").value_or("");
  signs.is_stopped = signs.is_stopped || state.starts_with('T') || state.starts_with('t');
  signs.waits_for_storage = signs.waits_for_storage || state.starts_with('D');
}

void ProcReader::read_usage(const OpenProcess& open, bool is_settled) {
  TaskEntry& process = open.process;
  const std::string prefix = live_thread_prefix(open.directory, open.stat);
  const std::string status = (prefix.empty() ? open.files.read(Often::Status)
                                             : open.directory.read_record(prefix + "status"))
                                 .or_empty();
  if (const auto uid = find_keyed_number(status, "Uid")) {
    process.uid = static_cast<std::uint32_t>(*uid);
  }
  process.code_size = static_cast<std::uint64_t>(find_keyed_number(status, "VmLib").value_or(0));
  if (!is_settled) {
    process.network_namespace =
        parse_namespace_link(open.directory.read_link(prefix + "ns/net").or_empty());
  }

  process.thread_signs = {.major_faults = open.stat.major_faults};
  const auto threads = open.stat.threads > 1 ? open.directory.list_numbers("task").or_empty()
                                             : std::vector{process.key.pid};
  for (const std::uint32_t tid : threads) {
    if (tid == process.key.pid && prefix.empty()) {
      read_thread(open, tid, status);
    } else {
      const std::string path = "task/" + std::to_string(tid) + "/status";
      read_thread(open, tid, open.directory.read_record(path).or_empty());
    }
  }
  process.readings.clear();
  process.threads.finish(open.now, process.readings);
  process.readings.set(metric("cpu_seconds_total"),
                       open.slot.cpu_ns.value_or(from_ticks(open.stat.cpu_ticks).count()));
  open.slot.has_usage = true;
}

void ProcReader::read_cgroups(const Result<std::string>& text, Task& process, Slot& slot) {
  if (text.error().code == ENAMETOOLONG) ++malformed_;
  if (text || !process.cgroups) process.cgroups = memberships_.get(text ? *text : "");
  slot.has_cgroups = true;
}

void ProcReader::read_kin(const TaskQuery& query, Nanos now) {
  const std::vector<Task*> tasks = table_.current();
  if (std::ranges::any_of(tasks, &Task::is_holder)) {
    for (Task* task : tasks) {
      Slot& slot = slots_[task->key.pid];
      if (slot.has_cgroups || task->exited) continue;
      read_cgroups(host_->proc->read_record(std::to_string(task->key.pid) + "/cgroup"), *task,
                   slot);
    }
  }
  std::vector<const Task*> uncovered;
  std::ranges::remove_copy_if(tasks, std::back_inserter(uncovered), &Task::covered);
  find_kin(tasks);
  for (const Task* task : uncovered) {
    if (task->covered()) read_process(task->key.pid, query, now, slots_[task->key.pid]);
  }
}

Result<std::string> ProcReader::read_stat(std::uint32_t pid, bool keeps,
                                          std::optional<ProcessFiles>& files) const {
  // Files that were kept fail once their process has gone, though another may have its PID.
  if (files) {
    if (auto text = files->read(Often::Stat)) return text;
    files.reset();
  }
  auto opened = ProcessFiles::open(*host_->proc, pid, keeps);
  return opened ? files.emplace(std::move(*opened)).read(Often::Stat) : opened.error();
}

bool ProcReader::is_worth_keeping(const Slot& slot, Nanos now) const {
  return host_->proc_is_ours && slot.has_usage && now - slot.ran_at < kKeepFilesFor &&
         (kept_count_ + 1) * ProcessFiles::kCount <= kMostKeptFiles;
}

void ProcReader::read_process(std::uint32_t pid, const TaskQuery& query, Nanos now, Slot& slot) {
  const bool listed = std::ranges::binary_search(query.listed, pid);
  const bool ran = read_clock(pid, slot);
  if (slot.kernel_thread && !ran) return;
  if (slot.key && !ran && !listed) {
    TaskEntry& known = table_.at(*slot.key);
    // A process that sleeps can still be moved into a watched cgroup.
    const bool is_ignored = !known.covered() && !memberships_.watching();
    known.current = (is_ignored || is_settled(known, slot, now)) && !known.scans.due(now) &&
                    !known.scans.overdue(now);
    if (known.current) return;
  }

  const bool was_kept = slot.kept.has_value();
  std::optional<ProcessFiles> files = std::exchange(slot.kept, std::nullopt);
  const auto text = read_stat(pid, ran && is_worth_keeping(slot, now), files);
  const auto stat = text ? parse_stat(*text) : std::nullopt;
  if (text && !stat) ++malformed_;
  slot.files_denied = slot.files_denied || text.error().denied();
  slot.kernel_thread = stat && stat->kernel_thread;
  if (!stat || stat->kernel_thread) {
    slot.key.reset();
    return;
  }
  read_files(pid, *files, *stat, query, now, ran, slot);
  if (!files->is_kept()) return;
  slot.kept = std::move(files);
  kept_count_ += was_kept ? 0 : 1;
}

void ProcReader::read_files(std::uint32_t pid, ProcessFiles& files, const ProcStat& stat,
                            const TaskQuery& query, Nanos now, bool ran, Slot& slot) {
  const bool listed = std::ranges::binary_search(query.listed, pid);
  const Directory& directory = files.directory();
  const ProcessKey key{pid, from_ticks(stat.start_ticks)};
  if (slot.key != key) slot = {.key = key, .clock = slot.clock, .cpu_ns = slot.cpu_ns, .seen = now};

  TaskEntry& process = table_.at(key);
  const OpenProcess open{files, directory, process, slot, stat, now};
  process.current = true;
  process.listed = listed;
  process.exited = stat.zombie && stat.threads <= 1;
  if (std::exchange(process.image, stat.image) != stat.image) slot.placed = {};
  process.comm = stat.comm;
  process.parent = stat.parent;
  if (ran) {
    process.note_run();
    slot.has_usage = false;
    slot.ran_at = now;
  }
  if (!process.exited) read_descriptors(open, query.nodes, ran);
  process.files_hidden = slot.files_denied;
  const bool settled = is_settled(process, slot, now);
  slot.has_cgroups = settled;
  // A driver may list a zombie, whose cgroup still tells whose it was.
  if (process.exited ? listed && !process.cgroups
                     : !settled && (memberships_.watching() || process.covered())) {
    read_cgroups(directory.read_record("cgroup"), process, slot);
    slot.placed = now;
  }
  if (!process.covered() && !process.was_covered && !listed) return;
  process.thread_signs.busiest = {};
  if (!slot.has_usage) read_usage(open, settled);
  process.readings.set(metric("rss_bytes"), rss_bytes(directory, stat));
  process.readings.set(metric("threads"), stat.threads);
}

Read<TaskList> ProcReader::read(const TaskQuery& query) {
  const Nanos now = monotonic_now();
  const auto pids = host_->proc->list_numbers(".");
  if (!pids) {
    return {
        .health = {Status::Failed, Cause::Error, "cannot list /proc: " + pids.error().message()}};
  }
  table_.begin_pass();
  for (auto& [key, process] : table_.entries) process.begin_pass();
  memberships_.forget_unused();
  if (std::exchange(matches_, query.nodes.matches) != query.nodes.matches) {
    for (auto& [key, process] : table_.entries) process.scans = {};
  }

  std::size_t hidden = 0;
  std::size_t processes = 0;
  bool io_denied = false;
  for (const std::uint32_t pid : *pids) {
    if (pid == host_->self || (host_->proc_is_ours && pid == query.own_child)) continue;
    Slot& slot = slots_[pid];
    slot.seen = now;
    read_process(pid, query, now, slot);
    if (now - slot.ran_at > kKeepFilesFor) slot.kept.reset();
    processes += slot.kernel_thread ? 0 : 1;
    hidden += slot.files_denied ? 1 : 0;
    io_denied = io_denied || slot.io_denied;
  }
  table_.retire_missing();
  read_kin(query, now);
  std::erase_if(slots_, [&](const auto& entry) { return entry.second.seen != now; });
  kept_count_ = static_cast<std::size_t>(std::ranges::count_if(
      slots_, [](const auto& entry) { return entry.second.kept.has_value(); }));

  Read<TaskList> read{TaskList{decltype(table_)::list(table_.current()), host_->proc_cgroup_origin},
                      now,
                      {},
                      std::exchange(malformed_, 0)};
  if (host_->proc->is_procfs()) read.value->suspended_for = table_.suspended_for();
  // A protected process or two is no fault, but a policy that hides most of them is.
  if (host_->may_read_all ? hidden * 2 <= processes : hidden == 0 && !io_denied) return read;
  read.value->sees_all_holders = hidden == 0;
  read.health =
      host_->may_read_all
          ? Health{Status::Denied, Cause::SecurityPolicy,
                   "a security policy hides most processes' descriptors"}
          : Health{Status::Denied, Cause::MissingCapability,
                   "other users' descriptors and I/O are hidden: grant CAP_SYS_PTRACE and "
                   "CAP_DAC_READ_SEARCH, or run as root"};
  return read;
}

}  // namespace gputally
