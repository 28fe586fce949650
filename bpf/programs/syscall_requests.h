// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Requests as the syscall hooks see them, for a kernel with neither socket tracepoints nor fentry.
// A descriptor gives no socket that could have storage, so the open requests are kept in a table.
#pragma once

#include "connections.h"

HASH(gt_requests, __u64, struct gt_request, 16384, 0);

// One from before a gap in coverage may have been answered in the gap.
static __always_inline const struct gt_request* open_request(__u64 inode) {
  const struct gt_request* request = inode ? bpf_map_lookup_elem(&gt_requests, &inode) : 0;
  return request && request->since >= control.exact_since ? request : 0;
}

// The connection that the process has accepted under `fd`, with its inode, or 0.
static __always_inline const struct sock* accepted_under(struct task_struct* task, __u32 fd,
                                                         __u64* inode) {
  const struct file* file = file_of(task, fd);
  *inode = socket_inode_of(file);
  const struct sock* tcp = *inode ? tcp_of(file) : 0;
  return tcp && was_accepted(tcp) ? tcp : 0;
}

static __always_inline void note_read_call(struct task_struct* task, __u32 fd) {
  __u64 inode = 0;
  const struct sock* tcp = accepted_under(task, fd, &inode);
  if (!tcp || open_request(inode) || is_own_client(task, tcp)) return;
  const struct gt_request request = {
      .since = bpf_ktime_get_ns(), .pid = visible_pid(task), .fd = fd};
  if (bpf_map_update_elem(&gt_requests, &inode, &request, BPF_ANY)) count_dropped();
}

static __always_inline void note_write_call(struct task_struct* task, struct calls_state* state,
                                            __u32 fd) {
  __u64 inode = 0;
  if (!accepted_under(task, fd, &inode)) return;
  state->record.head.reply_writes++;
  const struct gt_request* request = open_request(inode);
  if (!request) return;
  const __u64 since = request->since;
  // Of two threads that write at once, only the one that removes the entry counts it.
  if (bpf_map_delete_elem(&gt_requests, &inode) == 0) count_request(state, since);
}

static __always_inline void note_close_call(struct task_struct* task, struct calls_state* state,
                                            __u32 fd) {
  const __u64 inode = socket_inode_of(file_of(task, fd));
  const struct gt_request* request = open_request(inode);
  if (request && request->pid == state->record.head.header.pid && request->fd == fd) {
    bpf_map_delete_elem(&gt_requests, &inode);
  }
}
