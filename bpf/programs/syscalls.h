// SPDX-License-Identifier: MIT OR GPL-2.0-only
// The syscall hooks. They run for every syscall on the host, so a process that is not covered
// leaves after one table look-up and one bit test, unless it opens a file or makes an ioctl.
#pragma once

#include "records.h"
#include "requests.h"

static __always_inline bool is_x86(struct pt_regs* regs) {
  return bpf_core_field_exists(regs->orig_ax);
}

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

static __always_inline void count_call(struct calls_state* state, __u64 number, bool compat) {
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
  if (tally < GT_TALLIES) state->record.tallies[tally]++;
}

// Covers the caller if `fd` is a GPU, and gives the device's number.
static __always_inline __u32 cover_if_gpu(struct task_struct* task, __u32 fd) {
  const __u32 device = gpu_of(file_of(task, fd));
  if (!device || !visible_pid(task)) return 0;
  set_marks(task->tgid, GT_HOLDER);
  return device;
}

SEC("tp_btf/sys_enter")
int BPF_PROG(gt_sys_enter, struct pt_regs* regs, long number) {
  struct task_struct* task = bpf_get_current_task_btf();
  const bool compat = is_32_bit(task, regs);
  const __u8 class = class_of(number, compat);
  const __u32 gpu = class == GT_IOCTL ? cover_if_gpu(task, first_argument(regs, compat)) : 0;
  const __u32 marks = marks_of(task->tgid);
  if (!(marks & GT_COVERED)) return 0;
  struct calls_state* state = calls_of(task);
  if (!state) return 0;
  count_call(state, number, compat);

  if (gpu) {
    state->record.head.ioctls++;
    state->record.head.last_ioctl = bpf_ktime_get_ns();
    // The first call to a device may be through a descriptor that nobody saw arrive.
    const __u64 bit = 1ULL << ((gpu + (gpu >> 20) * 7) % 64);
    if (!(state->devices_called & bit)) state->record.head.file_events++;
    state->devices_called |= bit;
  }
  if (!(marks & GT_SERVES)) return 0;
  if (class == GT_WRITE) {
    note_write(task, state, first_argument(regs, false));
  } else if (class == GT_SPLICE) {
    note_write(task, state, third_argument(regs));
  } else if (class == GT_CLOSE) {
    note_close(task, state, first_argument(regs, false));
  }
  return 0;
}

static __always_inline void note_file_event(struct task_struct* task) {
  struct calls_state* state = calls_of(task);
  if (state) state->record.head.file_events++;
}

SEC("tp_btf/sys_exit")
int BPF_PROG(gt_sys_exit, struct pt_regs* regs, long result) {
  if (result < 0) return 0;
  struct task_struct* task = bpf_get_current_task_btf();
  const __u64 number = is_x86(regs) ? regs->orig_ax : ((struct pt_regs___arm64*)regs)->syscallno;
  const __u8 class = class_of(number, is_32_bit(task, regs));
  if (class == GT_OPEN) {
    if (cover_if_gpu(task, result)) note_file_event(task);
    return 0;
  }
  const __u32 marks = class > GT_OPEN ? marks_of(task->tgid) : 0;
  if (!(marks & GT_COVERED)) return 0;
  // recvmsg can bring a connection that another process has accepted.
  if (class == GT_ACCEPT || class == GT_RECEIVE_FLAGS_THIRD) set_marks(task->tgid, GT_SERVES);
  if (class == GT_LISTEN) note_file_event(task);
  if (class < GT_SPLICE || result == 0 || (class <= GT_READ && !(marks & GT_SERVES))) return 0;

  __u32 flags = 0;
  if (class == GT_RECEIVE_FLAGS_THIRD) flags = third_argument(regs);
  if (class == GT_RECEIVE_FLAGS_FOURTH) flags = fourth_argument(regs);
  struct calls_state* state = flags & (MSG_PEEK | MSG_ERRQUEUE) ? 0 : calls_of(task);
  if (state) note_read(task, state, first_argument(regs, false));
  return 0;
}
