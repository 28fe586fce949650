// SPDX-License-Identifier: MIT OR GPL-2.0-only
// The iterators: one pass over all tasks for each poll, and a look at descriptors on demand.
// Each comes in two forms. Beside the hooks it reports only covered processes. Alone it reports
// all of them, and uses nothing that Linux 5.10 lacks.
#pragma once

#include "cgroups.h"
#include "connections.h"
#include "fetching.h"
#include "files.h"
#include "records.h"
#include "stirring.h"

static __noinline void send_probe(struct seq_file* seq, struct task_struct* task,
                                  const struct gt_header* header, __u32 fd) {
  struct gt_file_record record = {.header = typed(header, GT_FILE, sizeof record), .fd = fd};
  if (describe_file(file_of(task, fd), &record)) bpf_seq_write(seq, &record, sizeof record);
}

static __always_inline void send_probes(struct seq_file* seq, struct task_struct* task,
                                        const struct gt_header* header) {
  const __u32 tgid = task->tgid;
  if (!control.probed[tgid % GT_PROBED_PLACES]) return;
  const struct gt_probes* probes = bpf_map_lookup_elem(&gt_probes, &tgid);
  if (!probes) return;
  for (__u32 i = 0; i < GT_MAX_PROBES && i < probes->count; i++)
    send_probe(seq, task, header, probes->fds[i]);
}

// The leader speaks for its process. Once it has exited, every thread that still can does.
static __always_inline bool speaks_for_process(struct task_struct* task) {
  struct task_struct* leader = task->group_leader;
  if (leader->mm || task->signal->live.counter == 0) return task->pid == task->tgid;
  return task->mm != 0;
}

// These two look only at the task where they can: its signal_struct is one more wait for memory.
static __always_inline bool is_only_thread(struct task_struct* task) {
  return task->thread_node.next == task->thread_node.prev;
}

static __always_inline bool has_process_exited(struct task_struct* task) {
  return (task->flags & PF_EXITING) && task->signal->live.counter == 0;
}

// While a process sleeps, its memory can shrink and its parent can end, so now and then those are
// looked at.
#define LONGEST_WITHOUT_LOOK_MS 8000
#define LISTING_PLACES 32768

// Hashes of what a process was like when it was last listed in full.
struct listing {
  __u32 pass;
  __u32 looked_ms;  // It wraps.
  __u32 state;
  __u32 memory_and_parent;
};

// By the remainder of the PID. Two processes that share a place are listed in full each time.
struct {
  __uint(type, BPF_MAP_TYPE_ARRAY);
  __uint(max_entries, LISTING_PLACES);
  __type(key, __u32);
  __type(value, struct listing);
} gt_listed SEC(".maps");

static __noinline __u32 hash_of_memory_and_parent(struct task_struct* task) {
  return scramble(scramble(rss_pages_of(task->mm)) ^ task->real_parent->tgid) >> 32;
}

// Whether a watched process that has one thread, and holds no GPU, has slept since it was last
// listed in full. It must be asked of every process in every pass.
static __noinline bool has_slept(struct task_struct* task, __u64 cgroups) {
  const __u32 place = (__u32)task->tgid % LISTING_PLACES;
  struct listing* last = bpf_map_lookup_elem(&gt_listed, &place);
  if (!last) return false;
  const __u32 marks = marks_of(task->tgid);
  if ((marks & ~GT_KIN) != GT_WATCHED || !is_only_thread(task)) {
    last->state = 0;
    return false;
  }
  const __u64 ran = scramble(scramble(cgroups ^ start_of(task)) ^ task->se.sum_exec_runtime);
  const __u32 state = (scramble(scramble(ran ^ state_of(task)) ^ marks) >> 32) | 1;
  const __u32 now = control.pass_began_ms;
  // When its buffer is full, the kernel drops a task's output and runs the program for it again.
  const bool was_sent = last->pass != control.pass && last->pass >= control.first_kept_pass;
  const bool is_same = was_sent && state == last->state;
  if (is_same && now - last->looked_ms < LONGEST_WITHOUT_LOOK_MS) return true;
  const __u32 found = hash_of_memory_and_parent(task);
  last->looked_ms = now;
  if (is_same && found == last->memory_and_parent) return true;
  *last = (struct listing){control.pass, now, state, found};
  return false;
}

