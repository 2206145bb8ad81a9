#include "collect/from_kernel.h"

#include <string.h>

struct identity identity_from_kernel(const struct task_identity *task)
{
    struct identity who = {.thread_id = task->thread_id,
                           .process_id = task->process_id,
                           .image = task->image,
                           .pid = task->pid,
                           .tid = task->tid,
                           .ppid = task->ppid};

    memcpy(who.comm, task->comm, strnlen(task->comm, ROW_COMM_SIZE - 1));
    memcpy(who.process_comm, task->process_comm, strnlen(task->process_comm, ROW_COMM_SIZE - 1));
    return who;
}

void usage_add_from_kernel(struct usage *usage, const struct totals *start,
                           const struct totals *end)
{
    uint32_t involuntary = end->involuntary_switches - start->involuntary_switches;
    uint32_t major = end->major_faults - start->major_faults;

    usage->cpu_ns += end->cpu_ns > start->cpu_ns ? end->cpu_ns - start->cpu_ns : 0;
    usage->wait_ns += end->wait_ns - start->wait_ns;
    usage->switches +=
        (uint64_t)involuntary + (end->voluntary_switches - start->voluntary_switches);
    usage->involuntary_switches += involuntary;
    usage->migrations += end->migrations - start->migrations;
    usage->faults += (uint64_t)major + (end->minor_faults - start->minor_faults);
    usage->major_faults += major;
}

struct reading *readings_from_kernel(struct reading *reading, const struct kind_setup *kind,
                                     const __u64 *block, bool estimated)
{
    for (size_t g = 0; g < kind->group_count; g++) {
        const struct group_setup *group = &kind->groups[g];
        uint64_t enabled_ns = block[CHANNEL_ENABLED], running_ns = block[group->channel];

        for (unsigned i = 0; i < group->count; i++) {
            unsigned channel = group->channel + 1 + i;
            double squares = group->mode == GROUP_PINNED ? 0 : block[group->squares + i];
            double deviation = estimated ? block[BLOCK_SQUARES(kind->channel_count) + channel] : 0;

            *reading++ = (struct reading){
                .count = block[channel],
                .enabled_ns = enabled_ns,
                /* A rotating group is timed by another clock, so it can be a little over. */
                .running_ns = running_ns < enabled_ns ? running_ns : enabled_ns,
                .variance = deviation * deviation,
                .squares = squares / (1 << SQUARES_SHIFT),
            };
        }
    }
    return reading;
}

enum stack_ending ending_from_kernel(enum stack_end end)
{
    static const enum stack_ending endings[] = {[STACK_OPEN] = ENDING_UNKNOWN,
                                                [STACK_WHOLE] = ENDING_WHOLE,
                                                [STACK_CUT] = ENDING_CUT,
                                                [STACK_BROKEN] = ENDING_BROKEN};

    return endings[end];
}
