// SPDX-License-Identifier: MIT OR GPL-2.0-only
// The syscall hooks. They run for every syscall on the host, so a process that is not covered
// leaves after one bit test. They also see GPUs and requests where those have no hooks of their
// own.
#pragma once

#include "devices.h"
#include "syscall_requests.h"

struct {
  __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
  __uint(max_entries, 1);
  __type(key, __u32);
  __type(value, struct gt_hook_counts);
} gt_hook_runs SEC(".maps");

// A 32-bit call has numbers of its own: its ioctl is the native setsockopt.
static __always_inline bool is_32_bit(struct task_struct* task, struct pt_regs* regs) {
  return is_x86(regs) ? task->thread_info.status & X86_TS_COMPAT
                      : task->thread_info.flags & ARM64_TIF_32BIT;
}

static __always_inline __u32 first_argument(struct pt_regs* regs, bool compat) {
  if (!is_x86(regs)) return ((struct pt_regs___arm64*)regs)->orig_x0;
  __u64 native = regs->di;
  __u64 narrow = regs->bx;
  barrier_var(native);
  barrier_var(narrow);
  return compat ? narrow : native;
}

static __always_inline __u32 third_argument(struct pt_regs* regs) {
  if (!is_x86(regs)) return BPF_CORE_READ((struct pt_regs___arm64*)regs, regs[2]);
  return regs->dx;
}

static __always_inline __u32 fourth_argument(struct pt_regs* regs) {
  if (!is_x86(regs)) return BPF_CORE_READ((struct pt_regs___arm64*)regs, regs[3]);
  return regs->r10;
}

static __always_inline __u8 class_of(__u64 number, bool compat) {
  barrier_var(number);
  if (number >= GT_SYSCALLS) return GT_PLAIN;
  return compat ? config.classes[1][number] : config.classes[0][number];
}

static __always_inline void count_calls(struct calls_state* state, __u64 number, bool compat,
                                        __u64 calls) {
  __u64 tally = 0;
  barrier_var(number);
  if (number < GT_SYSCALLS && !compat) {
    tally = state->tally_of[number];
    if (tally == 0) {
      __u64 next = state->record.head.last_tally + 1ULL;
      barrier_var(next);
      if (next < GT_TALLIES) {
        state->record.tallies[next] = (number + 1) << GT_TALLY_SHIFT;
        state->record.head.last_tally = next;
        state->tally_of[number] = next;
        tally = next;
      }
    }
  }
  barrier_var(tally);
  if (tally < GT_TALLIES) state->record.tallies[tally] += calls;
}

// How many calls one that is sampled stands for.
//
// The hook slows the thread that it watches. If n calls cost it the share s of a slice, it would
// have made n / (1 - s) without the hook. Each call adds the slope of that: 1 / (1 - s) squared, or
// 1 / (1 - s) once s can grow no more.
static __always_inline __u64 scaled_call(struct calls_state* state) {
  const __u64 now = bpf_ktime_get_ns();
  const __u64 from = control.window.from;
  if (now < from || now >= control.window.until) return 0;
  const __u32 slice = now - (now - from) % control.window.slice_ns;
  if (state->slice != slice) {
    state->slice = slice;
    state->slice_share = 0;
  }
  const __u64 left = GT_WHOLE - state->slice_share;
  const bool is_at_most = state->slice_share >= control.window.most_share;
  if (!is_at_most) state->slice_share += control.window.call_share;
  const __u64 slope = (__u64)GT_WHOLE * GT_WHOLE / (is_at_most ? left : left * left / GT_WHOLE);
  const __u64 calls = state->part_call + slope * control.window.weight;
  state->part_call = calls % GT_WHOLE;
  return calls / GT_WHOLE;
}

SEC("tp_btf/sys_enter")
int BPF_PROG(gt_sys_enter, struct pt_regs* regs, long number) {
  const __u32 only = 0;
  struct gt_hook_counts* counts = bpf_map_lookup_elem(&gt_hook_runs, &only);
  if (!counts) return 0;
  ++counts->runs;
  struct task_struct* task = bpf_get_current_task_btf();
  const bool compat = is_32_bit(task, regs);
  const __u8 class = class_of(number, compat);
  __u32 gpu = 0;
  if (class == GT_IOCTL && control.devices_on_syscalls) {
    gpu = cover_if_gpu(task, file_of(task, first_argument(regs, compat)));
  }
  if (!is_covered(task->tgid) && task->tgid != control.timed_tgid) return 0;
  struct calls_state* state = calls_of(task);
  if (!state) return 0;
  const __u64 calls = control.exact_since ? 1 : scaled_call(state);
  if (calls > 1) ++counts->sampled[(__u32)task->tgid % GT_CALLER_PLACES];
  count_calls(state, number, compat, calls);
  if (gpu) count_ioctls(state, gpu, calls);

  if (!config.requests_on_syscalls || !control.counts_requests || !control.exact_since) return 0;
  if (class == GT_WRITE) {
    note_write_call(task, state, first_argument(regs, false));
  } else if (class == GT_SPLICE) {
    note_write_call(task, state, third_argument(regs));
  } else if (class == GT_CLOSE) {
    note_close_call(task, state, first_argument(regs, false));
  }
  return 0;
}

// This is attached only where it stands in for other hooks, and never while syscalls are sampled.
SEC("tp_btf/sys_exit")
int BPF_PROG(gt_sys_exit, struct pt_regs* regs, long result) {
  if (result < 0) return 0;
  struct task_struct* task = bpf_get_current_task_btf();
  const __u64 number = is_x86(regs) ? regs->orig_ax : ((struct pt_regs___arm64*)regs)->syscallno;
  const __u8 class = class_of(number, is_32_bit(task, regs));
  if (class == GT_OPEN && control.devices_on_syscalls) return note_new_file(file_of(task, result));

  if (!config.requests_on_syscalls || class < GT_SPLICE || result == 0) return 0;
  if (!control.counts_requests || !is_covered(task->tgid)) return 0;
  __u32 flags = 0;
  if (class == GT_RECEIVE_FLAGS_THIRD) flags = third_argument(regs);
  if (class == GT_RECEIVE_FLAGS_FOURTH) flags = fourth_argument(regs);
  if (!(flags & (MSG_PEEK | MSG_ERRQUEUE))) note_read_call(task, first_argument(regs, false));
  return 0;
}
