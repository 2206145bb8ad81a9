/* What the counting programs and their loader both see. */
#pragma once

#include <linux/types.h>

#define MAX_KINDS 4
#define MAX_GROUPS 24
#define MAX_COUNTERS 32
#define COMM_SIZE 16

/* A channel is something that a read adds to. The first is the time since the last read. Each group
 * follows with the part of that time for which it ran, and then its counters. Last, each rotating
 * counter has one for count * count / running time, which gives the spread of its rate. */
#define CHANNEL_ENABLED 0
#define MAX_CHANNELS (1 + MAX_GROUPS + 2 * MAX_COUNTERS)
#define SQUARES_SHIFT 16 /* bits after the point in those last channels */

/* A block holds one kind of core's channels. When estimating, a struct unread follows them, and
 * then the sums and the sums of squares of the channels over the sampled stretches. A stretch is a
 * run of slices that belong to one row. */
struct unread {
    __u64 stretches, ns; /* that ended without a read of their own */
    __u64 borrowed;      /* others' unread stretches that our reads took in */
    __u64 measured_stretches;
};

#define UNREAD_WORDS 4
_Static_assert(sizeof(struct unread) == UNREAD_WORDS * sizeof(__u64), "whole words");
#define BLOCK_MEASURED(channels) ((channels) + UNREAD_WORDS)
#define BLOCK_SQUARES(channels) (2 * (channels) + UNREAD_WORDS)
#define BLOCK_WORDS(channels) (3 * (channels) + UNREAD_WORDS)

enum group_mode {
    GROUP_PINNED,  /* runs all the time, or its read fails */
    GROUP_TIMED,   /* rotates; bpf_perf_event_read_value gives the leader's times */
    GROUP_CLOCKED, /* rotates; a cpu-clock member gives the time, where that helper is refused */
};

struct group_setup {
    __u32 channel; /* of its running time */
    __u32 count;
    __u32 mode;
    __u32 squares; /* the first of its last channels, if it rotates */
};

struct kind_setup {
    __u32 block; /* in words, from the start of a task's blocks */
    __u32 channel_count, group_count;
    __u32 cycles, instructions; /* channels, or 0 */
    struct group_setup groups[MAX_GROUPS];
};

enum target_mode {
    TARGET_VISIBLE, /* every task of our PID namespace */
    TARGET_PROCESSES,
    TARGET_THREADS,
    TARGET_CGROUP,
};

/* Read-only in the programs, so the verifier drops the paths that a run doesn't use. */
struct setup {
    __u64 target_cgroup;
    __u32 target_mode;
    __u32 hierarchy; /* its id in /proc/PID/cgroup; 0 is v2 */
    __u32 entry_size, block_words, ring_size;
    __u32 event_stride; /* the event of a channel is at cpu * event_stride + channel */
    __u32 kind_count;
    __u32 tid_mask; /* covers every TID that the kernel gives */
    __u8 inherit, nested_namespace, count_idle, count_outside;
    __u8 track_cgroups, has_controller, estimate, has_counters;
    __u8 rows_by_thread, rows_by_process, rows_by_cgroup, rows_by_cpu;
    __u8 rotates, padding[3];
    struct kind_setup kinds[MAX_KINDS];
};

/* Intervals are numbered from 1. A slice belongs to the interval in which it began, so the loader
 * ends an interval by raising `interval` and then ending the slice in progress on each CPU. */
struct control {
    __u32 interval;
    __u32 collected;              /* the last interval that the loader has read */
    __u32 exec_pid;               /* becomes a target when it execs */
    __u32 initial_targets_listed; /* whether `initial` has every task that was there first */
    __u64 namespace;              /* the loader's struct pid_namespace */
    __u32 namespace_level;
    __u32 controller; /* index of a v1 controller of the hierarchy */
    __u64 clock_ns;   /* the programs' clock when the loader introduced itself */
    __u32 has_wait_time;
    __u32 waits; /* changes whenever an entry is left to wait */
    __u32 padding[2];
    __u64 collected_serial; /* of the interval after `collected`, it has read the entries up to this
                             */
    __s64 born;             /* living targets that were forked during the run */
};

struct task_identity {
    __u64 thread_id, process_id;
    __u64 cgroup;
    __u64 started_ns;
    __u32 image;
    __s32 pid, tid, ppid; /* in the loader's namespace; 0 if it can't see the task */
    char comm[COMM_SIZE], process_comm[COMM_SIZE];
};

