#include "bpf/record_reader.hpp"

#include <algorithm>

namespace gputally::bpf {
namespace {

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

/// What a thread's last records said, in the run of counts that began at `epoch`.
HookCounts& last_counts(ThreadTotals::HookRun& run, std::uint64_t epoch) {
  if (!run.counts || run.epoch != epoch) run = {epoch, std::make_unique<HookCounts>()};
  return *run.counts;
}

}  // namespace

void add_file(const gt_file_record& record, Process& process) {
  if (record.device != 0) {
    const DeviceNumber device{record.device >> kMinorBits,
                              record.device & ((1U << kMinorBits) - 1)};
    add_gpu_file(process.gpu_files, {record.fd, device});
  } else if (std::ranges::count(process.listeners, record.inode, &Listener::inode) == 0) {
    process.listeners.push_back({record.fd, record.inode, record.queue, record.limit});
  }
}

Process& RecordReader::process_of(const gt_header& header) {
  if (last_ == nullptr || last_->key != key_of(header)) last_ = &host_.process(key_of(header));
  if (std::exchange(last_->traced.reported, now_) != now_) {
    last_->gpu_files.clear();
    last_->listeners.clear();
  }
  return *last_;
}

void RecordReader::read_thread(const gt_thread_record& record) {
  const ThreadKey key{record.thread.id, record.thread.start};
  if (record.header.type == GT_THREAD_FREED) {
    // Without its earlier totals, its last ones would count whole.
    const auto known = host_.processes.find(key_of(record.header));
    if (known == host_.processes.end() || !known->second.threads.knows(key)) return;
  }
  Process& process = process_of(record.header);
  ThreadTotals::Thread& thread = process.threads.thread(key, record.leads != 0, now_);
  if (as_signed(record.totals[0]) != thread.values[0]) {
    process.ran = true;
    process.scans.note_run();
  }
  ThreadValues values;
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (((record.known >> i) & 1U) != 0) values.at(i) = as_signed(record.totals[i]);
  }
  process.threads.update(thread, values);
  if (record.header.type == GT_THREAD_LISTED) {
    process.traced.passed = now_;
    process.threads.list(thread,
                         {as_signed(record.released[0]), as_signed(record.released[1]),
                          as_signed(record.released[2])},
                         now_);
  } else if (record.header.type == GT_THREAD_FREED) {
    process.threads.erase(key);
  }
}

void RecordReader::read_process(const gt_process_record& record) {
  static const std::int64_t kPageSize = ::sysconf(_SC_PAGESIZE);
  Process& process = process_of(record.header);
  process.describe(process.comm,
                   std::string_view(record.comm, ::strnlen(record.comm, sizeof record.comm)));
  process.describe(process.uid, record.uid);
  process.exited = process.exited || record.exited != 0;
  process.touched_gpu = (record.marks & GT_HOLDER) != 0;
  process.image = record.image;
  process.code_size = record.code_pages;
  process.network_namespace = record.network_namespace;
  process.traced.host_pid = record.host_pid;
  process.traced.file_slots = record.file_slots;
  if (std::exchange(process.traced.cgroup_key, record.cgroups) != record.cgroups) {
    process.traced.has_cgroups = false;
  }
  process.readings.set(metric("threads"), std::int64_t{record.threads});
  if (record.rss_pages >= 0)
    process.readings.set(metric("rss_bytes"), std::int64_t{record.rss_pages} * kPageSize);
}

void RecordReader::read_calls(std::string_view bytes) {
  const auto head = decode<gt_calls_head>(bytes);
  Process& process = process_of(head.header);
  auto& thread = process.threads.thread({head.thread.id, head.thread.start}, false, now_);
  HookCounts& last = last_counts(thread.calls, head.epoch);
  raise(&HookCounts::ioctls, head.ioctls, last, process.hooks);
  raise(&HookCounts::requests, head.requests, last, process.hooks);
  raise(&HookCounts::request_ns, head.request_ns, last, process.hooks);
  raise(&HookCounts::file_events, head.file_events, last, process.hooks);
  if (head.last_ioctl != 0) {
    process.last_ioctl =
        std::max(process.last_ioctl.value_or(Nanos{}), Nanos(as_signed(head.last_ioctl)));
  }
  for (std::size_t at = sizeof head; at + sizeof(__u64) <= bytes.size(); at += sizeof(__u64)) {
    const auto tally = decode<std::uint64_t>(bytes.substr(at));
    const auto id = static_cast<std::uint16_t>(tally >> GT_TALLY_SHIFT);
    const auto count = as_signed(tally & ((std::uint64_t{1} << GT_TALLY_SHIFT) - 1));
    if (count == 0) continue;
    if (const std::int64_t growth = last.syscalls.raise(id, count); growth > 0) {
      process.hooks.syscalls[id] += growth;
    }
  }
}

void RecordReader::read_waits(const gt_waits_record& record) {
  Process& process = process_of(record.header);
  auto& thread = process.threads.thread({record.thread.id, record.thread.start}, false, now_);
  HookCounts& last = last_counts(thread.waits, record.epoch);
  raise(&HookCounts::wait_ns, record.total_ns, last, process.hooks);
  for (std::uint16_t bucket = 0; bucket < GT_WAIT_BUCKETS; ++bucket) {
    if (record.buckets[bucket] == 0) continue;
    // A busy thread's 32-bit count wraps within days.
    std::int64_t& seen = last.waits[bucket];
    const auto growth =
        static_cast<std::int32_t>(record.buckets[bucket] - static_cast<std::uint32_t>(seen));
    if (growth <= 0) continue;
    seen += growth;
    process.hooks.waits[bucket] += growth;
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
