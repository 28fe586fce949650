// SPDX-License-Identifier: MIT OR GPL-2.0-only
// The records that describe a task. The iterator and the exit hooks send the same ones.
// Each has a function of its own, so that they do not all count toward one 512-byte stack.
#pragma once

#include "state.h"

// RHEL 8 has iterators, but may have this field under the name that it had before Linux 5.5.
static __always_inline __u64 start_of(struct task_struct* task) {
  if (bpf_core_field_exists(task->start_boottime)) return task->start_boottime;
  return ((struct task_struct___before_5_5*)task)->real_start_time;
}

#define TASK_UNINTERRUPTIBLE 0x2
#define TASK_STOPPED_OR_TRACED 0xC
#define TASK_NOLOAD 0x400

static __always_inline __u64 state_of(struct task_struct* task) {
  if (bpf_core_field_exists(task->__state)) return task->__state;
  return ((struct task_struct___before_5_14*)task)->state;
}

// A number that changes with each exec. RHEL 8 has moved the count of execs out of task_struct, so
// there the stack's random address serves, as it does when /proc is read.
static __always_inline __u64 image_of(struct task_struct* task) {
  if (bpf_core_field_exists(task->self_exec_id)) return task->self_exec_id;
  return task->mm->start_stack;
}

static __always_inline struct gt_header header_of(struct task_struct* task, __u32 pid) {
  return (struct gt_header){.pid = pid, .start = start_of(task->group_leader)};
}

static __always_inline struct gt_header typed(const struct gt_header* header, __u16 type,
                                              __u16 size) {
  return (struct gt_header){type, size, header->pid, header->start};
}

// A thread's ID changes when it execs, but its task_struct stays where it is.
static __always_inline struct gt_thread_id thread_id_of(struct task_struct* task) {
  return (struct gt_thread_id){.id = (__u64)task, .start = start_of(task)};
}

static __noinline void send_thread(struct seq_file* seq, struct task_struct* task,
                                   const struct gt_header* header, __u16 type) {
  struct gt_thread_record record;
  __builtin_memset(&record, 0, sizeof record);
  record.header = typed(header, type, sizeof record);
  record.thread = thread_id_of(task);
  record.leads = type != GT_THREAD_FREED && task->pid == task->tgid;
  record.totals[0] = task->se.sum_exec_runtime;
  record.totals[1] = task->nvcsw;
  record.totals[2] = task->nivcsw;
  record.known = 0x7;
  // Before Linux 5.14 the wait is counted only with some options on. Then pcount stays 0.
  if (bpf_core_field_exists(task->sched_info.run_delay) && task->sched_info.pcount) {
    record.totals[3] = task->sched_info.run_delay;
    record.known |= 0x8;
  }
  if (bpf_core_field_exists(task->ioac.read_bytes)) {
    record.totals[4] = task->ioac.read_bytes;
    record.totals[5] = task->ioac.write_bytes;
    record.known |= 0x30;
  }
  if (type == GT_THREAD_LISTED) {
    const __u64 state = state_of(task);
    record.is_stopped = (state & TASK_STOPPED_OR_TRACED) != 0;
    record.waits_for_storage =
        (state & (TASK_UNINTERRUPTIBLE | TASK_NOLOAD)) == TASK_UNINTERRUPTIBLE;
    record.major_faults = task->maj_flt;
    record.released[0] = task->signal->sum_sched_runtime;
    record.released[1] = task->signal->nvcsw;
    record.released[2] = task->signal->nivcsw;
  }
  send(seq, &record, sizeof record);
}

static __always_inline __s64 at_least_zero(__s64 count) {
  return count > 0 ? count : 0;
}

// File, anonymous and shared pages, as get_mm_rss() adds them.
static __always_inline __s64 rss_pages_of(struct mm_struct* mm) {
  struct mm_struct___before_6_2* old = (void*)mm;
  if (bpf_core_field_exists(old->rss_stat.count)) {
    // The verifiers of those kernels refuse a direct load from this array.
    __s64 pages[4] = {};
    bpf_core_read(pages, sizeof pages, &old->rss_stat.count);
    return at_least_zero(pages[0]) + at_least_zero(pages[1]) + at_least_zero(pages[3]);
  }
  if (!bpf_core_field_exists(mm->rss_stat[0].count)) return -1;
  return at_least_zero(mm->rss_stat[0].count) + at_least_zero(mm->rss_stat[1].count) +
         at_least_zero(mm->rss_stat[3].count);
}

