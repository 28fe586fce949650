#include "bpf/tracer.hpp"

#include <algorithm>
#include <atomic>

#include "bpf/record_reader.hpp"
#include "core/linux/tasks/kin.hpp"

namespace gputally::bpf {
namespace {

/// The record that ends a thread's counts may be lost.
constexpr std::chrono::seconds kKeepUnseenRun{30};

}  // namespace

Tracer::Tracer(const Host& host, std::vector<std::string> watch, std::shared_ptr<Programs> programs,
               bool hooks, std::optional<double> budget)
    : host_(host),
      programs_(std::move(programs)),
      hooks_(hooks),
      requests_(host, table_, programs_),
      fronts_(*programs_),
      ring_(programs_->maps().ring, [hooks = requests_.hooks()] { hooks->follow_listens(); }),
      cgroups_(host, std::move(watch), programs_->maps().cgroups),
      files_(*programs_, hooks) {
  if (hooks) syscalls_.emplace(programs_, budget);
}

bool Tracer::settle(TracedTask& process, Nanos now) {
  if (!process.has_cgroups) {
    const auto& cgroups = cgroups_.find(process.cgroup_key);
    process.has_cgroups = cgroups != nullptr;
    if (cgroups) process.cgroups = cgroups;
  }
  // A process that only a hook has reported so far has threads that are yet to be seen.
  process.current = process.passed == now || (hooks_ && process.exited);
  const bool has_news = process.reported == now && process.slept != now;
  if (has_news || process.exited) {
    process.threads.finish(now, process.readings);
    if (hooks_) write_hook_counts(process);
  }
  if (process.hooked && process.hooked->runs.size() > 1) {
    // A sleeping process's counts are not sent, and go on when it wakes.
    std::erase_if(process.hooked->runs, [&](const auto& run) {
      return now - std::max(run.second.seen, process.slept) > kKeepUnseenRun;
    });
  }
  if (process.reported == now) return true;
  // One that has exited stays until its threads' last totals have come.
  return process.exited && hooks_ && !process.threads.empty();
}

void Tracer::write_hook_counts(TracedTask& process) const {
  process.readings.set(metric("ioctls_total"), process.hook_counts().ioctls);
  if (programs_->config().histogram != 0) {
    process.readings.set(metric("runqueue_traced_seconds_total"), process.hook_counts().wait_ns);
  }
}

Nanos Tracer::ioctls_seen_since() const {
  gt_control& control = programs_->control();
  if (control.devices_on_syscalls == 0) return {};
  const std::uint64_t exact_since = std::atomic_ref(control.exact_since);
  return exact_since == 0 ? Nanos::max() : Nanos(static_cast<std::int64_t>(exact_since));
}

Tracer::Settled Tracer::settle_all(const std::vector<std::uint32_t>& listed, Nanos now) {
  const Nanos seen_since = ioctls_seen_since();
  Settled settled;
  settled.found.reserve(table_.entries.size());
  settled.live.reserve(table_.entries.size());
  for (auto place = table_.entries.begin(); place != table_.entries.end();) {
    TracedTask& process = place->second;
    if (process.reported != now) process.begin_pass();
    process.listed = std::ranges::binary_search(listed, process.key.pid);
    // Where ioctls are sampled, a later one than the last that was seen may have been missed.
    if (process.last_ioctl < seen_since) process.last_ioctl.reset();
    const bool keep = settle(process, now);
    if (!keep || process.exited) files_.forget(process);
    if (hooks_ && process.current && keep) settled.found.push_back(&process);
    if (process.current && !process.exited) settled.live.push_back(&process);
    place = keep || !hooks_ ? std::next(place) : table_.entries.erase(place);
  }
  if (!hooks_) {
    table_.retire_missing();
    settled.found = table_.current();
  }
  return settled;
}

Read<TaskList> Tracer::read(const TaskQuery& query) {
  Read<TaskList> read = make_pass(query);
  // The holders' kin show from the pass after the one that finds the holders, and a one-shot
  // command needs them from its start.
  const gt_control& control = programs_->control();
  for (const std::uint32_t last = control.has_kin_cgroups != 0 ? 3 : 0; control.pass < last;) {
    const std::int64_t dropped = read.dropped;
    read = make_pass(query);
    read.dropped += dropped;
  }
  if (syscalls_) syscalls_->keep_budget();
  return read;
}

Read<TaskList> Tracer::make_pass(const TaskQuery& query) {
  const Nanos now = monotonic_now();
  const std::uint32_t pass = ++programs_->control().pass;
  programs_->control().pass_began_ms = static_cast<__u32>(now / std::chrono::milliseconds(1));
  // A sleeping process is listed only once, so what a pass has lost must be asked for again.
  if (!std::exchange(is_table_whole_, false)) programs_->control().first_kept_pass = pass;
  const std::vector<std::uint32_t>& listed = query.listed;
  if (hooks_) {
    for (const std::uint32_t pid : listed) {
      if (pid != host_.self) programs_->mark(pid, GT_HOLDER);
    }
  }
  ring_.listen();  // The first pass alone can fill the ring, with the paths of every cgroup.
  table_.begin_pass();
  if (syscalls_) syscalls_->note_poll(now);
  const auto coverage = syscalls_ ? std::optional(syscalls_->take_coverage()) : std::nullopt;
  const bool is_exact = coverage && coverage->share == 1;
  files_.before_pass(query.nodes, now, !is_exact && programs_->control().devices_on_syscalls != 0);

  // The ring comes last: whatever has left the list of tasks by then has sent its exit.
  BriefProcesses brief(table_, cgroups_, listed, now);
  RecordReader reader(table_, cgroups_, brief, now, pass);
  const RecordSink sink = [&](std::string_view record) { reader.read(record); };
  const Nanos listed_at = monotonic_now();
  programs_->list_tasks(sink);
  std::int64_t lost = ring_.drain(sink);

  const auto [found, live] = settle_all(listed, now);
  is_table_whole_ = !reader.has_missed_listing();
  files_.after_pass(live, now);
  std::set<std::string> held_owners = find_kin(found);
  if (hooks_) {
    programs_->control().has_kin_cgroups = held_owners.empty() ? 0 : 1;
    cgroups_.cover(std::move(held_owners), pass);
  }
  if (hooks_ && programs_->config().requests != 0) {
    fronts_.mark(live);
    requests_.after_pass(live, now, is_exact);
  }
  cgroups_.forget_unused(pass);

  const std::uint64_t dropped = std::atomic_ref(programs_->control().dropped);
  lost += static_cast<std::int64_t>(dropped - std::exchange(dropped_, dropped));
  TaskList list{.tasks = TracedTable::list(found),
                .cgroup_origin = CgroupOrigin::Top,
                .suspended_for = table_.suspended_for()};
  if (coverage) {
    list.syscall_coverage = coverage->share;
    list.syscall_time = coverage->measured;
  }
  std::erase_if(list.tasks, [&](const Task* task) {
    if (task->key.pid == query.own_child) own_children_.insert(task->key);
    return own_children_.contains(task->key);
  });
  std::erase_if(own_children_,
                [&](const ProcessKey& key) { return !table_.entries.contains(key); });
  return {std::move(list), listed_at, {}, lost};
}

}  // namespace gputally::bpf
