// SPDX-License-Identifier: MIT OR GPL-2.0-only
// The hooks that see a process get or call a GPU. Only ioctls and new descriptors pay for them.
// Each comes as an fentry program and as a kprobe, and syscalls.h stands in where neither attaches.
#pragma once

#include "files.h"
#include "records.h"

// Covers the caller if `file` is a GPU, and gives the device's number.
static __always_inline __u32 cover_if_gpu(struct task_struct* task, const struct file* file) {
  const __u32 device = gpu_of(file);
  if (!device || !visible_pid(task)) return 0;
  set_marks(task->tgid, GT_HOLDER);
  return device;
}

static __always_inline void count_ioctls(struct calls_state* state, __u32 gpu, __u64 calls) {
  state->record.head.ioctls += calls;
  state->record.head.last_ioctl = bpf_ktime_get_ns();
  // The first call to a device may be through a descriptor that nobody saw arrive.
  const __u64 bit = 1ULL << ((gpu + (gpu >> 20) * 7) % 64);
  if (!(state->devices_called & bit)) state->record.head.file_events++;
  state->devices_called |= bit;
}

static __always_inline int note_ioctl(const struct file* file) {
  struct task_struct* task = bpf_get_current_task_btf();
  const __u32 gpu = cover_if_gpu(task, file);
  struct calls_state* state = gpu ? calls_of(task) : 0;
  if (state) count_ioctls(state, gpu, 1);
  return 0;
}

static __always_inline int note_new_file(const struct file* file) {
  struct task_struct* task = bpf_get_current_task_btf();
  if (cover_if_gpu(task, file)) note_file_event(task);
  return 0;
}

static __always_inline void prove_hook(void) {
  if (control.awaits_ioctl) control.awaits_ioctl = 0;
}

// An fentry program may load from the file directly, which is quicker than gpu_of().
static __always_inline bool is_character_device(const struct file* file) {
  return (file->f_inode->i_mode & S_IFMT) == S_IFCHR;
}

SEC("fentry/security_file_ioctl")
int BPF_PROG(gt_ioctl, struct file* file) {
  prove_hook();
  return is_character_device(file) ? note_ioctl(file) : 0;
}

// Before this function came, 32-bit calls went through the other.
SEC("fentry/security_file_ioctl_compat")
int BPF_PROG(gt_ioctl_32, struct file* file) {
  return is_character_device(file) ? note_ioctl(file) : 0;
}

// A GPU may take seconds to open, and a poll in that time would find no descriptor. So this is not
// on chrdev_open, but where the descriptor is made.
SEC("fentry/fd_install")
int BPF_PROG(gt_install, unsigned int fd, struct file* file) {
  return is_character_device(file) ? note_new_file(file) : 0;
}

// For a descriptor that is passed, the kernel may have fd_install inlined.
SEC("fentry/security_file_receive")
int BPF_PROG(gt_receive, struct file* file) {
  return is_character_device(file) ? note_new_file(file) : 0;
}

static __always_inline const struct file* probed_file(struct pt_regs* regs, const int argument) {
  if (!is_x86(regs)) {
    const struct pt_regs___arm64* arm = (void*)regs;
    return (void*)(argument == 0 ? BPF_CORE_READ(arm, regs[0]) : BPF_CORE_READ(arm, regs[1]));
  }
  return (void*)(argument == 0 ? BPF_CORE_READ(regs, di) : BPF_CORE_READ(regs, si));
}

SEC("kprobe/security_file_ioctl")
int gt_k_ioctl(struct pt_regs* regs) {
  prove_hook();
  return note_ioctl(probed_file(regs, 0));
}

SEC("kprobe/security_file_ioctl_compat")
int gt_k_ioctl_32(struct pt_regs* regs) {
  return note_ioctl(probed_file(regs, 0));
}

SEC("kprobe/fd_install")
int gt_k_install(struct pt_regs* regs) {
  return note_new_file(probed_file(regs, 1));
}

SEC("kprobe/security_file_receive")
int gt_k_receive(struct pt_regs* regs) {
  return note_new_file(probed_file(regs, 0));
}
