// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Follows TCP sockets' changes of state: when a covered process begins to listen, and which
// connections an owner has made to itself. A server in two hops counts only at its front door.
#pragma once

#include "cgroups.h"
#include "files.h"
#include "records.h"

#define LOOPBACK_NETWORK 127
// What an IPv6 socket has in place of an IPv4 address.
#define LOOPBACK4_IPV6 0x7F000006
#define MOST_GENERATIONS 8

// A connection within one network namespace. While it is being made it has no port yet, so it goes
// by the address of its socket.
struct connection {
  __u64 place;
  __u32 client_port;
  __u32 server_port;
};

// The owner of the client of each local connection that a covered process has made.
struct {
  __uint(type, BPF_MAP_TYPE_LRU_HASH);
  __uint(max_entries, 4096);
  __type(key, struct connection);
  __type(value, __u64);
} gt_clients SEC(".maps");

static __always_inline bool is_local(const struct sock* sock) {
  const __u32 peer = bpf_ntohl(BPF_CORE_READ(sock, __sk_common.skc_daddr));
  if (peer == LOOPBACK4_IPV6 && bpf_core_field_exists(sock->__sk_common.skc_v6_daddr)) {
    __u64 theirs[2] = {};
    __u64 ours[2] = {};
    bpf_core_read(theirs, sizeof theirs, &sock->__sk_common.skc_v6_daddr);
    bpf_core_read(ours, sizeof ours, &sock->__sk_common.skc_v6_rcv_saddr);
    return theirs[0] == ours[0] && theirs[1] == ours[1];
  }
  return peer >> 24 == LOOPBACK_NETWORK ||
         peer == bpf_ntohl(BPF_CORE_READ(sock, __sk_common.skc_rcv_saddr));
}

static __always_inline struct connection connection_of(const struct sock* sock, bool is_client) {
  const __u32 own = BPF_CORE_READ(sock, __sk_common.skc_num);
  const __u32 peer = bpf_ntohs(BPF_CORE_READ(sock, __sk_common.skc_dport));
  return (struct connection){.place = (__u64)BPF_CORE_READ(sock, __sk_common.skc_net.net),
                             .client_port = is_client ? own : peer,
                             .server_port = is_client ? peer : own};
}

// A number for the task's owner: its container, job or service, or else its user and program. A
// holder's descendants go by the holder's name.
static __noinline __u64 owner_of(struct task_struct* task) {
  const __u64 cgroups = cgroups_key(task);
  const struct gt_cgroups* known = bpf_map_lookup_elem(&gt_cgroups, &cgroups);
  if (known && known->owner) return known->owner;
  for (int generation = 0; generation < MOST_GENERATIONS; generation++) {
    if ((marks_of(task->tgid) & (GT_HOLDER | GT_KIN)) != GT_KIN) break;
    task = task->real_parent;
  }
  __u64 name[2] = {};
  bpf_core_read_str(name, sizeof name, &task->group_leader->comm);
  return scramble(scramble(cgroups ^ name[0]) ^ name[1]) ^ task->real_cred->uid.val;
}

// Whether the client of an accepted connection belongs to the same owner as `server`.
static __noinline bool is_own_client(struct task_struct* server, const struct sock* tcp) {
  if (!is_local(tcp)) return false;
  const struct connection key = connection_of(tcp, false);
  const __u64* client = bpf_map_lookup_elem(&gt_clients, &key);
  return client && *client == owner_of(server);
}

// For a connection that may be older than its process's coverage.
static __noinline void note_open_connection(struct task_struct* task, const struct sock* tcp) {
  if (!tcp || was_accepted(tcp) || !is_local(tcp)) return;
  const struct connection key = connection_of(tcp, true);
  const __u64 owner = owner_of(task);
  bpf_map_update_elem(&gt_clients, &key, &owner, BPF_ANY);
}

// The hooks on reads and writes are not attached until somebody listens, so user space is woken.
static __always_inline void note_listen(struct task_struct* task, const struct sock* sock) {
  const bool is_multipath = protocol_of(sock) == IPPROTO_MPTCP;
  if (is_multipath) control.has_multipath = 1;
  note_file_event(task);
  __sync_fetch_and_add(&control.listens, 1);
  struct gt_header record = {.type = GT_LISTENED, .size = sizeof record};
  if (!control.counts_requests || is_multipath) {
    bpf_ringbuf_output(&gt_ring, &record, sizeof record, BPF_RB_FORCE_WAKEUP);
  }
}

SEC("tp_btf/inet_sock_set_state")
int BPF_PROG(gt_tcp_state, const struct sock* sock, int from, int to) {
  const struct connection unmade = {.place = (__u64)sock};
  if (to == TCP_LISTEN || to == TCP_SYN_SENT) {
    // Only these two changes are sure to be made by the socket's own process.
    struct task_struct* task = bpf_get_current_task_btf();
    if (!is_covered(task->tgid)) return 0;
    if (to == TCP_LISTEN) {
      note_listen(task, sock);
    } else if (is_local(sock)) {
      const __u64 owner = owner_of(task);
      bpf_map_update_elem(&gt_clients, &unmade, &owner, BPF_ANY);
    }
  } else if (from == TCP_SYN_SENT && is_local(sock)) {
    const struct connection key = connection_of(sock, true);
    const __u64* found = bpf_map_lookup_elem(&gt_clients, &unmade);
    if (!found) {
      bpf_map_delete_elem(&gt_clients, &key);  // A covered process may have had these ports before.
      return 0;
    }
    const __u64 owner = *found;
    bpf_map_delete_elem(&gt_clients, &unmade);
    if (to == TCP_ESTABLISHED) bpf_map_update_elem(&gt_clients, &key, &owner, BPF_ANY);
  }
  return 0;
}
