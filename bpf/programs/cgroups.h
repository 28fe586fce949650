// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Which cgroups a task is in. The paths are sent from here, once for each set of cgroups, because
// by the next poll a short job and its cgroup may both be gone.
#pragma once

#include "state.h"

#define MAX_HIERARCHIES 32
// One more than user space keeps, so that it can tell that a path goes on.
#define MAX_LEVELS 33
#define LEVELS_PER_CLIMB 128

// The kernel has one css_set for each combination of cgroups. Its address alone could be reused,
// so the serial numbers of its cgroups are mixed in.
static __always_inline __u64 cgroups_key(struct task_struct* task) {
  struct css_set* set = task->cgroups;
  __u64 key = 0;
  bpf_core_read(&key, sizeof key, &task->cgroups);
  key = scramble(key ^ set->dfl_cgrp->self.serial_nr);
  // Spelled out, because each index is relocated, and the number of controllers varies.
#define MIX(i) \
  if (bpf_core_field_exists(set->subsys[i])) key = scramble(key ^ set->subsys[i]->serial_nr)
#define MIX_FOUR(i) \
  MIX(i);           \
  MIX(i + 1);       \
  MIX(i + 2);       \
  MIX(i + 3)
  MIX_FOUR(0);
  MIX_FOUR(4);
  MIX_FOUR(8);
  MIX_FOUR(12);
  return key;
}

// Sends one cgroup's name, and gives its parent, or 0 at the root, or 1 if the ring is full.
// Global, so that the verifier checks it once and not for every turn of the loop.
__noinline __u64 send_cgroup_name(__u64 key, __u64 address) {
  const struct cgroup* cgroup = (void*)address;
  struct gt_cgroup_record record = {.header = {.type = GT_CGROUP_NAME, .start = key}};
  record.hierarchy = BPF_CORE_READ(cgroup, root, hierarchy_id);
  record.level = BPF_CORE_READ(cgroup, level);
  if (record.level == 0) return 0;
  long length =
      bpf_probe_read_kernel_str(record.name, sizeof record.name, BPF_CORE_READ(cgroup, kn, name));
  if (length <= 0 || length > GT_NAME_SIZE) return 1;
  const __u32 size = __builtin_offsetof(struct gt_cgroup_record, name) + length;
  record.header.size = size;
  if (!send(0, &record, size)) return 1;
  return (__u64)BPF_CORE_READ(cgroup, self.parent, cgroup);
}

// Gives an ancestor that is nearer to MAX_LEVELS, or the cgroup itself if it is no deeper.
__noinline __u64 climb_cgroups(__u64 address) {
  const struct cgroup* cgroup = (void*)address;
  for (int i = 0; i < LEVELS_PER_CLIMB && BPF_CORE_READ(cgroup, level) > MAX_LEVELS; i++) {
    cgroup = BPF_CORE_READ(cgroup, self.parent, cgroup);
  }
  return (__u64)cgroup;
}

// Sends the top of one path, which is what names an owner. Says whether the ring had room.
__noinline int send_cgroup_path(__u64 key, __u64 cgroup) {
  for (int i = 0; i < LEVELS_PER_CLIMB; i++) {
    const __u64 above = climb_cgroups(cgroup);
    if (above == cgroup) break;
    cgroup = above;
  }
  for (int i = 0; i < MAX_LEVELS && cgroup > 1; i++) cgroup = send_cgroup_name(key, cgroup);
  return cgroup != 1;
}

__noinline int send_cgroups(__u64 key, __u64 address) {
  const struct css_set* set = (void*)address;
  const char* head = (char*)set + bpf_core_field_offset(set->cgrp_links);
  const struct list_head* link = (void*)head;
  for (int i = 0; i < MAX_HIERARCHIES; i++) {
    link = BPF_CORE_READ(link, next);
    if (!link || (char*)link == head) break;
    const struct cgrp_cset_link* entry =
        (void*)((char*)link - bpf_core_field_offset(struct cgrp_cset_link, cgrp_link));
    if (!send_cgroup_path(key, (__u64)BPF_CORE_READ(entry, cgrp))) return 0;
  }
  struct gt_header end = {.type = GT_CGROUPS_END, .size = sizeof end, .start = key};
  if (!send(0, &end, sizeof end)) return 0;
  const struct gt_cgroups pending = {.last_pass = control.pass};
  if (bpf_map_update_elem(&gt_cgroups, &key, &pending, BPF_NOEXIST) &&
      !bpf_map_lookup_elem(&gt_cgroups, &key)) {
    count_dropped();
  }
  return 0;
}

// Makes sure that user space learns the paths behind `key`, and gives the marks that they bring.
static __always_inline __u32 introduce_cgroups(struct task_struct* task, __u64 key) {
  struct gt_cgroups* known = bpf_map_lookup_elem(&gt_cgroups, &key);
  if (!known) {
    send_cgroups(key, (__u64)BPF_CORE_READ(task, cgroups));
    return GT_WATCHED;
  }
  if (known->last_pass != control.pass) known->last_pass = control.pass;
  return (known->unwatched ? 0 : GT_WATCHED) | (known->kin ? GT_KIN : 0);
}

// Whether a process descends from a holder, in the same cgroups. PID 1 only keeps descriptors.
// This and the next must not be inlined: with them inside it, the iterator loads on Linux 6.1 and
// then lists nothing.
static __noinline bool inherits_kinship(struct task_struct* task, struct task_struct* parent) {
  return (marks_of(parent->tgid) & (GT_HOLDER | GT_KIN)) && parent->tgid != 1 &&
         BPF_CORE_READ(parent, cgroups) == BPF_CORE_READ(task, cgroups);
}

static __noinline void update_marks(struct task_struct* task, __u32 of_cgroups) {
  __u32 marks = config.watching ? of_cgroups : of_cgroups & GT_KIN;
  if (!(marks & GT_KIN) && inherits_kinship(task, task->real_parent)) marks |= GT_KIN;
  set_marks(task->tgid, marks);
  clear_marks(task->tgid, (GT_WATCHED | GT_KIN) & ~marks);
}
