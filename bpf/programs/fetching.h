// SPDX-License-Identifier: MIT OR GPL-2.0-only
// A task has left the cache since the last pass, and the fields that are read of it lie in a dozen
// lines. Loads that stand together are fetched at the same time, and eBPF has no prefetch, so these
// functions load fields and throw them away.
#pragma once

#include "state.h"

#define FETCH(field) \
  if (bpf_core_field_exists(field)) asm volatile("" : : "r"(field))

static __always_inline void fetch_for_has_slept(struct task_struct* task) {
  FETCH(task->se.sum_exec_runtime);
  FETCH(task->mm);
  FETCH(task->group_leader);
  FETCH(task->thread_node.next);
  FETCH(task->start_boottime);
  FETCH(task->cgroups);
}

static __noinline void fetch_for_records(struct task_struct* task) {
  FETCH(task->sched_info.run_delay);
  FETCH(task->nvcsw);
  FETCH(task->real_cred);
  FETCH(task->self_exec_id);
  FETCH(task->ioac.read_bytes);
  FETCH(task->bpf_storage);
  FETCH(task->mm->exec_vm);
  FETCH(task->signal->nr_threads);
  FETCH(task->files->fdt);
}

#define VISIT_PLACES 32768
#define VISITS_FETCHED_AT_ONCE 8
// So many tasks may end between two passes before what is fetched comes too late.
#define VISITS_AHEAD 64

// These hold no reference, so the task may be gone. The kernel makes a load through one safe.
#define STALE __attribute__((btf_type_tag("kptr_untrusted")))

// Clang 14 drops the tag from a pointer to a struct that is not named through a typedef.
typedef struct task_struct visited_task;
typedef struct pid visited_pid;

struct visit {
  visited_task STALE* task;
  visited_pid STALE* pid;
};

// What the last pass visited, in its order.
struct {
  __uint(type, BPF_MAP_TYPE_ARRAY);
  __uint(max_entries, VISIT_PLACES);
  __type(key, __u32);
  __type(value, struct visit);
} gt_visits SEC(".maps");

static __always_inline void fetch_visit(__u32 number) {
  const struct visit* visit = bpf_map_lookup_elem(&gt_visits, &number);
  if (!visit) return;
  struct task_struct* task = visit->task;
  struct pid* pid = visit->pid;
  if (!task || !pid) return;
  FETCH(pid->level);
  FETCH(pid->tasks[0].first);
  FETCH(pid->numbers[0].nr);
  FETCH(task->flags);
  FETCH(task->personality);
  FETCH(task->tgid);
  FETCH(task->thread_pid);
  if (config.watching) fetch_for_has_slept(task);
}

// The iterator waits for a PID's memory, then for its task's, and then the program waits for more
// of the task's. A pass visits nearly what the last one did, so several tasks can share one wait.
static __noinline void fetch_ahead(struct task_struct* task, __u32 number) {
  struct visit* visit = bpf_map_lookup_elem(&gt_visits, &number);
  if (!visit) return;
  visit->task = task;
  visit->pid = task->thread_pid;
  if (number % VISITS_FETCHED_AT_ONCE == 0) {
    // Linux 6.1 refuses the loop as clang lays it out, even where it never runs.
#pragma unroll
    for (__u32 i = 0; i < VISITS_FETCHED_AT_ONCE; i++) fetch_visit(number + VISITS_AHEAD + i);
  }
}
