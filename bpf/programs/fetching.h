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

// From Linux 6.2. A kernel that lacks it may refuse a program in which it even appears.
extern void* bpf_rdonly_cast(void* address, __u32 type) __ksym __weak;

#define CAST(type, address) ((type*)bpf_rdonly_cast(address, bpf_core_type_id_kernel(type)))

static __always_inline struct task_struct* process_after(struct task_struct* task) {
  return CAST(struct task_struct, (char*)task->tasks.next - bpf_core_field_offset(task->tasks));
}

// The iterator waits for a PID's memory, then for its task's, and then the program waits for more
// of the task's. This makes one wait of the three: it fetches the next process's PID, and the task
// of the one after. The list is in the order of birth, which is mostly that of the PIDs. Where it
// is not, the pass still needs the same lines, sooner or later.
static __noinline void fetch_ahead(struct task_struct* task) {
  if (task->pid != task->tgid) return;
  struct task_struct* next = process_after(task);
  struct task_struct* second = process_after(next);
  struct pid* pid = next->thread_pid;
  struct upid* number = CAST(struct upid, (char*)pid + bpf_core_field_offset(pid->numbers));
  FETCH(pid->level);
  FETCH(number->nr);
  FETCH(second->flags);
  FETCH(second->tasks.next);
  FETCH(second->personality);
  FETCH(second->tgid);
  FETCH(second->thread_pid);
  if (config.watching) fetch_for_has_slept(second);
}
