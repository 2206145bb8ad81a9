/* What the counting programs share with the loader, which is bpfpmu's user-space side.
 *
 * A slice is the time that one task runs on one CPU, until a switch or a forced split. A stretch is
 * a run of slices that belong to one row. docs/architecture.md has the whole glossary. */
#pragma once

#include <linux/types.h>

#include "bpf/count/sleep_mark.h"
#include "vmlinux/task_state.h"

#define MAX_KINDS 4
#define MAX_GROUPS 24
#define MAX_COUNTERS 32
#define COMM_SIZE 16

/* A channel is one running sum that each read of the counters adds to. Channel 0 is the time
 * between reads. Each group then has a channel for its running time and one per counter. Last, each
 * rotating counter has a "squares" channel, count * count / running time, for its variance. */
#define CHANNEL_ENABLED 0
#define MAX_CHANNELS (1 + MAX_GROUPS + 2 * MAX_COUNTERS)
#define SQUARES_SHIFT 16 /* fraction bits of a squares channel */

/* A block is an array of the channels of one kind of core. When estimating, the block goes on with
 * a struct unread, then each channel's sum over the measured stretches, then its sum of squares. */
struct unread {
    __u64 slices, ns; /* that no read of their own covered; the loader works out an entry's */
    __u64 borrowed;   /* earlier unread slices whose counts are in this block */
    __u64 measured_slices, measured_ns;
};

#define UNREAD_WORDS 5
_Static_assert(sizeof(struct unread) == UNREAD_WORDS * sizeof(__u64), "whole words");
#define BLOCK_MEASURED(channels) ((channels) + UNREAD_WORDS)
#define BLOCK_SQUARES(channels) (2 * (channels) + UNREAD_WORDS)
#define BLOCK_WORDS(channels) (3 * (channels) + UNREAD_WORDS)

enum group_mode {
    GROUP_PINNED,  /* always counts; a read fails if the group lost its counters */
    GROUP_TIMED,   /* rotates; bpf_perf_event_read_value gives the leader's times */
    GROUP_CLOCKED, /* rotates; a cpu-clock member gives the time, where that helper is refused */
};

struct group_setup {
    __u32 channel; /* holds the group's running time; its counters follow */
    __u32 count;
    __u32 mode;
    __u32 squares; /* a rotating group's first squares channel */
};

struct kind_setup {
    __u32 block; /* this kind's offset in task_entry.blocks, in words */
    __u32 channel_count, group_count;
    __u32 cycles, instructions; /* their channels, or 0 if not counted */
    __u32 cycles_time;          /* the channel with the running time of the cycles */
    struct group_setup groups[MAX_GROUPS];
};

enum target_mode {
    TARGET_VISIBLE, /* every task of the loader's PID namespace */
    TARGET_PROCESSES,
    TARGET_THREADS,
    TARGET_CGROUP,
};

/* A run's settings. They are read-only, so the verifier drops the paths that a run doesn't use. */
struct setup {
    __u64 target_cgroup;
    __u32 target_mode;
    __u32 hierarchy; /* the cgroup hierarchy's id in /proc/PID/cgroup; 0 is v2 */
    __u32 entry_size, block_words, ring_size;
    __u32 event_stride; /* the event of a channel is at cpu * event_stride + channel */
    __u32 kind_count;
    __u32 tid_mask; /* covers every TID that the kernel gives */
    __u8 inherit, nested_namespace, count_idle, count_outside;
    __u8 track_cgroups, has_controller, estimate, has_counters;
    __u8 rows_by_thread, rows_by_process, rows_by_cgroup, rows_by_cpu;
    __u8 rotates, times_sleep;
    __u8 command_lines, padding[3];
    __u16 hide_one_in; /* for tests: so many switches have one that the program ignores */
    struct kind_setup kinds[MAX_KINDS];
};

/* Intervals are numbered from 1. A slice belongs to the interval in which it began, so the loader
 * ends an interval by raising `interval` and then ending the slice in progress on each CPU. */
