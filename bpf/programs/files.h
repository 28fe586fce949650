// SPDX-License-Identifier: MIT OR GPL-2.0-only
// What a descriptor is. It is resolved at each use and never remembered: dup, fork, exec and
// SCM_RIGHTS all change descriptor tables behind any hook's back.
#pragma once

#include "state.h"

static __always_inline struct file* file_of(struct task_struct* task, __u32 fd) {
  struct fdtable* table = task->files->fdt;
  struct file* file = 0;
  if (fd < table->max_fds) bpf_probe_read_kernel(&file, sizeof file, table->fd + fd);
  return file;
}

// Global, so that the verifier checks the loop once.
__noinline int is_gpu_device(__u32 device) {
  for (__u32 i = 0; i < GT_MAX_DEVICES && i < control.device_count; i++) {
    if ((device & control.devices[i].mask) == control.devices[i].device) return 1;
  }
  return 0;
}

// The device number of a GPU's node, or 0 for any other file.
static __always_inline __u32 gpu_of(const struct file* file) {
  if (!file) return 0;
  const struct inode* inode = BPF_CORE_READ(file, f_inode);
  if ((BPF_CORE_READ(inode, i_mode) & S_IFMT) != S_IFCHR) return 0;
  const __u32 device = BPF_CORE_READ(inode, i_rdev);
  return is_gpu_device(device) ? device : 0;
}

// The inode number of a socket, or 0 for any other file.
static __always_inline __u64 socket_inode_of(const struct file* file) {
  if (!file) return 0;
  const struct inode* inode = BPF_CORE_READ(file, f_inode);
  return (BPF_CORE_READ(inode, i_mode) & S_IFMT) == S_IFSOCK ? BPF_CORE_READ(inode, i_ino) : 0;
}

// The protocol and the type are bit fields on RHEL 8, as they were before Linux 5.6.
static __always_inline __u16 protocol_of(const struct sock* sock) {
  return BPF_CORE_READ_BITFIELD_PROBED(sock, sk_protocol);
}

// The socket itself if it is TCP's, its first subflow if it is MPTCP's, and else null.
static __always_inline const struct sock* tcp_below(const struct sock* sock) {
  const __u16 protocol = protocol_of(sock);
  if (protocol != IPPROTO_TCP && protocol != IPPROTO_MPTCP) return 0;
  const __u16 family = BPF_CORE_READ(sock, __sk_common.skc_family);
  if (family != AF_INET && family != AF_INET6) return 0;
  if (BPF_CORE_READ_BITFIELD_PROBED(sock, sk_type) != SOCK_STREAM) return 0;
  if (protocol == IPPROTO_TCP) return sock;
  const struct mptcp_sock* multipath = (void*)sock;
  return bpf_core_field_exists(multipath->first) ? BPF_CORE_READ(multipath, first) : 0;
}

static __always_inline const struct sock* sock_of(const struct file* file) {
  const struct socket* socket = BPF_CORE_READ(file, private_data);
  return BPF_CORE_READ(socket, sk);
}

// The TCP socket behind a socket's file, if there is one.
static __always_inline const struct sock* tcp_of(const struct file* file) {
  return tcp_below(sock_of(file));
}

// An accepted socket is a copy of its listener, backlog and all. One that connected has none.
static __always_inline bool was_accepted(const struct sock* tcp) {
  return BPF_CORE_READ(tcp, sk_max_ack_backlog) != 0;
}

// Fills in `record` for a GPU's node or a listening socket, and says whether the file is either.
static __always_inline bool describe_file(const struct file* file, struct gt_file_record* record) {
  record->device = gpu_of(file);
  if (record->device) return true;
  if (!config.requests) return false;
  record->inode = socket_inode_of(file);
  const struct sock* sock = record->inode ? tcp_of(file) : 0;
  if (!sock || BPF_CORE_READ(sock, __sk_common.skc_state) != TCP_LISTEN) return false;
  if (sock != sock_of(file)) control.has_multipath = 1;
  record->limit = BPF_CORE_READ(sock, sk_max_ack_backlog);
  record->queue = BPF_CORE_READ(sock, sk_ack_backlog);
  return true;
}