static __noinline void send_process(struct seq_file* seq, struct task_struct* task,
                                    const struct gt_header* header, __u64 cgroups, __u32 marks) {
  struct gt_process_record record;
  __builtin_memset(&record, 0, sizeof record);
  struct mm_struct* mm = task->mm;
  record.header = typed(header, GT_PROCESS, sizeof record);
  record.cgroups = cgroups;
  record.image = image_of(task);
  record.code_pages = mm->exec_vm;
  record.rss_pages = mm ? rss_pages_of(mm) : -1;
  record.host_pid = task->tgid;
  record.parent_pid = visible_pid(task->real_parent);
  record.host_parent_pid = task->real_parent->tgid;
  record.uid = task->real_cred->uid.val;
  record.threads = task->signal->nr_threads;
  record.network_namespace = task->nsproxy->net_ns->ns.inum;
  record.file_slots = task->files->fdt->max_fds;
  record.exited_at = seq ? 0 : bpf_ktime_get_ns();
  record.marks = marks;
  record.exited = task->signal->live.counter == 0;
  bpf_core_read(record.comm, sizeof record.comm, &task->group_leader->comm);
  send(seq, &record, sizeof record);
}

// The thread's call counts, made if need be.
static __always_inline struct calls_state* calls_of(struct task_struct* task) {
  struct calls_state* state =
      bpf_task_storage_get(&gt_calls, task, 0, BPF_LOCAL_STORAGE_GET_F_CREATE);
  if (!state) {
    count_dropped();
  } else if (!state->record.head.epoch) {
    state->record.head.epoch = bpf_ktime_get_ns();
    state->record.head.header.pid = visible_pid(task);
  }
  return state;
}

// `since` is when the request was read. Its reply begins now.
static __always_inline void count_request(struct calls_state* state, __u64 since) {
  const __u64 now = bpf_ktime_get_ns();
  state->record.head.requests++;
  if (now > since) state->record.head.request_ns += now - since;
}

// Has the next poll look at the process's descriptors.
static __always_inline void note_file_event(struct task_struct* task) {
  struct calls_state* state = calls_of(task);
  if (state) state->record.head.file_events++;
}

static __noinline void send_calls(struct seq_file* seq, struct task_struct* task,
                                  const struct gt_header* header, struct calls_state* state) {
  __u64 tallies = state->record.head.last_tally + 1ULL;
  barrier_var(tallies);
  if (tallies > GT_TALLIES) return;
  const __u64 size = sizeof state->record.head + tallies * sizeof(__u64);
  if (!seq) {
    state->record.head.header = typed(header, GT_CALLS, size);
    state->record.head.thread = thread_id_of(task);
    send(0, &state->record, size);
    return;
  }
  // The thread may be running, so the size that is sent must not be read from it twice.
  struct gt_calls_head head = state->record.head;
  head.header = typed(header, GT_CALLS, size);
  head.thread = thread_id_of(task);
  send(seq, &head, sizeof head);
  send(seq, state->record.tallies, tallies * sizeof(__u64));
}

// Makes the storage too. The scheduler hooks must not: they run with the run queue locked.
static __always_inline struct waits_state* waits_of(struct task_struct* task) {
  struct waits_state* state =
      bpf_task_storage_get(&gt_waits, task, 0, BPF_LOCAL_STORAGE_GET_F_CREATE);
  if (!state) {
    count_dropped();
  } else if (!state->record.epoch) {
    state->record.epoch = bpf_ktime_get_ns();
  }
  return state;
}

static __noinline void send_waits(struct seq_file* seq, struct task_struct* task,
                                  const struct gt_header* header) {
  struct waits_state* state = config.histogram ? waits_of(task) : 0;
  if (!state) return;
  state->record.header = typed(header, GT_WAITS, sizeof state->record);
  state->record.thread = thread_id_of(task);
  send(seq, &state->record, sizeof state->record);
}
