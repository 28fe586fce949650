// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Request-then-reply turns on accepted TCP connections. A connection has state only between the
// first read of a request and the first write of its reply. No payload is read.
#pragma once

#include "files.h"

static __always_inline void note_read(struct task_struct* task, struct calls_state* state,
                                      __u32 fd) {
  const struct file* file = file_of(task, fd);
  const __u64 inode = socket_inode_of(file);
  const struct sock* sock = inode ? tcp_of(file) : 0;
  // An accepted socket is a copy of its listener, backlog and all. One that connected has none.
  if (!sock || BPF_CORE_READ(sock, sk_max_ack_backlog) == 0) return;
  set_marks(task->tgid, GT_SERVES);
  if (bpf_map_lookup_elem(&gt_requests, &inode)) return;
  const struct gt_request request = {
      .since = bpf_ktime_get_ns(), .pid = state->record.head.header.pid, .fd = fd};
  if (bpf_map_update_elem(&gt_requests, &inode, &request, BPF_ANY)) count_dropped();
}

static __always_inline void note_write(struct task_struct* task, struct calls_state* state,
                                       __u32 fd) {
  const __u64 inode = socket_inode_of(file_of(task, fd));
  const struct gt_request* request = inode ? bpf_map_lookup_elem(&gt_requests, &inode) : 0;
  if (!request) return;
  const __u64 since = request->since;
  // Of two threads that write at once, only the one that removes the entry counts it.
  if (bpf_map_delete_elem(&gt_requests, &inode)) return;
  const __u64 now = bpf_ktime_get_ns();
  state->record.head.requests++;
  if (now > since) state->record.head.request_ns += now - since;
}

static __always_inline void note_close(struct task_struct* task, struct calls_state* state,
                                       __u32 fd) {
  const __u64 inode = socket_inode_of(file_of(task, fd));
  const struct gt_request* request = inode ? bpf_map_lookup_elem(&gt_requests, &inode) : 0;
  if (request && request->pid == state->record.head.header.pid && request->fd == fd) {
    bpf_map_delete_elem(&gt_requests, &inode);
  }
}
