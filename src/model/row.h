/* What one thread, or a sum of threads, did. Only raw values, so that rows add up. */
#pragma once

#include <stdint.h>

#include "base/histogram.h"
#include "model/identity.h"
#include "model/layout.h"

enum row_type {
    ROW_TASK,
    ROW_OTHER,
    ROW_UNATTRIBUTED,
    ROW_OUTSIDE,
    ROW_IDLE,
    ROW_TOTAL, /* tasks + other + unattributed, less the counts around hidden switches */
};

/* The keys of --by. */
enum row_key {
    KEY_THREAD = 1 << 0,
    KEY_PROCESS = 1 << 1,
    KEY_COMM = 1 << 2,
    KEY_POOL = 1 << 3,
    KEY_CGROUP = 1 << 4,
    KEY_CONTAINER = 1 << 5,
    KEY_CPU = 1 << 6,
    KEY_USER = 1 << 7,
};

/* Under any of these, a row has a PID. */
#define KEYS_OF_ONE_PROCESS (KEY_THREAD | KEY_PROCESS | KEY_POOL)

/* A source sets the first two. The metrics derive the rest from the readings. */
enum row_flag {
    FLAG_ESTIMATED = 1 << 0,
    FLAG_PARTIAL = 1 << 1,
    FLAG_SCALED = 1 << 2,
    FLAG_IMPLAUSIBLE = 1 << 3,
    FLAG_INVALID = 1 << 4,
};

/* A number with either flag says nothing about the program. */
#define FLAGS_UNTRUSTED (FLAG_IMPLAUSIBLE | FLAG_INVALID)

/* What is counted without a PMU. Every member is a uint64_t that adds up, and has a column in
 * metric/metric.c. JSON gives the members in this order. */
struct usage {
    uint64_t cpu_ns, wait_ns;
    uint64_t user_ns, system_ns; /* cpu_ns, split as the scheduler's ticks fell */
    uint64_t switches;           /* voluntary and involuntary */
    uint64_t involuntary_switches, migrations;
    uint64_t faults; /* minor and major */
    uint64_t major_faults;
    uint64_t sleep_ns, blocked_ns; /* with --off-cpu */
    /* The rest is of a region. Only the calls that ended have added to its figures. */
    uint64_t calls, unfinished_calls, wall_ns;
    uint64_t probe_ns; /* what has been taken off cpu_ns and wall_ns for the probes */
};

/* One counter on one kind of core. enabled_ns is 0 if the row didn't run there. */
struct reading {
    uint64_t count, enabled_ns, running_ns;
    double variance; /* of an estimated count; outputs give two standard deviations */
    double squares;  /* if the counter rotates: count * count / running_ns of each read, summed */
};

/* A piece is the time that something ran within one turn of the rotating groups. These are sums of
 * the squares of pieces, in square nanoseconds, and 0 where nothing rotates. */
struct pieces {
    double own;    /* of each thread's own pieces */
    double shared; /* the row's share of the pieces of all tasks counted together */
};

struct row {
    enum row_type type;
    unsigned flags;
    uint32_t tasks; /* distinct threads; 0 where they aren't told apart */
    struct identity who;
    struct usage usage;
    struct pieces pieces;
    struct reading readings[]; /* layout->reading_count of them */
};

/* The probes' cost is measured on an empty function, and taken off a region's figures. */
#define ROW_PROBE_COST_ERROR                                             \
    0.5 /* of that cost, as another first instruction costs more or less \
         */
#define ROW_SLIGHT_PROBE_COST 0.01 /* of a figure, which then gets no mark */

/* How long a region's calls took. These follow the readings of its rows. */
struct call_lengths {
    struct histogram ns, cycles;
};

struct call_lengths *row_call_lengths(const struct row *row, const struct layout *layout);
/* Whether its calls are so short that the doubt about the probes' cost swamps them. */
bool row_calls_are_too_short(const struct row *row);

/* The member at `offset`. */
uint64_t usage_get(const struct usage *usage, size_t offset);

struct row *row_new(const struct layout *layout, enum row_type type);
/* Adds usage, pieces, readings and flags; not `tasks` or the identity. */
void row_add(struct row *sum, const struct row *row, const struct layout *layout);
/* The length of a thread's name without its trailing digits. */
size_t row_pool_length(const char *comm);

/* The "name" column: what people call a row that was summed by `keys`, such as "nginx",
 * "worker-*" or "[idle]". Raw, untrusted bytes for the caller to free; never NULL. */
char *row_name(const struct row *row, unsigned keys);
/* A container's ID as people see it, for the caller to free: a hash is cut, as runtimes do. */
char *row_short_id(const char *id);
/* The "type" in JSON: "row", "idle", "total". */
const char *row_type_name(enum row_type type);
/* The same, but "region", "region_other" and "region_total" in a region's layout. */
const char *row_line_type(const struct row *row, const struct layout *layout);
/* The "comm": the thread's name where the keys tell thread names apart, and otherwise the
 * process's. */
const char *row_comm(const struct row *row, unsigned keys);
