/* What a switch needs to know of the incoming task, in one word for each TID, so that most switches
 * look up no hash. A note holds for one stamp and one place. Tasks whose TIDs collide take each
 * other's notes, which only sends their switches down the long path. */
#pragma once

#include "bpf/count/maps.h"

#define NOTE_SLOTS 16384

/* From the lowest bit: the enum owner, NOTE_SPENT, 22 bits of TID, 14 of place and 25 of stamp. */
#define NOTE_OWNER 3
#define NOTE_SPENT 4 /* the task has used up its free reads; see bpf/count/estimate.h */
#define NOTE_FACTS (NOTE_OWNER | NOTE_SPENT)

volatile __u64 task_notes[NOTE_SLOTS] = {};

static __always_inline __u32 note_stamp(struct control *control, __u32 interval)
{
    return interval + *(volatile __u32 *)&control->moves;
}

static __always_inline __u64 note_key(__u64 stamp, __u64 place)
{
    return stamp << 39 | place << 25;
}

/* More than NOTE_FACTS if the task has no note that holds. */
static __always_inline __u64 note_read(struct cpu_state *cpu, __u64 global_tid)
{
    return global_tid ? task_notes[global_tid % NOTE_SLOTS] ^ (cpu->note_key | global_tid << 3)
                      : cpu->idle_note;
}

static __always_inline void note_write(struct cpu_state *cpu, __u64 global_tid, __u64 facts)
{
    __u64 note = cpu->note_key | global_tid << 3 | facts;

    if (!global_tid)
        cpu->idle_note = facts;
    else if (task_notes[global_tid % NOTE_SLOTS] != note)
        task_notes[global_tid % NOTE_SLOTS] = note;
}

static __always_inline void note_forget(__u64 global_tid)
{
    task_notes[global_tid % NOTE_SLOTS] = 0;
}
