#include "pmu/reserve.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"

/* Here the NMI watchdog is a perf event, and so is each counter that KVM gives to a guest. */
#if defined(__x86_64__) || defined(__aarch64__)
#define KERNEL_TAKES_COUNTERS true
#else
#define KERNEL_TAKES_COUNTERS false
#endif

/* The first cycles and the first instructions may go to fixed counters. */
#define FIXED_POSITIONS 2

static bool hold(struct reserve *reserve, struct trial *trial, const char *name,
                 const struct event_context *context)
{
    /* With no filter, the kernel's own code moves the counter. */
    struct event_context unfiltered = {.machine = context->machine, .core = context->core};
    struct event event;

    if (reserve->count == ARRAY_SIZE(reserve->fds) ||
        !event_resolve_name(&event, name, &unfiltered))
        return false;

    int fd = trial_start(trial, &event.attr);
    reserve->attrs[reserve->count] = event.attr;
    if (fd >= 0)
        reserve->fds[reserve->count++] = fd;
    return fd >= 0;
}

void reserve_release(struct reserve *reserve)
{
    while (reserve->count)
        close(reserve->fds[--reserve->count]);
}

/* KVM offers a guest every counter of the host, even one that the host's watchdog holds. The guest
 * that uses them all sees one stand still. Linux fills general counters from the first, so those
 * behind a frozen one are lost too. */
static void find_frozen(struct trial *trial, const struct event_context *context)
{
    struct reserve all = {0};
    unsigned frozen = 0, frozen_fixed = 0, moving = 0;

    if (hold(&all, trial, "cycles", context))
        while (hold(&all, trial, "instructions", context))
            continue;
    for (size_t i = 0; i < all.count; i++) {
        bool moves = trial_moves(all.fds[i]);

        moving += moves;
        if (i < FIXED_POSITIONS)
            frozen_fixed += !moves;
        else
            frozen += frozen || !moves;
    }
    reserve_release(&all);
    /* A PMU on which nothing moves has another fault, which the rows show. */
    trial->frozen = moving ? frozen + frozen_fixed : 0;
    trial->can_find_filters = moving;
}

/* Whether the general counter that the next event would get is a working one. */
static bool next_counter_moves(struct trial *trial, const struct event_context *context)
{
    struct reserve next = {0};
    bool moves = hold(&next, trial, "branches", context) && trial_moves(next.fds[0]);

    reserve_release(&next);
    return moves;
}

/* The setting is read-only where the kernel has no such watchdog. */
static bool watchdog_may_start(const struct machine *machine)
{
    char *path = memory_printf("%s/sys/kernel/nmi_watchdog", machine->procfs);
    struct stat setting;
    bool can_be_set = !stat(path, &setting) && setting.st_mode & S_IWUSR;

    free(path);
    return KERNEL_TAKES_COUNTERS && can_be_set && !machine_has_nmi_watchdog(machine);
}

void reserve_hold(struct reserve *reserve, struct trial *trial, const struct event_context *context,
                  const struct plan_request *request)
{
    reserve->count = 0;
    if (!context->core->has_pmu)
        return;
    if (KERNEL_TAKES_COUNTERS && machine_hypervisor(context->machine))
        find_frozen(trial, context);
    if (request->leave_watchdog && watchdog_may_start(context->machine))
        trial->left_for_watchdog = hold(reserve, trial, "cycles", context);
    trial->left = request->leave_counters;
    /* No CPU has a fixed counter for branches, but some have no such event. */
    for (unsigned i = 0; i < trial->frozen + trial->left; i++)
        if (!hold(reserve, trial, "branches", context))
            hold(reserve, trial, "instructions", context);
    if (trial->frozen)
        trial->can_find_filters = next_counter_moves(trial, context);
}
