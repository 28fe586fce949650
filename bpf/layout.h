// SPDX-License-Identifier: MIT OR GPL-2.0-only
// What the eBPF programs and user space both see. This is C, for both compilers.
#pragma once

#include <linux/types.h>

// NOLINTBEGIN(modernize-*, readability-identifier-naming)

enum {
  GT_MAX_PIDS = 1 << 22,  // PID_MAX_LIMIT
  GT_MARK_BITS = 4,
  GT_PIDS_PER_WORD = 64 / GT_MARK_BITS,
  GT_SYSCALLS = 512,
  GT_TALLIES = 152,  // Distinct syscalls for one thread, so that its state fits in 2 KiB.
  GT_WAIT_BUCKETS = 72,
  GT_MAX_DEVICES = 64,
  GT_MAX_PROBES = 31,
  GT_PROBED_PLACES = 1024,
  GT_NAME_SIZE = 256,
  GT_WHOLE = 1 << 24,  // 1, as a fixed-point number.
  GT_CALLER_PLACES = 32,
};

// The marks that each PID has, which say why it is covered. Kin belong to a holder's owner. A front
// is the parent of a holder that listens, and may take requests for it.
enum {
  GT_WATCHED = 1,
  GT_HOLDER = 2,
  GT_KIN = 4,
  GT_FRONT = 8,
  GT_ALL_MARKS = 15,
};

// What a syscall means beyond being counted, on a kernel that has no better hook for that.
enum gt_syscall_class {
  GT_PLAIN,
  GT_IOCTL,
  GT_OPEN,
  // The rest matter only in a covered process.
  GT_CLOSE,
  GT_WRITE,
  GT_SPLICE,
  GT_READ,
  GT_RECEIVE_FLAGS_THIRD,
  GT_RECEIVE_FLAGS_FOURTH,
};

// Fixed before the programs load, so that the verifier removes what is switched off.
struct gt_config {
  __u8 classes[2][GT_SYSCALLS];  // Native, then 32-bit.
  __u32 pid_namespace;           // Its inode, or 0 for the host's.
  __u32 self_pid;
  __u8 watching;
  __u8 requests;
  __u8 requests_on_syscalls;
  __u8 histogram;
  __u8 fetches_ahead;
};

struct gt_device_match {
  __u32 device;  // As the kernel has it: the major from bit 20.
  __u32 mask;
};

// A stretch of time in which syscalls are counted, while they are sampled.
struct gt_window {
  __u64 from;
  __u64 until;
  __u32 slice_ns;    // It is cut into equal slices, in which a thread's pace is taken as even.
  __u32 weight;      // How many calls each one that is seen stands for.
  __u32 call_share;  // The part of a slice that the hook takes for one call, in GT_WHOLE.
  // The part that it takes from a loop of the cheapest call, which is the most that it can. Unlike
  // the time for one call, this holds whatever speed the thread's CPU has at the moment.
  __u32 most_share;
};

// What the hook on the entry of syscalls has done on one CPU.
struct gt_hook_counts {
  __u64 runs;
  // Covered processes' calls within windows, by the remainder of the PID. They wrap.
  __u32 sampled[GT_CALLER_PLACES];
};

// Mapped into user space.
struct gt_control {
  __u64 dropped;
  __u64 exact_since;  // From when the syscall hooks have seen every call; 0 while they sample.
  struct gt_window window;
  __u32 own_tgid;    // The reader's PID on the host.
  __u32 timed_tgid;  // Its syscalls take a covered process's path, so that they can be timed.
  __u32 listens;     // How often a covered process has begun to listen.
  __u8 counts_requests;
  __u8 has_multipath;  // A covered process has listened with MPTCP.
  __u8 devices_on_syscalls;
  __u8 awaits_ioctl;  // The hook on ioctls clears this, to show that it is called.
  __u32 pass;
  __u32 pass_began_ms;    // It wraps.
  __u32 first_kept_pass;  // What earlier passes listed may not be in user space's table.
  __u32 has_kin_cgroups;
  __u32 lists_stirred;  // The iterator over tasks sends GT_STIRRED in place of its usual records.
  __u32 device_count;
  struct gt_device_match devices[GT_MAX_DEVICES];
  // How many of the processes in gt_probes have each remainder of their PID. Most have no probes,
  // and this is quicker to ask.
  __u16 probed[GT_PROBED_PLACES];
};

