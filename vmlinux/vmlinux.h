/* The kernel fields that the counting programs read. libbpf finds each one's real offset at load
 * time, so only names and kinds of type have to match. */
#pragma once

#include <linux/bpf.h>
#include <linux/types.h>
#include <stdbool.h>

#include "vmlinux/task_state.h"

#define PF_EXITING 0x4
#define PF_IO_WORKER 0x10

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct list_head {
    struct list_head *next;
};

struct kernfs_node {
    const char *name;
    __u64 id;
};

struct cgroup_root {
    int hierarchy_id;
};

struct cgroup_subsys_state {
    struct cgroup *cgroup;
    struct cgroup_subsys_state *parent;
};

struct cgroup {
    struct cgroup_subsys_state self;
    int level;
    struct kernfs_node *kn;
    struct cgroup_root *root;
    struct cgroup *ancestors[1];
};

struct cgrp_cset_link {
    struct cgroup *cgrp;
    struct list_head cgrp_link;
};

struct css_set {
    struct cgroup_subsys_state *subsys[1];
    struct cgroup *dfl_cgrp;
    struct list_head cgrp_links;
};

struct upid {
    int nr;
    struct pid_namespace *ns;
};

struct pid {
    unsigned int level;
    struct upid numbers[1];
};

struct rq {
    __u64 nr_switches, clock;
    struct list_head cfs_tasks;
};

struct cfs_rq {
    struct rq *rq;
    int throttle_count;
};

struct sched_entity {
    __u64 exec_start, sum_exec_runtime, nr_migrations;
    struct cfs_rq *cfs_rq;
};

struct sched_info {
    unsigned long long run_delay;
};

struct cred {
    struct {
        __u32 val;
    } euid;
};

struct mm_struct___arguments {
    unsigned long arg_start, arg_end;
};

struct task_struct {
    unsigned int __state, flags;
    int wake_cpu;
    struct sched_entity se;
    struct sched_info sched_info;
    unsigned int in_execve : 1;
    int pid, tgid;
    struct task_struct *real_parent, *group_leader;
    struct pid *thread_pid;
    __u64 utime, stime, start_time;
    unsigned long nvcsw, nivcsw, min_flt, maj_flt;
    char comm[16];
    __u64 self_exec_id;
    struct css_set *cgroups;
    const struct cred *real_cred;
    struct mm_struct *mm;
};

struct bpf_iter_meta {
    struct seq_file *seq;
};

struct bpf_iter__task {
    struct bpf_iter_meta *meta;
    struct task_struct *task;
};

/* Before Linux 6.1. */
struct cgroup___old {
    __u64 ancestor_ids[1];
};

/* Before Linux 5.14. */
struct task_struct___old {
    long state;
};

#pragma clang attribute pop
