// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Names the processes whose descriptors may have changed since it was last asked. Only a thread
// that runs can change its table, so a search of descriptors can leave out all that have slept.
#pragma once

#include "records.h"

#define STIRRING_PLACES 32768

// A hash of what each thread was like, by the remainder of its ID. Two threads that share a place
// are named each time.
struct {
  __uint(type, BPF_MAP_TYPE_ARRAY);
  __uint(max_entries, STIRRING_PLACES);
  __type(key, __u32);
  __type(value, __u64);
} gt_stirring SEC(".maps");

static __noinline int list_if_stirred(struct seq_file* seq, struct task_struct* task) {
  if (!seq || !task || (task->flags & PF_KTHREAD)) return 0;
  const __u32 place = (__u32)task->pid % STIRRING_PLACES;
  __u64* last = bpf_map_lookup_elem(&gt_stirring, &place);
  // A thread that has come and gone shows in the time of its process.
  const __u64 ran = task->se.sum_exec_runtime + task->signal->sum_sched_runtime;
  // Another process may share the table, or may have done so and ended.
  const bool is_shared = task->files->count.counter > task->signal->nr_threads;
  const __u64 state = scramble(scramble(start_of(task) ^ task->files->next_fd) ^ ran) ^ is_shared;
  if (!last || (*last == state && !is_shared)) return 0;
  const struct gt_header process = header_of(task, visible_pid(task));
  struct gt_header record = typed(&process, GT_STIRRED, sizeof record);
  // When its buffer is full, the kernel runs the program for this task again.
  if (!record.pid || send(seq, &record, sizeof record)) *last = state;
  return 0;
}