// A set of cgroups counts as watched from when it is first seen until user space has read its
// paths, so that a new container's first moments are not lost.
struct gt_cgroups {
  __u32 unwatched;
  __u32 last_pass;
  __u32 kin;    // The set is in a container, job or service that has a holder.
  __u32 owner;  // A hash of that container, job or service. It is 0 where owners share the set.
};

// The descriptors of a process that each pass looks at.
struct gt_probes {
  __u32 count;
  __u32 fds[GT_MAX_PROBES];
};

// How many of the requests that a process has read since a time are not answered yet.
struct gt_inflight {
  __u64 since;
  __s64 count;
};

// A request that the syscall hooks saw read and not yet answered, by the inode of its socket.
struct gt_request {
  __u64 since;
  __u32 pid;
  __u32 fd;
};

enum gt_record_type {
  GT_THREAD_LISTED,
  GT_THREAD_EXITED,
  GT_THREAD_FREED,
  GT_PROCESS,
  GT_CALLS,
  GT_WAITS,
  GT_FILE,
  GT_CGROUP_NAME,
  GT_CGROUPS_END,
  GT_LISTENED,
  GT_UNCHANGED,  // A header alone: all that was last sent of the process still holds.
  GT_STIRRED,    // A header alone: the process may have other descriptors than before.
};

// Records come from the iterators and from the ring, and all start like this.
struct gt_header {
  __u16 type;
  __u16 size;
  __u32 pid;    // In the reader's namespace.
  __u64 start;  // Of the process, in nanoseconds since boot.
};

struct gt_thread_id {
  __u64 id;
  __u64 start;
};

struct gt_thread_record {
  struct gt_header header;
  struct gt_thread_id thread;
  // CPU, voluntary and involuntary switches, run-queue wait, bytes read and written.
  __u64 totals[6];
  __u64 released[3];
  __u64 major_faults;
  __u8 is_stopped;
  __u8 waits_for_storage;
  __u8 known;  // A bit for each of `totals`.
  __u8 leads;
};

struct gt_process_record {
  struct gt_header header;
  __u64 cgroups;
  __u64 image;
  __u64 code_pages;
  __u64 exited_at;  // Only the exit hook knows it.
  __s64 rss_pages;  // Negative if it has no memory any more.
  __u32 host_pid;
  __u32 parent_pid;
  __u32 host_parent_pid;
  __u32 uid;
  __u32 threads;
  __u32 network_namespace;
  __u32 file_slots;
  __u8 marks;
  __u8 exited;
  char comm[16];
};

// A tally is a syscall's id, which is its number plus 1, over its count. Id 0 is "other".
#define GT_TALLY_SHIFT 48

struct gt_calls_head {
  struct gt_header header;
  struct gt_thread_id thread;
  __u64 epoch;
  __u64 ioctls;
  __u64 last_ioctl;
  __u64 requests;
  __u64 request_ns;
  __u64 reply_writes;
  __u32 file_events;
  __u32 last_tally;
};

struct gt_calls_record {
  struct gt_calls_head head;
  __u64 tallies[GT_TALLIES];  // Sent only as far as `last_tally`.
};

struct gt_waits_record {
  struct gt_header header;
  struct gt_thread_id thread;
  __u64 epoch;
  __u64 total_ns;
  __u32 buckets[GT_WAIT_BUCKETS];
};

struct gt_file_record {
  struct gt_header header;
  __u32 fd;
  __u32 device;  // Of a GPU; 0 for a listening socket.
  __u64 inode;
  __u32 queue;
  __u32 limit;
};

// One step of the path in one hierarchy. `header.start` holds the key of the set of cgroups.
struct gt_cgroup_record {
  struct gt_header header;
  __u32 hierarchy;
  __u32 level;
  char name[GT_NAME_SIZE];  // Sent only as far as its end.
};

// NOLINTEND(modernize-*, readability-identifier-naming)
