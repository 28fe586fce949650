#include "bpf/record_reader.hpp"

#include <algorithm>

namespace gputally::bpf {
namespace {

constexpr std::size_t kMostListeners = 512;

std::int64_t as_signed(std::uint64_t value) {
  return static_cast<std::int64_t>(value);
}

/// Raises a thread's count to `count`, and its process's by as much.
void raise(std::int64_t HookCounts::*field, std::uint64_t count, HookCounts& thread,
           HookCounts& process) {
  const std::int64_t growth = std::max<std::int64_t>(as_signed(count) - thread.*field, 0);
  thread.*field += growth;
  process.*field += growth;
}

void erase_runs(ThreadKey thread, Hooked& hooked) {
  auto& runs = hooked.runs;
  for (auto run = runs.lower_bound({thread.id, 0});
       run != runs.end() && run->first.first == thread.id;) {
    run = run->second.thread_start == thread.start ? runs.erase(run) : std::next(run);
  }
}

}  // namespace

void add_file(const gt_file_record& record, TracedTask& process) {
  if (record.device != 0) {
    const DeviceNumber device{record.device >> kMinorBits,
                              record.device & ((1U << kMinorBits) - 1)};
    add_gpu_file(process.gpu_files, {record.fd, device});
  } else if (process.listeners.size() < kMostListeners &&
             std::ranges::count(process.listeners, record.inode, &Listener::inode) == 0) {
    process.listeners.push_back({record.fd, record.inode, record.queue, record.limit});
  }
}

TracedTask& RecordReader::process_of(const gt_header& header) {
  if (last_ == nullptr || last_->key != key_of(header)) last_ = &table_.at(key_of(header));
  if (std::exchange(last_->reported, now_) != now_) {
    last_->begin_pass();
    last_->gpu_files.clear();
    last_->listeners.clear();
    ThreadSigns& signs = last_->thread_signs;
    signs.busiest = {};
    if (header.type != GT_UNCHANGED) signs = {};
  }
  return *last_;
}

HookRun& RecordReader::run_of(TracedTask& process, const gt_thread_id& thread,
                              std::uint64_t epoch) const {
  HookRun& run = process.make_hooked().runs[{thread.id, epoch}];
  run.thread_start = thread.start;
  run.seen = now_;
  return run;
}

void RecordReader::read_thread(const gt_thread_record& record) {
  const ThreadKey key{record.thread.id, record.thread.start};
  if (record.header.type == GT_THREAD_FREED) {
    // Without its earlier totals, its last ones would count whole.
    const auto known = table_.entries.find(key_of(record.header));
    if (known == table_.entries.end() || !known->second.threads.knows(key)) return;
  }
  TracedTask& process = process_of(record.header);
  ThreadTotals::Thread& thread = process.threads.thread(key, record.leads != 0, now_);
  if (as_signed(record.totals[0]) != thread.values[0]) process.note_run();
  if (record.header.type == GT_THREAD_EXITED) thread.owes_last_report = true;
  ThreadValues values;
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (((record.known >> i) & 1U) != 0) values.at(i) = as_signed(record.totals[i]);
  }
  ThreadSigns& signs = process.thread_signs;
  signs.busiest = std::max(signs.busiest, process.threads.update(thread, values));
  if (record.header.type == GT_THREAD_LISTED) {
    signs.is_stopped = signs.is_stopped || record.is_stopped != 0;
    signs.waits_for_storage = signs.waits_for_storage || record.waits_for_storage != 0;
    signs.major_faults += as_signed(record.major_faults);
    process.passed = now_;
    process.threads.list(thread,
                         {as_signed(record.released[0]), as_signed(record.released[1]),
                          as_signed(record.released[2])},
                         now_);
  } else if (record.header.type == GT_THREAD_FREED) {
    process.threads.erase(key);
    if (process.hooked) erase_runs(key, *process.hooked);
    brief_.take(*std::exchange(last_, nullptr));
  }
}

