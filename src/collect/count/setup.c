#include "collect/count/setup.h"

#include <stdlib.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"

#define INITIAL_PID_NAMESPACE 0xEFFFFFFC /* its inode number is fixed */
#define PID_MAX_LIMIT (4 * 1024 * 1024)
#define RING_BYTES_PER_TASK 64 /* so that half of the ring holds a ran_record of every task */
#define MIN_RING_SIZE 65536    /* the largest page */

_Static_assert(MAX_KINDS == LAYOUT_MAX_KINDS && MAX_COUNTERS == LAYOUT_MAX_COUNTERS &&
                   MAX_GROUPS == PLAN_MAX_GROUPS,
               "the programs can take any plan");

bool setup_needs_cgroups(const struct live_options *options)
{
    return options->target.cgroup || options->target.container ||
           options->keys & (KEY_CGROUP | KEY_CONTAINER);
}

bool setup_in_nested_namespace(void)
{
    struct stat namespace;

    return !stat("/proc/self/ns/pid", &namespace) && namespace.st_ino != INITIAL_PID_NAMESPACE;
}

/* A nested namespace may have a pid_max of its own, which says nothing of the kernel's TIDs. */
static uint32_t tid_mask(bool nested_namespace)
{
    char *text = nested_namespace ? NULL : file_read("/proc/sys/kernel/pid_max");
    uint64_t pid_max;
    uint32_t mask = PID_MAX_LIMIT - 1;

    if (text && text_to_number(text, PID_MAX_LIMIT, &pid_max))
        while (mask / 2 >= pid_max)
            mask /= 2;
    free(text);
    return mask;
}

static void fill_target(struct setup *setup, const struct target *target,
                        const struct hierarchy *hierarchy)
{
    if (target->pid_count || target->command_pid)
        setup->target_mode = TARGET_PROCESSES;
    else if (target->tid_count)
        setup->target_mode = TARGET_THREADS;
    else
        setup->target_mode = hierarchy->target ? TARGET_CGROUP : TARGET_VISIBLE;
    setup->target_cgroup = hierarchy->target;
    setup->hierarchy = hierarchy->id;
    setup->has_controller = hierarchy->has_controller;
    setup->inherit = !target->no_inherit;
    setup->nested_namespace = setup_in_nested_namespace();
    if (setup->target_mode == TARGET_PROCESSES || setup->target_mode == TARGET_THREADS)
        setup->tid_mask = tid_mask(setup->nested_namespace);
    if (setup->target_mode != TARGET_VISIBLE)
        return;
    setup->count_outside = setup->nested_namespace && target->show_outside;
    setup->count_idle = !setup->nested_namespace || target->show_outside || target->some_cpus;
}

static void fill_kind(struct kind_setup *setup, const struct plan_kind *plan,
                      const struct core_kind *kind)
{
    unsigned channel = CHANNEL_ENABLED + 1;

    setup->group_count = plan->group_count;
    for (size_t g = 0; g < plan->group_count; g++) {
        const struct plan_group *group = &plan->groups[g];

        setup->groups[g] =
            (struct group_setup){.channel = channel++,
                                 .count = group->count,
                                 .mode = group->rotates ? GROUP_TIMED : GROUP_PINNED};
        for (size_t counter = group->first; counter < group->first + group->count;
             counter++, channel++) {
            if ((int)counter == kind->cycles) {
                setup->cycles = channel;
                setup->cycles_time = setup->groups[g].channel;
            }
            if ((int)counter == kind->instructions)
                setup->instructions = channel;
        }
    }
    setup->channel_count = channel;
}

/* Returns whether any group rotates. */
static bool add_square_channels(struct kind_setup *kind)
{
    unsigned before = kind->channel_count;

    for (struct group_setup *group = kind->groups; group < kind->groups + kind->group_count;
         group++) {
        if (group->mode == GROUP_PINNED)
            continue;
        group->squares = kind->channel_count;
        kind->channel_count += group->count;
    }
    return kind->channel_count > before;
}

/* Lets tests see what a kernel that hides switches does, on one that doesn't. */
static uint16_t hide_one_in(void)
{
    const char *text = getenv("BPFPMU_HIDE_SWITCHES");
    uint64_t one_in;

    return text && text_to_number(text, UINT16_MAX, &one_in) ? one_in : 0;
}

void setup_fill(struct setup *setup, const struct live_options *options, const struct plan *plan,
                const struct layout *layout, const struct hierarchy *hierarchy)
{
    *setup = (struct setup){
        .kind_count = plan->kind_count,
        .has_counters = layout->reading_count > 0,
        /* Estimates are shared out over all CPUs together, which would blur a CPU's own row. */
        .estimate = options->estimate && layout->reading_count && !(options->keys & KEY_CPU),
        .track_cgroups = setup_needs_cgroups(options),
        /* A file server's threads each act as another user. */
        .rows_by_thread = !!(options->keys & (KEY_THREAD | KEY_COMM | KEY_POOL | KEY_USER)),
        .rows_by_process = !!(options->keys & KEY_PROCESS),
        .rows_by_cgroup = !!(options->keys & (KEY_CGROUP | KEY_CONTAINER)),
        .rows_by_cpu = !!(options->keys & KEY_CPU),
        .ring_size = MIN_RING_SIZE,
        .hide_one_in = hide_one_in(),
        .times_sleep = options->off_cpu,
        .command_lines = !!(options->extras & EXTRA_COMMAND_LINE),
    };
    fill_target(setup, &options->target, hierarchy);
    for (size_t k = 0; k < plan->kind_count; k++) {
        struct kind_setup *kind = &setup->kinds[k];

        fill_kind(kind, &plan->kinds[k], &layout->kinds[k]);
        if (setup->event_stride < kind->channel_count)
            setup->event_stride = kind->channel_count;
        setup->rotates |= add_square_channels(kind);
        kind->block = setup->block_words;
        setup->block_words +=
            setup->estimate ? BLOCK_WORDS(kind->channel_count) : kind->channel_count;
    }
    setup->entry_size = sizeof(struct task_entry) + setup->block_words * sizeof(__u64) +
                        (setup->times_sleep ? sizeof(struct sleep_sums) : 0);
    while (setup->ring_size < (uint64_t)options->max_tasks * RING_BYTES_PER_TASK)
        setup->ring_size *= 2;
}

bool setup_avoid_read_value(struct setup *setup)
{
    bool changed = false;

    for (size_t k = 0; k < setup->kind_count; k++) {
        for (size_t g = 0; g < setup->kinds[k].group_count; g++) {
            struct group_setup *group = &setup->kinds[k].groups[g];

            if (group->mode == GROUP_TIMED) {
                group->mode = GROUP_CLOCKED;
                changed = true;
            }
        }
    }
    return changed;
}
