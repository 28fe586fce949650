// SPDX-License-Identifier: MIT OR GPL-2.0-only
// The kernel's types, with only the fields that are read. libbpf finds their real places at load
// time. A name with ___ is one form of a type that differs between kernels or architectures.
#pragma once

#include <linux/bpf.h>
#include <linux/types.h>
#include <stdbool.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_endian.h>
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_tracing.h>

#define PF_EXITING 0x00000004
#define PF_KTHREAD 0x00200000
#define S_IFMT 0170000
#define S_IFCHR 0020000
#define S_IFSOCK 0140000
#define AF_INET 2
#define AF_INET6 10
#define SOCK_STREAM 1
#define IPPROTO_TCP 6
#define IPPROTO_MPTCP 262
#define TCP_ESTABLISHED 1
#define TCP_SYN_SENT 2
#define TCP_SYN_RECV 3
#define TCP_CLOSE_WAIT 8
#define TCP_LISTEN 10
#define MSG_PEEK 0x2
#define MSG_ERRQUEUE 0x2000
#define X86_TS_COMPAT 0x2
#define ARM64_TIF_32BIT (1UL << 22)

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

typedef struct {
  int counter;
} atomic_t;
typedef struct {
  __s64 counter;
} atomic64_t;
typedef struct {
  __u32 val;
} kuid_t;

struct list_head {
  struct list_head* next;
  struct list_head* prev;
};
struct ns_common {
  unsigned int inum;
};
struct pid_namespace {
  struct ns_common ns;
};
struct upid {
  int nr;
  struct pid_namespace* ns;
};
struct hlist_head {
  struct hlist_node* first;
};
struct pid {
  unsigned int level;
  struct hlist_head tasks[1];
  struct upid numbers[1];
};
struct net {
  struct ns_common ns;
};
struct nsproxy {
  struct net* net_ns;
};
struct cred {
  kuid_t uid;
};

struct kernfs_node {
  const char* name;
  __u64 id;
};
struct cgroup_root {
  int hierarchy_id;
};
struct cgroup_subsys_state {
  struct cgroup* cgroup;
  struct cgroup_subsys_state* parent;
  __u64 serial_nr;
};
struct cgroup {
  struct cgroup_subsys_state self;
  int level;
  struct kernfs_node* kn;
  struct cgroup_root* root;
};
struct css_set {
  struct cgroup_subsys_state* subsys[16];
  struct cgroup* dfl_cgrp;
  struct list_head cgrp_links;
};
struct cgrp_cset_link {
  struct cgroup* cgrp;
  struct list_head cgrp_link;
};

struct inode {
  unsigned short i_mode;
  unsigned long i_ino;
  __u32 i_rdev;
};
struct file {
  struct inode* f_inode;
  void* private_data;
};
struct fdtable {
  unsigned int max_fds;
  struct file** fd;
};
struct files_struct {
  atomic_t count;
  struct fdtable* fdt;
  unsigned int next_fd;
};

struct in6_addr {
  union {
    __u32 u6_addr32[4];
  } in6_u;
};
typedef struct {
  struct net* net;
} possible_net_t;
struct sock_common {
  __u32 skc_daddr;
  __u32 skc_rcv_saddr;
  __u16 skc_dport;
  __u16 skc_num;
  possible_net_t skc_net;
  struct in6_addr skc_v6_daddr;
  struct in6_addr skc_v6_rcv_saddr;
  unsigned short skc_family;
  unsigned char skc_state;
};
struct sock {
  struct sock_common __sk_common;
  __u16 sk_type;
  __u16 sk_protocol;
  __u32 sk_ack_backlog;
  __u32 sk_max_ack_backlog;
};
struct tcp_sock {
  __u32 copied_seq;
  __u32 write_seq;
};
struct mptcp_sock {
  __u64 write_seq;
  struct sock* first;
};
struct socket {
  struct file* file;
  struct sock* sk;
};

struct percpu_counter {
  __s64 count;
};
struct mm_struct {
  unsigned long exec_vm;
  unsigned long start_stack;
  struct percpu_counter rss_stat[4];
};
struct mm_rss_stat {
  atomic64_t count[4];
};
struct mm_struct___before_6_2 {
  struct mm_rss_stat rss_stat;
};

struct signal_struct {
  atomic_t live;
  int nr_threads;
  unsigned long nvcsw;
  unsigned long nivcsw;
  unsigned long long sum_sched_runtime;
};
struct sched_entity {
  __u64 sum_exec_runtime;
};
struct sched_info {
  unsigned long pcount;
  unsigned long long run_delay;
};
struct task_io_accounting {
  __u64 read_bytes;
  __u64 write_bytes;
};
struct thread_info {
  unsigned long flags;
  __u32 status;
};
struct task_struct {
  struct thread_info thread_info;
  unsigned int __state;
  unsigned int flags;
  int on_cpu;
  int pid;
  int tgid;
  struct sched_entity se;
  struct sched_info sched_info;
  struct mm_struct* mm;
  unsigned int personality;
  struct task_struct* real_parent;
  struct task_struct* group_leader;
  struct pid* thread_pid;
  struct list_head thread_node;
  unsigned long nvcsw;
  unsigned long nivcsw;
  unsigned long maj_flt;
  __u64 start_boottime;
  const struct cred* real_cred;
  char comm[16];
  struct files_struct* files;
  struct nsproxy* nsproxy;
  struct signal_struct* signal;
  __u64 self_exec_id;
  struct task_io_accounting ioac;
  struct css_set* cgroups;
  struct bpf_local_storage* bpf_storage;
};
struct task_struct___before_5_5 {
  __u64 real_start_time;
};
struct task_struct___before_5_14 {
  long state;
};

struct pt_regs {
  unsigned long di, si, dx, r10, bx, orig_ax;
};
struct pt_regs___arm64 {
  __u64 regs[31];
  __u64 orig_x0;
  __s32 syscallno;
};

struct bpf_iter_meta {
  struct seq_file* seq;
  __u64 seq_num;
};
struct bpf_iter__task {
  struct bpf_iter_meta* meta;
  struct task_struct* task;
};
struct bpf_iter__task_file {
  struct bpf_iter_meta* meta;
  struct task_struct* task;
  __u32 fd;
  struct file* file;
};

#pragma clang attribute pop

static __always_inline bool is_x86(struct pt_regs* regs) {
  return bpf_core_field_exists(regs->orig_ax);
}
