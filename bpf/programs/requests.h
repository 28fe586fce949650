// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Request-then-reply turns on accepted TCP connections. No payload is read.
//
// Reads are seen where TCP hands data over, which every kernel has a tracepoint for, and which
// splice and io_uring pass too. Writes are seen on the socket tracepoint of Linux 6.3, or on fexit.
#pragma once

#include "connections.h"

// A client may become covered after it has connected, so it is looked up again after this long.
#define CLIENT_KNOWN_NS 100000000ULL

// It lives and ends with its socket. The positions are in the stream, and tell a peek from a read
// and a failed write from a reply.
struct turn {
  __u64 since;    // When the open request was first read, or 0 if none is open.
  __u32 written;  // How far the server had written by then.
  __u32 read;     // How far it had read at its last read.
  __u32 reader;   // The host's PID of the process that read the request, while it is in flight.
  __u32 has_own_client;
  __u64 client_known_until;
};

struct {
  __uint(type, BPF_MAP_TYPE_SK_STORAGE);
  __uint(map_flags, BPF_F_NO_PREALLOC);
  __type(key, int);
  __type(value, struct turn);
} gt_turns SEC(".maps");

// By the host's PID. An entry ends with its process, or with its coverage.
HASH(gt_inflight, __u32, struct gt_inflight, 8192, 0);

static __always_inline __u32 written_to(const struct sock* sock) {
  const struct tcp_sock* tcp = bpf_skc_to_tcp_sock((void*)sock);
  if (tcp) return tcp->write_seq;
  const struct mptcp_sock* multipath = (void*)sock;
  return bpf_core_field_exists(multipath->write_seq) ? BPF_CORE_READ(multipath, write_seq) : 0;
}

static __always_inline void open_turn(struct turn* turn, __u32 reader, __u32 written, __u64 now) {
  const struct gt_inflight none = {.since = now};
  struct gt_inflight* inflight = bpf_map_lookup_elem(&gt_inflight, &reader);
  if (!inflight) {
    bpf_map_update_elem(&gt_inflight, &reader, &none, BPF_NOEXIST);
    inflight = bpf_map_lookup_elem(&gt_inflight, &reader);
  }
  turn->written = written;
  turn->reader = reader;
  if (__sync_val_compare_and_swap(&turn->since, 0, none.since)) return;
  if (!inflight) return count_dropped();
  if (none.since >= inflight->since) __sync_fetch_and_add(&inflight->count, 1);
}

static __always_inline void end_flight(struct turn* turn, __u64 since) {
  const __u32 reader = __sync_lock_test_and_set(&turn->reader, 0);
  struct gt_inflight* inflight = reader ? bpf_map_lookup_elem(&gt_inflight, &reader) : 0;
  if (inflight && since >= inflight->since) __sync_fetch_and_add(&inflight->count, -1);
}

// Gives when the open request was read. Of two threads that come at once, one gets 0.
static __always_inline __u64 close_turn(struct turn* turn) {
  const __u64 since = __sync_lock_test_and_set(&turn->since, 0);
  if (since) end_flight(turn, since);
  return since;
}

static __always_inline __u64 take_answered(struct turn* turn, __u32 written) {
  return turn->since && turn->written != written ? close_turn(turn) : 0;
}

static __always_inline bool can_reply(int state) {
  return state == TCP_ESTABLISHED || state == TCP_CLOSE_WAIT || state == TCP_SYN_RECV;
}

static __always_inline void note_read(struct task_struct* task, struct turn* turn,
                                      const struct sock* sock, const struct sock* tcp) {
  const __u32 written = written_to(sock);
  // Another thread's write may not have reached its hook yet. When it began is not known.
  struct calls_state* state = take_answered(turn, written) ? calls_of(task) : 0;
  if (state) state->record.head.requests++;
  if (turn->since || !can_reply(sock->__sk_common.skc_state)) return;
  const __u64 now = bpf_ktime_get_ns();
  if (now >= turn->client_known_until) {
    turn->has_own_client = is_own_client(task, tcp);
    turn->client_known_until = now + CLIENT_KNOWN_NS;
  }
  if (!turn->has_own_client) open_turn(turn, task->tgid, written, now);
}

static __always_inline int note_write(struct sock* sock) {
  struct task_struct* task = bpf_get_current_task_btf();
  if (!is_covered(task->tgid)) return 0;
  struct turn* turn = bpf_sk_storage_get(&gt_turns, sock, 0, 0);
  struct calls_state* state = turn ? calls_of(task) : 0;
  if (!state) return 0;
  state->record.head.reply_writes++;
  const __u64 since = turn->since ? take_answered(turn, written_to(sock)) : 0;
  if (since) count_request(state, since);
  return 0;
}

static __always_inline struct turn* turn_of(struct sock* sock) {
  struct turn* turn = bpf_sk_storage_get(&gt_turns, sock, 0, BPF_SK_STORAGE_GET_F_CREATE);
  if (!turn) count_dropped();
  return turn;
}

SEC("tp_btf/tcp_rcv_space_adjust")
int BPF_PROG(gt_tcp_read, struct sock* sock) {
  struct task_struct* task = bpf_get_current_task_btf();
  if (!sock->sk_max_ack_backlog || !is_covered(task->tgid)) return 0;
  const struct tcp_sock* tcp = bpf_skc_to_tcp_sock(sock);
  struct turn* turn = tcp ? turn_of(sock) : 0;
  if (!turn || turn->read == tcp->copied_seq) return 0;
  turn->read = tcp->copied_seq;
  note_read(task, turn, sock, sock);
  return 0;
}

// MPTCP has a path of its own for reads. Every socket's reads pass this hook, so it is attached
// only once a covered process has listened with MPTCP.
SEC("tp_btf/sock_recv_length")
int BPF_PROG(gt_mptcp_read, struct sock* sock, int result, int flags) {
  if (result <= 0 || bpf_skc_to_tcp_sock(sock)) return 0;
  struct task_struct* task = bpf_get_current_task_btf();
  if ((flags & (MSG_PEEK | MSG_ERRQUEUE)) || !is_covered(task->tgid)) return 0;
  const struct sock* tcp = tcp_below(sock);
  struct turn* turn = tcp && was_accepted(tcp) ? turn_of(sock) : 0;
  if (turn) note_read(task, turn, sock, tcp);
  return 0;
}

SEC("tp_btf/sock_send_length")
int BPF_PROG(gt_sock_write, struct sock* sock) {
  return note_write(sock);
}

SEC("fexit/tcp_sendmsg")
int BPF_PROG(gt_tcp_write, struct sock* sock) {
  return note_write(sock);
}

SEC("fexit/tcp_sendpage")
int BPF_PROG(gt_tcp_sendfile, struct sock* sock) {
  return note_write(sock);
}

SEC("tp_btf/inet_sock_set_state")
int BPF_PROG(gt_tcp_close, struct sock* sock, int from, int to) {
  if (!can_reply(from) || can_reply(to)) return 0;
  struct turn* turn = bpf_sk_storage_get(&gt_turns, sock, 0, 0);
  if (!turn || !turn->since) return 0;
  // A client that has left resets the connection within the reply's write, whose hook is to come.
  if (turn->written != written_to(sock)) {
    end_flight(turn, turn->since);
  } else {
    close_turn(turn);
  }
  return 0;
}