void RecordReader::read_process(const gt_process_record& record) {
  static const std::int64_t kPageSize = ::sysconf(_SC_PAGESIZE);
  TracedTask& process = process_of(record.header);
  process.comm.assign(record.comm, ::strnlen(record.comm, sizeof record.comm));
  process.uid = record.uid;
  process.exited = process.exited || record.exited != 0;
  if (record.exited_at != 0) process.exited_at = Nanos(as_signed(record.exited_at));
  process.touched_gpu = (record.marks & GT_HOLDER) != 0;
  process.image = record.image;
  process.code_size = record.code_pages;
  process.network_namespace = record.network_namespace;
  process.host_pid = record.host_pid;
  process.parent = record.parent_pid;
  process.host_parent = record.host_parent_pid;
  process.file_slots = record.file_slots;
  if (std::exchange(process.cgroup_key, record.cgroups) != record.cgroups) {
    process.has_cgroups = false;
  }
  process.readings.set(metric("threads"), std::int64_t{record.threads});
  if (record.rss_pages >= 0)
    process.readings.set(metric("rss_bytes"), std::int64_t{record.rss_pages} * kPageSize);
}

void RecordReader::read_unchanged(const gt_header& header) {
  TracedTask& process = process_of(header);
  has_missed_listing_ = has_missed_listing_ || process.passed < Nanos{};
  process.passed = process.slept = now_;
}

void RecordReader::read_calls(std::string_view bytes) {
  const auto head = decode<gt_calls_head>(bytes);
  TracedTask& process = process_of(head.header);
  HookRun& run = run_of(process, head.thread, head.epoch);
  HookCounts& last = run.counts;
  raise(&HookCounts::ioctls, head.ioctls, last, process.hooked->counts);
  raise(&HookCounts::requests, head.requests, last, process.hooked->counts);
  raise(&HookCounts::request_ns, head.request_ns, last, process.hooked->counts);
  raise(&HookCounts::reply_writes, head.reply_writes, last, process.hooked->counts);
  raise(&HookCounts::file_events, head.file_events, last, process.hooked->counts);
  if (head.last_ioctl != 0) {
    process.last_ioctl =
        std::max(process.last_ioctl.value_or(Nanos{}), Nanos(as_signed(head.last_ioctl)));
  }
  for (std::size_t at = sizeof head; at + sizeof(__u64) <= bytes.size(); at += sizeof(__u64)) {
    const auto tally = decode<std::uint64_t>(bytes.substr(at));
    const auto id = static_cast<std::uint16_t>(tally >> GT_TALLY_SHIFT);
    const auto count = as_signed(tally & ((std::uint64_t{1} << GT_TALLY_SHIFT) - 1));
    if (count == 0) continue;
    if (const std::int64_t growth = run.histogram.raise(id, count); growth > 0) {
      process.syscalls[id] += growth;
    }
  }
}

void RecordReader::read_waits(const gt_waits_record& record) {
  TracedTask& process = process_of(record.header);
  // The top bit keeps this run apart from one of calls that began in the same nanosecond.
  HookRun& run = run_of(process, record.thread, record.epoch | (std::uint64_t{1} << 63U));
  raise(&HookCounts::wait_ns, record.total_ns, run.counts, process.hooked->counts);
  for (std::uint16_t bucket = 0; bucket < GT_WAIT_BUCKETS; ++bucket) {
    if (record.buckets[bucket] == 0) continue;
    // A busy thread's 32-bit count wraps within days.
    std::int64_t& seen = run.histogram[bucket];
    const auto growth =
        static_cast<std::int32_t>(record.buckets[bucket] - static_cast<std::uint32_t>(seen));
    if (growth <= 0) continue;
    seen += growth;
    process.waits[bucket] += growth;
  }
}

void RecordReader::read(std::string_view record) {
  const auto header = decode<gt_header>(record);
  switch (header.type) {
    case GT_THREAD_LISTED:
    case GT_THREAD_EXITED:
    case GT_THREAD_FREED:
      return read_thread(decode<gt_thread_record>(record));
    case GT_PROCESS:
      return read_process(decode<gt_process_record>(record));
    case GT_UNCHANGED:
      return read_unchanged(header);
    case GT_CALLS:
      return read_calls(record);
    case GT_WAITS:
      return read_waits(decode<gt_waits_record>(record));
    case GT_FILE:
      return add_file(decode<gt_file_record>(record), process_of(header));
    case GT_CGROUP_NAME:
      return cgroups_.add_name(decode<gt_cgroup_record>(record));
    case GT_CGROUPS_END:
      return cgroups_.complete(header.start, pass_);
    default:
      return;
  }
}

}  // namespace gputally::bpf
