/* Counts one call, from its start to its end. A call has its own baselines, which are read again
 * whenever its task comes on a CPU, so no value from one CPU is subtracted from another's.
 *
 * A probe's program can be preempted at any point, though not moved to another CPU. */
#pragma once

#include "bpf/count/pieces.h"
#include "bpf/count/sleep.h"
#include "bpf/regions/sums.h"

#define HIT_SLOTS 4096
#define START_ATTEMPTS 3

/* The loader sets the sizes. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(key_size, sizeof(__u64));
    __uint(value_size, sizeof(struct call));
} calls SEC(".maps");

/* How many probes each thread has hit, of all the regions, which share this map. A collision only
 * leaves the cost of some inner probes in a call. */
struct hit_count {
    __u32 tid, hits;
};

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, HIT_SLOTS);
    __type(key, __u32);
    __type(value, struct hit_count);
} hit_counts SEC(".maps");

#define ONCE(field) (*(volatile typeof(field) *)&(field))

/* Counts one more, and returns the thread's number so far. It starts again after a collision. */
static __always_inline __u32 hit_add(void)
{
    __u32 tid = bpf_get_current_pid_tgid(), slot = tid % HIT_SLOTS;
    struct hit_count *count = bpf_map_lookup_elem(&hit_counts, &slot);

    if (!count)
        return 0;
    __u32 hits = count->tid == tid ? count->hits + 1 : 1;

    *count = (struct hit_count){tid, hits};
    return hits;
}

static __always_inline struct call *call_find(struct task_struct *task)
{
    return bpf_map_lookup_elem(&calls, &task);
}

/* Turns what the call holds from nothing into the task's sums, and then into their rise. */
static __always_inline void call_note_sleep(struct call *call, struct task_struct *task)
{
    struct task_entry *entry = TIMES_SLEEP ? entry_find((__u64)task) : NULL;

    call->sleep_ns = entry ? sleep_sums_of(entry)->sleep_ns - call->sleep_ns : 0;
    call->blocked_ns = entry ? sleep_sums_of(entry)->blocked_ns - call->blocked_ns : 0;
}

static __always_inline void call_read(struct counter_state *state, struct cpu_state *cpu)
{
    /* No read comes between two turns of rotating groups, so only perf's times tell their shares.
     */
    state->changing_groups = true;
    counters_read(state, bpf_get_smp_processor_id(), kind_of(cpu), bpf_ktime_get_ns());
}

static __always_inline void call_charge(struct call *call, struct counter_state *state,
                                        struct cpu_state *cpu)
{
    kind_t *kind = kind_of(cpu);
    struct region_cpu *own = setup.rotates ? region_cpu_get() : NULL;

    counters_add(call->blocks + kind->block, state, kind);
    if (!own)
        return;
    call->pieces += piece_grow(&own->piece, cpu->group_turn, state->delta[CHANNEL_ENABLED]);
}

/* Reads the counters last, so that little of the probe is inside the call. */
static __always_inline void call_open(struct call *call, struct task_struct *task,
                                      struct cpu_state *cpu)
{
    call_note_sleep(call, task);
    totals_read(&call->start, task, false);
#pragma nounroll
    for (int attempt = 0; attempt < START_ATTEMPTS; attempt++) {
        ONCE(call->is_open) = false;
        call->switch_count = switch_count(task, false);
        call_read(&call->counters, cpu);
        call->start_ns = call->counters.read_ns;
        barrier();
        ONCE(call->is_open) = true;
        if (switch_count(task, false) == ONCE(call->switch_count) || ONCE(call->switches_seen))
            break;
    }
}

/* Ends the call, sums it and deletes it. `hits` is from hit_add(). */
static __always_inline void call_close(struct call *call, struct task_struct *task,
                                       struct cpu_state *cpu, __u32 hits)
{
    __u32 switches_seen = ONCE(call->switches_seen);

    if (setup.has_counters)
        bpf_probe_read_kernel(&call->last_read, sizeof(call->last_read), &call->counters);
    call->last_read.read_ns = ONCE(call->counters.read_ns);
    bool is_whole = switch_count(task, false) == ONCE(call->switch_count);

    call_read(&call->last_read, cpu);
    barrier();
    ONCE(call->is_open) = false;
    /* A switch in the meantime has charged all of the call already. */
    if (ONCE(call->switches_seen) == switches_seen) {
        if (is_whole)
            call_charge(call, &call->last_read, cpu);
        else
            call->missed = true;
    }
    totals_read(&call->end, task, false);
    call_note_sleep(call, task);
    call->hits = hits > call->hits ? hits - call->hits - 1 : 0;
    call_add_to_sums(call, task, call->last_read.read_ns, cpu->kind);
    bpf_map_delete_elem(&calls, &task);
}

static __always_inline void call_abandon(struct call *call, struct task_struct *task)
{
    call_add_to_sums(call, task, 0, 0);
    bpf_map_delete_elem(&calls, &task);
}

static __always_inline void call_suspend(struct call *call, struct task_struct *task,
                                         struct cpu_state *cpu)
{
    call->switches_seen++;
    if (call->switch_count + 1 != switch_count(task, false)) {
        call->missed = true;
        return;
    }
    call->is_suspended = true;
    call_read(&call->counters, cpu);
    call_charge(call, &call->counters, cpu);
}

static __always_inline void call_resume(struct call *call, struct task_struct *task,
                                        struct cpu_state *cpu)
{
    __u32 count = switch_count(task, false);

    call->missed |= count != call->switch_count + 1 || !call->is_suspended;
    call->is_suspended = false;
    call->switch_count = count;
    call_read(&call->counters, cpu);
}