/* See bpf/count/pieces.h. */
struct piece {
    __u32 group_turn, ns;
};

#define PIECE_SQUARE_UNIT 65536 /* square nanoseconds */

struct usage_counts {
    __u64 cpu_ns, wait_ns, switches, involuntary_switches, migrations, faults, major_faults;
    __u64 own_pieces, shared_pieces; /* sums of squares, as in struct pieces */
    __u32 partial;
    __s32 free_reads_used;
};

enum record_type {
    RECORD_RAN,    /* struct ran_record: look the task up when the interval ends */
    RECORD_ENTRY,  /* struct task_entry: it won't be there to look up */
    RECORD_CGROUP, /* struct cgroup_record */
    RECORD_MARK,   /* the loader's own, to tell when it has had all before it */
};

struct ran_record {
    __u32 type, interval;
    __u64 task, serial;
};

/* What a task has done in one interval under one name. The key is the address of its task_struct.
 */
struct task_entry {
    struct ran_record ran;
    struct task_identity who;
    __u64 ended_ns;
    struct piece piece;
    __u32 last_cpu;
    __u16 dead, missed;
    /* The task's own counters in the kernel, when it last ran. */
    __u64 run_delay;
    __u32 arrivals, migrations;
    __u64 user_ticks, system_ticks, first_user_ticks, first_system_ticks;
    __u64 cycles, instructions; /* since the entry was opened, for the sampler */
    struct usage_counts usage;
    __u64 blocks[];
};

#define CGROUP_PATH_SIZE 1024
#define CGROUP_NAME_SIZE 256

struct cgroup_record {
    __u32 type;
    __u16 size;
    __u16 whole; /* the names reach the root */
    __u64 id;
    char names[CGROUP_PATH_SIZE + CGROUP_NAME_SIZE]; /* leaf first, each ending in NUL */
};

/* Whose time a slice is. */
enum owner {
    OWNER_TARGET,
    OWNER_IDLE,
    OWNER_OUTSIDE,
    OWNER_STRANGER, /* not counted at all */
};

/* A CPU keeps an account for each counted owner, and one for the reads that ended unread stretches.
 * What its targets' account holds beyond their entries is "unattributed". */
#define ACCOUNT_UNREAD 3
#define ACCOUNT_COUNT 4

struct account {
    struct usage_counts usage;
    __u64 block[BLOCK_WORDS(MAX_CHANNELS)];
};

struct slice {
    __u64 task, start_ns, cgroup;
    __u32 owner, interval, tgid, arrivals;
    __u64 run_delay, involuntary_switches, minor_faults, major_faults;
};

/* These only grow. */
struct cpu_statistics {
    __u64 switches, reads, timed_switches, timed_ns, lost_slices, hidden_switches;
};

struct cpu_state {
    __u8 watched, kind;  /* set by the loader */
    __u8 busy;           /* a hook that can be interrupted is at work here */
    __u8 disturbed;      /* and there was a switch meanwhile */
    __u8 fast, measured; /* an enum choice */
    __u8 hides_switches, skip_run;
    __u32 skips_left, until_timed;
    struct slice slice;
    struct cpu_statistics statistics;
    __u64 read_ns, stretch_start_ns, window_start_ns, random;
    __u32 unread_stretches, window_switches;
    __u64 serial;
    __u32 group_turn;     /* set by the loader; no two turns on any CPUs share a number */
    __u8 changing_groups; /* set by the loader between two turns */
    __u8 changed_groups;  /* as that was at the last read */
    __u8 padding[2];
    struct piece pieces[ACCOUNT_COUNT];
    __u8 failed[MAX_GROUPS]; /* the group's last read failed, so it has no baseline */
    __u64 baseline[MAX_CHANNELS], delta[MAX_CHANNELS], baseline_enabled[MAX_GROUPS];
    struct account accounts[2][ACCOUNT_COUNT]
        __attribute__((aligned(64))); /* by the interval's parity */
};

#define MAX_ENTRY_SIZE \
    (sizeof(struct task_entry) + MAX_KINDS * BLOCK_WORDS(MAX_CHANNELS) * sizeof(__u64))

_Static_assert(sizeof(struct task_entry) == 272, "no hidden padding");
_Static_assert(sizeof(struct cpu_state) % 64 == 0, "CPUs share no cache line");
_Static_assert(sizeof(struct control) == 72, "`born` is written often, so it has its own line");
