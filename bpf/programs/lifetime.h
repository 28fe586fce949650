// SPDX-License-Identifier: MIT OR GPL-2.0-only
// The hooks that follow a process from birth to its end, so that one that lives between two polls
// is counted in full.
#pragma once

#include "cgroups.h"
#include "records.h"
#include "requests.h"

static __always_inline void start_watching(struct task_struct* task) {
  if (config.watching && !(task->flags & PF_KTHREAD) && visible_pid(task)) {
    const __u64 cgroups = cgroups_key(task);
    if (introduce_cgroups(task, cgroups) & GT_WATCHED) set_marks(task->tgid, GT_WATCHED);
  }
}

SEC("tp_btf/sched_process_fork")
int BPF_PROG(gt_fork, struct task_struct* parent, struct task_struct* child) {
  if (child->pid == child->tgid) {
    clear_marks(child->tgid, GT_ALL_MARKS);
    if (inherits_kinship(child, parent) && visible_pid(child)) set_marks(child->tgid, GT_KIN);
    start_watching(child);
  }
  if (config.histogram && is_covered(child->tgid)) waits_of(child);
  return 0;
}

SEC("tp_btf/cgroup_attach_task")
int BPF_PROG(gt_attach, struct cgroup* cgroup, const char* path, struct task_struct* task) {
  start_watching(task);
  return 0;
}

// Runs for each thread, and more than one may see that the process has no live thread left.
SEC("tp_btf/sched_process_exit")
int BPF_PROG(gt_exit, struct task_struct* task) {
  const __u32 tgid = task->tgid;
  const bool last = task->signal->live.counter == 0;
  // A sibling may have cleared the marks an instant ago.
  if (!is_covered(tgid) && !(last && bpf_task_storage_get(&gt_calls, task, 0, 0))) return 0;

  const struct gt_header header = header_of(task, visible_pid(task));
  struct calls_state* state = calls_of(task);
  send_thread(0, task, &header, GT_THREAD_EXITED);
  if (state) send_calls(0, task, &header, state);
  send_waits(0, task, &header);
  if (last) {
    const __u64 cgroups = cgroups_key(task);
    introduce_cgroups(task, cgroups);
    send_process(0, task, &header, cgroups, marks_of(tgid));
    clear_marks(tgid, GT_ALL_MARKS);
    bpf_map_delete_elem(&gt_inflight, &tgid);
  }
  return 0;
}

// At the exit hook a thread's CPU time is up to a tick behind, and tearing down its memory is still
// to come. For a process that lives a few milliseconds that is much of its cost.
SEC("tp_btf/sched_process_free")
int BPF_PROG(gt_free, struct task_struct* task) {
  const struct calls_state* state = bpf_task_storage_get(&gt_calls, task, 0, 0);
  if (state && state->record.head.header.type == GT_CALLS) {
    send_thread(0, task, &state->record.head.header, GT_THREAD_FREED);
  }
  return 0;
}