struct control {
    __u32 interval;
    __u32 moves;                  /* between cgroups; with `interval`, the stamp of notes.h */
    __u32 collected;              /* the last interval that the loader has read */
    __u32 exec_pid;               /* becomes a target when it execs */
    __u32 initial_targets_listed; /* initial_pids is complete */
    __u32 word_size;              /* the kernel's, in bytes */
    __u64 namespace;              /* the loader's struct pid_namespace */
    __u32 namespace_level;
    __u32 controller; /* index of a v1 controller of the hierarchy */
    __u64 clock_ns;   /* the programs' clock when introduce() ran */
    __u32 has_wait_time;
    __u32 waits;               /* raised whenever entry_must_wait() keeps an entry back */
    __u32 table_is_full;       /* an entry couldn't be opened, and none has been deleted since */
    __u32 census_room;         /* how many more entries a census may open */
    __u64 collected_serial[2]; /* the last entry read so far, by the parity of its interval */
    __u64 start_ns;            /* of the first interval, on the programs' clock */
};

struct task_identity {
    __u64 thread_id, process_id;
    __u64 cgroup;
    __u64 started_ns;
    __u32 image;
    __s32 pid, tid, ppid; /* in the loader's namespace; 0 if the task is outside */
    char comm[COMM_SIZE], process_comm[COMM_SIZE];
};

/* A task's time within one turn of a rotating group; see bpf/count/pieces.h. */
struct piece {
    __u32 group_turn, ns;
};

#define PIECE_SQUARE_UNIT 65536 /* square nanoseconds */

/* What the scheduler has counted for a task since it began. Only differences are used, so the
 * narrow fields may wrap. The ticks are in nanoseconds, but grow a tick at a time. */
struct totals {
    __u64 cpu_ns, wait_ns, user_ticks, system_ticks;
    __u32 voluntary_switches, involuntary_switches, migrations, minor_faults, major_faults;
    /* The rest are no totals, but are read with them. */
    __u32 cpu; /* where the task last ran */
    __u32 uid, state;
};

/* How much of an entry's or an account's running the reads that it was charged have covered. */
struct reads {
    __u64 slices, ns;
    __u64 own_pieces, shared_pieces; /* sums of the squared lengths of pieces */
    __s32 free_used;                 /* see bpf/count/estimate.h */
    __u8 were_skipped;               /* it ran out of free reads, so slices may be in the pool */
    __u8 were_pooled;                /* at least a part of a slice is in the pool */
    __u8 were_hidden;                /* at least a part of a slice is doubtful */
    __u8 totals_in_doubt; /* it was opened or cut after a slice that began unseen, not before */
};

enum record_type {
    RECORD_RAN,     /* struct ran_record: look the task up when the interval ends */
    RECORD_ENTRY,   /* struct task_entry, sent whole before it changes or goes */
    RECORD_CGROUP,  /* struct cgroup_record */
    RECORD_COMMAND, /* struct command_record */
    RECORD_MARK,    /* sent by the loader, to learn that all earlier records have arrived */
};

struct ran_record {
    __u32 type, interval;
    __u64 task, serial;
};

/* An entry: what one task did in one interval, under one name. Keyed by task_struct address. */
struct task_entry {
    struct ran_record ran;
    struct task_identity who;
    __u64 ended_ns;
    struct piece piece;
    __u32 place; /* as in struct cpu_state */
    __u8 kind, dead;
    __u8 paused; /* the task runs where it isn't counted */
    __u8 ends_at_exec;
    struct totals start, end;   /* `end` is read when the entry is shipped or collected */
    __u64 cycles, instructions; /* since the entry was opened, for the sampler */
    struct reads reads;
    __u64 blocks[];
};

#define CGROUP_PATH_SIZE 1024
#define CGROUP_NAME_SIZE 256

struct cgroup_record {
    __u32 type;
    __u16 size;
    __u8 whole;      /* the names reach the root */
    __u8 lacks_leaf; /* they start at an ancestor */
    __u64 id;
    char names[CGROUP_PATH_SIZE + CGROUP_NAME_SIZE]; /* leaf first, each ending in NUL */
};

#define COMMAND_LINE_SIZE 4096

/* Sent only as far as `size`, which is 0 if the arguments couldn't be read. */
struct command_record {
    __u32 type, image;
    __u64 process_id;
    __u16 size;
    __u8 is_exit;
    __u8 is_busy; /* a hook that has been preempted is filling in this CPU's record */
    __u32 padding;
    char arguments[COMMAND_LINE_SIZE]; /* each ending in NUL */
};

