// SPDX-License-Identifier: MIT OR GPL-2.0-only
// The scheduler hooks, which time each wait for a CPU. Only covered threads have a waits_state.
#pragma once

#include "state.h"

// Two buckets to each doubling: see wait_bucket_start().
static __always_inline __u64 bucket_of(__u64 wait) {
  __u64 doublings = 0;
#pragma unroll
  for (__u32 step = 32; step > 0; step /= 2) {
    if (wait >> (doublings + step)) doublings += step;
  }
  return doublings == 0 ? 0 : doublings * 2 + ((wait >> (doublings - 1)) & 1);
}

static __always_inline bool is_runnable(struct task_struct* task) {
  return state_of(task) == 0;
}

static __always_inline int note_wakeup(struct task_struct* task) {
  struct waits_state* state = bpf_task_storage_get(&gt_waits, task, 0, 0);
  // A wake-up also fires for a task that is still queued, whose wait began earlier.
  if (state && !state->queued_at) state->queued_at = bpf_ktime_get_ns();
  return 0;
}

SEC("tp_btf/sched_wakeup")
int BPF_PROG(gt_wakeup, struct task_struct* task) {
  return note_wakeup(task);
}

SEC("tp_btf/sched_wakeup_new")
int BPF_PROG(gt_wakeup_new, struct task_struct* task) {
  return note_wakeup(task);
}

SEC("tp_btf/sched_switch")
int BPF_PROG(gt_switch, bool preempted, struct task_struct* previous, struct task_struct* next) {
  struct waits_state* leaving = bpf_task_storage_get(&gt_waits, previous, 0, 0);
  // A preempted task is runnable whatever its state says.
  if (leaving) leaving->queued_at = preempted || is_runnable(previous) ? bpf_ktime_get_ns() : 0;

  struct waits_state* arriving = bpf_task_storage_get(&gt_waits, next, 0, 0);
  if (!arriving || !arriving->queued_at) return 0;
  const __s64 wait = bpf_ktime_get_ns() - arriving->queued_at;
  arriving->queued_at = 0;
  if (wait < 0) return 0;
  __u64 bucket = bucket_of(wait);
  barrier_var(bucket);
  if (bucket >= GT_WAIT_BUCKETS) bucket = GT_WAIT_BUCKETS - 1;
  arriving->record.buckets[bucket]++;
  arriving->record.total_ns += wait;
  return 0;
}
