// SPDX-License-Identifier: MIT OR GPL-2.0-only
// The maps, and which processes are covered.
#pragma once

#include "../layout.h"
#include "kernel_types.h"

const volatile struct gt_config config;
struct gt_control control;

// Each thread counts in storage of its own, so that threads share no cache line. The kernel frees
// it with the thread.
struct calls_state {
  __u64 devices_called;
  __u32 slice;        // When the last slice in which the thread made a call began. It wraps.
  __u32 slice_share;  // How much of that slice the hook has taken from the thread.
  __u64 part_call;    // What rounding has left over of the scaled counts.
  __u8 tally_of[GT_SYSCALLS];
  struct gt_calls_record record;
};

struct waits_state {
  __u64 queued_at;
  struct gt_waits_record record;
};

#define TASK_STORAGE(name, value_type)       \
  struct {                                   \
    __uint(type, BPF_MAP_TYPE_TASK_STORAGE); \
    __uint(map_flags, BPF_F_NO_PREALLOC);    \
    __type(key, int);                        \
    __type(value, value_type);               \
  } name SEC(".maps")

#define HASH(name, key_type, value_type, entries, flags) \
  struct {                                               \
    __uint(type, BPF_MAP_TYPE_HASH);                     \
    __uint(max_entries, entries);                        \
    __uint(map_flags, flags);                            \
    __type(key, key_type);                               \
    __type(value, value_type);                           \
  } name SEC(".maps")

TASK_STORAGE(gt_calls, struct calls_state);
TASK_STORAGE(gt_waits, struct waits_state);
// The hooks write to the preallocated ones. Only user space writes to gt_probes.
HASH(gt_cgroups, __u64, struct gt_cgroups, 8192, 0);
HASH(gt_probes, __u32, struct gt_probes, 16384, BPF_F_NO_PREALLOC);

struct {
  __uint(type, BPF_MAP_TYPE_ARRAY);
  __uint(map_flags, BPF_F_MMAPABLE);
  __uint(max_entries, GT_MAX_PIDS / GT_PIDS_PER_WORD);
  __type(key, __u32);
  __type(value, __u64);
} gt_marks SEC(".maps");

#define RING_SIZE (1 << 19)

struct {
  __uint(type, BPF_MAP_TYPE_RINGBUF);
  __uint(max_entries, RING_SIZE);
} gt_ring SEC(".maps");

// One to one, and spreads a change in any bit over the higher ones.
static __always_inline __u64 scramble(__u64 value) {
  return value * 0x9E3779B97F4A7C15ULL;
}

static __always_inline void count_dropped(void) {
  __sync_fetch_and_add(&control.dropped, 1);
}

// Sends to an iterator's output or, where `seq` is null, to the ring. The ring's reader sleeps
// until the next poll unless the ring is filling.
static __always_inline bool send(struct seq_file* seq, void* record, __u32 size) {
  if (seq) return bpf_seq_write(seq, record, size) == 0;
  const bool filling = bpf_ringbuf_query(&gt_ring, BPF_RB_AVAIL_DATA) > RING_SIZE / 8;
  if (bpf_ringbuf_output(&gt_ring, record, size,
                         filling ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP) == 0) {
    return true;
  }
  count_dropped();
  return false;
}

// The process's PID as the reader knows it, or 0 if it is not the reader's to see.
static __always_inline __u32 visible_pid(struct task_struct* task) {
  __u32 found = config.pid_namespace ? 0 : task->tgid;
  if (config.pid_namespace) {
    struct pid* pid = task->group_leader->thread_pid;
    const __u32 level = pid->level;
    const char* numbers = (char*)pid + bpf_core_field_offset(pid->numbers);
    for (__u32 i = 0; i < 8 && i <= level; i++) {
      const struct upid* number = (void*)(numbers + i * bpf_core_type_size(struct upid));
      if (BPF_CORE_READ(number, ns, ns.inum) == config.pid_namespace) {
        found = BPF_CORE_READ(number, nr);
        break;
      }
    }
  }
  return found == config.self_pid ? 0 : found;
}

static __always_inline __u64* mark_word(__u32 tgid) {
  const __u32 index = tgid / GT_PIDS_PER_WORD;
  return bpf_map_lookup_elem(&gt_marks, &index);
}

static __always_inline __u32 mark_shift(__u32 tgid) {
  return tgid % GT_PIDS_PER_WORD * GT_MARK_BITS;
}

static __always_inline __u32 marks_of(__u32 tgid) {
  const __u64* word = mark_word(tgid);
  return word ? (*word >> mark_shift(tgid)) & GT_ALL_MARKS : 0;
}

static __always_inline bool is_covered(__u32 tgid) {
  return marks_of(tgid) != 0;
}

// Both write only on a change, so that the word stays in every CPU's cache.
static __always_inline void set_marks(__u32 tgid, __u64 marks) {
  __u64* word = mark_word(tgid);
  marks <<= mark_shift(tgid);
  if (word && (~*word & marks)) __sync_fetch_and_or(word, marks);
}

static __always_inline void clear_marks(__u32 tgid, __u64 marks) {
  __u64* word = mark_word(tgid);
  marks <<= mark_shift(tgid);
  if (word && (*word & marks)) __sync_fetch_and_and(word, ~marks);
}