static __always_inline int list_task(struct seq_file* seq, struct task_struct* task,
                                     const bool hooked) {
  if (!seq || !task || (task->flags & PF_KTHREAD)) return 0;
  const __u32 tgid = task->tgid;
  if (!hooked || config.watching || is_covered(tgid)) fetch_for_has_slept(task);
  const bool dead = has_process_exited(task);
  if (hooked && dead && !is_covered(tgid))
    return 0;  // If it was covered, the exit hook has spoken.

  __u64 cgroups = 0;
  __u32 pid = 0;
  if (!hooked || config.watching || control.has_kin_cgroups || is_covered(tgid) ||
      inherits_kinship(task, task->real_parent)) {
    pid = visible_pid(task);
  }
  const bool speaks = pid && speaks_for_process(task);
  bool slept = false;
  if (speaks) {
    cgroups = cgroups_key(task);
    const __u32 of_cgroups = introduce_cgroups(task, cgroups);
    if (hooked && !dead) {
      update_marks(task, of_cgroups);
      slept = config.watching && has_slept(task, cgroups);
    }
  }
  if (hooked && !is_covered(tgid)) {
    // If it is covered again, its counts must start from 0.
    if (task->flags & PF_EXITING) return 0;
    if (bpf_task_storage_get(&gt_calls, task, 0, 0)) bpf_task_storage_delete(&gt_calls, task);
    if (config.histogram) bpf_task_storage_delete(&gt_waits, task);
    return 0;
  }
  if (!pid) return 0;

  const struct gt_header header = header_of(task, pid);
  if (slept) {
    struct gt_header unchanged = typed(&header, GT_UNCHANGED, sizeof unchanged);
    bpf_seq_write(seq, &unchanged, sizeof unchanged);
    send_probes(seq, task, &header);
    return 0;
  }
  fetch_for_records(task);
  send_thread(seq, task, &header, GT_THREAD_LISTED);
  if (hooked) {
    struct calls_state* state = bpf_task_storage_get(&gt_calls, task, 0, 0);
    if (state) send_calls(seq, task, &header, state);
    send_waits(seq, task, &header);
  }
  if (speaks) {
    send_process(seq, task, &header, cgroups, hooked ? marks_of(tgid) : 0);
    send_probes(seq, task, &header);
  }
  return 0;
}

static __always_inline int list_file(struct bpf_iter__task_file* context, const bool hooked) {
  struct task_struct* task = context->task;
  struct file* file = context->file;
  if (hooked && !control.own_tgid) control.own_tgid = bpf_get_current_pid_tgid() >> 32;
  if (!task || !file) return 0;
  const __u32 type = file->f_inode->i_mode & S_IFMT;
  const bool is_gpu = type == S_IFCHR && is_gpu_device(file->f_inode->i_rdev);
  if (!is_gpu && (type != S_IFSOCK || (hooked && !is_covered(task->tgid)))) return 0;
  struct gt_file_record record = {.fd = context->fd};
  const bool matters = describe_file(file, &record);
  if (hooked && !matters && record.inode) note_open_connection(task, tcp_of(file));
  const __u32 pid = matters ? visible_pid(task) : 0;
  if (!pid) return 0;
  if (hooked && record.device) set_marks(task->tgid, GT_HOLDER);
  const struct gt_header header = header_of(task, pid);
  record.header = typed(&header, GT_FILE, sizeof record);
  bpf_seq_write(context->meta->seq, &record, sizeof record);
  return 0;
}

SEC("iter/task")
int gt_tasks(struct bpf_iter__task* context) {
  // Each is read once: for a second read, clang makes a pointer that the verifier refuses.
  const struct bpf_iter_meta* meta = context->meta;
  struct seq_file* seq = meta->seq;
  const __u32 number = meta->seq_num;
  struct task_struct* task = context->task;
  if (config.fetches_ahead && task) fetch_ahead(task, number);
  return control.lists_stirred ? list_if_stirred(seq, task) : list_task(seq, task, true);
}

SEC("iter/task_file")
int gt_files(struct bpf_iter__task_file* context) {
  return list_file(context, true);
}

SEC("iter/task")
int gt_tasks_alone(struct bpf_iter__task* context) {
  return list_task(context->meta->seq, context->task, false);
}

SEC("iter/task_file")
int gt_files_alone(struct bpf_iter__task_file* context) {
  return list_file(context, false);
}