/* Whose time a slice is. */
enum owner {
    OWNER_TARGET,
    OWNER_IDLE,
    OWNER_OUTSIDE,
    OWNER_STRANGER, /* not counted at all */
};

/* An account sums the reads of one CPU for one owner. What the targets' accounts hold beyond the
 * entries is "unattributed". Two more take the reads that belong to several rows. */
#define ACCOUNT_POOL 3     /* to be shared out by estimate */
#define ACCOUNT_DOUBTFUL 4 /* made across a hidden switch */
#define ACCOUNT_COUNT 5

struct account {
    struct reads reads;
    __u64 block[BLOCK_WORDS(MAX_CHANNELS)];
};

struct owner_time {
    __u64 slices, ns;
};

struct slice {
    __u64 task;
    __u32 switch_count, spare; /* the task's own count, when the slice began */
    __u64 start_clock;         /* by the scheduler's clock */
    __u32 owner, interval;
    /* As of the last change of slice that wasn't quiet. */
    __u64 start_ns, cgroup;
    __u32 has_no_entry, padding;
    struct totals start; /* only of a target that has no entry */
};

/* Totals since the programs were loaded. */
struct cpu_statistics {
    __u64 switches, reads, timed_switches, timed_ns, lost_slices, hidden_switches;
    __u64 blind_spots; /* times that a whole slice may have passed unseen */
    __u64 lost_command_lines;
};

/* What reading a CPU's counters keeps from one read to the next. */
struct counter_state {
    __u64 read_ns;
    __u8 changing_groups; /* set by the loader between two turns */
    __u8 changed_groups;  /* `changing_groups` at the last read */
    __u8 padding[6];
    __u8 failed[MAX_GROUPS]; /* the group's last read failed, so it has no baseline */
    __u64 baseline[MAX_CHANNELS], delta[MAX_CHANNELS], baseline_enabled[MAX_GROUPS];
};

struct cpu_state {
    /* What a quiet switch reads comes first, so as to touch few cache lines. */
    __u8 busy;     /* split_slice(), which can be preempted, is running */
    __u8 measured; /* when estimating, the stretch's enum choice */
    __u8 fast, hides_switches;
    __u32 stamp, skips_left, until_timed;
    __u64 note_key, idle_note, quiet_until;
    __u64 stretch_start_switch, stretch_start_clock;
    struct cpu_statistics statistics;
    struct slice slice;
    struct owner_time times[2][OWNER_STRANGER + 1]; /* by the interval's parity */
    /* Set by the loader. An entry stays in one place, which is 0 for a CPU that isn't watched. */
    __u16 place;
    __u8 kind, spare;
    __u32 max_lag_ns;   /* the longest that the scheduler goes without a tick */
    __u64 clock_offset; /* from the scheduler's clock to ktime */
    __u64 read_switch, pace_start_ns, pace_start_switch, random;
    struct totals totals;      /* of the task at hand; here because the stack is small */
    struct totals unlisted[2]; /* what targets did while they had no entry; by parity */
    __u64 serial;
    __u64 switches_missed;  /* the kernel's count of the CPU's switches, less the programs' */
    __u64 left_asleep_into; /* the last interval that began without a flush of this CPU */
    __u32 group_turn;       /* the loader's number for the turn, unique across CPUs */
    __u32 births, deaths; /* of targets forked during the run; by CPU, as some JITs lack atomics */
    __u32 padding;
    struct piece pieces[OWNER_STRANGER + 1];
    struct counter_state counters;
    __u64 rest_of_line[4];
    struct account accounts[2][ACCOUNT_COUNT]
        __attribute__((aligned(64))); /* by the interval's parity */
};

#define MAX_ENTRY_SIZE                                                                   \
    (sizeof(struct task_entry) + MAX_KINDS * BLOCK_WORDS(MAX_CHANNELS) * sizeof(__u64) + \
     sizeof(struct sleep_sums))

_Static_assert(sizeof(struct task_entry) == 312, "no hidden padding");
_Static_assert(sizeof(struct cpu_state) % 64 == 0, "CPUs share no cache line");
