#include "collect/planning.h"

#include <stdlib.h>

#include "base/memory.h"
#include "collect/count/cpu_events.h"
#include "collect/sample/event_trial.h"
#include "metric/formula.h"

struct draft {
    struct plan plan;
    struct layout *layout;
};

static void draft_free(struct draft *draft)
{
    if (draft)
        layout_free(draft->layout);
    free(draft);
}

/* `sampler`, unless NULL, holds its counter meanwhile. The draft is there to free in any case. */
static int draft_make(struct draft **out, struct plan_request request,
                      const struct event_choice *sampler, struct failure *failure)
{
    struct draft *draft = *out = memory_new(1, sizeof(*draft));
    struct event_trial_room room = {0};

    draft->layout = layout_new();
    if (sampler)
        room = event_trial_room_hold(sampler, request.cpus, request.procfs);
    request.beside_sampling = room.count;
    int error = plan_make(&draft->plan, draft->layout, &request, failure);

    event_trial_room_release(&room);
    return error;
}

/* How much it measures at all, by turns or not. IPC counts only where it is exact. */
static unsigned draft_reach(const struct draft *draft)
{
    const struct layout *layout = draft->layout;
    unsigned reach = !layout->topdown_missing.text;

    for (const struct core_kind *kind = layout->kinds; kind < layout->kinds + layout->kind_count;
         kind++) {
        reach += kind->cycles >= 0 && !kind->counters[kind->cycles].rotates;
        reach += kind->topdown.level;
    }
    for (size_t i = 0; i < layout->event_count; i++)
        reach += !layout->events[i].missing.text;
    return reach;
}

static bool draft_is_better(const struct draft *draft, const struct draft *other)
{
    if (draft_reach(draft) != draft_reach(other))
        return draft_reach(draft) > draft_reach(other);
    return draft->plan.concessions < other->plan.concessions;
}

/* Leaves `best` NULL if no candidate runs. Why not comes again when sampling starts. */
static int draft_beside_sampler(struct draft **best, const struct draft *alone,
                                const struct plan_request *request, const struct event_need *need,
                                struct failure *failure)
{
    const char *name;
    int error = 0;

    for (size_t rank = 0; !error && (name = event_choice_candidate(need->request, rank)); rank++) {
        struct event_choice choice;
        struct failure ignored;
        struct draft *draft;

        if (*best && !draft_is_better(alone, *best))
            break;
        if (event_choice_try(&choice, name, need, &ignored))
            continue;
        error = draft_make(&draft, *request, &choice, failure);
        if (!error && (!*best || draft_is_better(draft, *best))) {
            draft_free(*best);
            *best = draft;
        } else {
            draft_free(draft);
        }
    }
    return error;
}

/* The default sampler has cpu-clock to fall back on, so it may make events take turns, but not go
 * uncounted. It finds out by trial, when it starts, which event the plan has left room for. */
static struct draft *settle(struct draft *alone, struct draft *beside,
                            const struct sampling_request *sampling)
{
    if (!beside)
        return alone;
    if (sampling->event || sampling->branches)
        return beside;
    if (draft_reach(beside) < draft_reach(alone))
        return alone;
    if (draft_is_better(alone, beside))
        layout_add_note(beside->layout, "sampling holds a counter that the counted events could "
                                        "use; --sample cpu-clock frees it");
    return beside;
}

static void draft_adopt(struct draft *draft, struct plan *plan, struct layout *layout)
{
    struct layout empty = *layout;

    *plan = draft->plan;
    *layout = *draft->layout;
    *draft->layout = empty;
}

int planning_run(struct plan *plan, struct layout *layout, const struct live_options *options,
                 const struct cpuset *online, struct failure *failure)
{
    struct plan_request request = {
        .sysfs = options->sysfs,
        .procfs = options->procfs,
        .event_lists = options->event_lists,
        .cpus = online,
        .metrics = options->metrics,
        .builtin = formula_builtin,
        .events = options->events,
        .topdown_level = options->topdown_level,
        .topdown_part = options->topdown_part,
        .topdown_method = options->topdown_method,
        .user_only = options->user_only,
        .kernel_only = options->kernel_only,
        .leave_watchdog = options->leave_watchdog,
        .leave_counters = options->leave_counters,
    };
    struct event_need need = {.request = options->sampling, .options = options, .cpus = online};
    struct draft *alone, *beside = NULL;

    if (options->target.some_cpus) {
        cpuset_for_each(cpu, &options->target.cpus)
            if (!cpuset_has(online, cpu))
                return fail(failure, ENODEV, "CPU %d isn't online; 'lscpu' lists those that are",
                            cpu);
    }

    /* Trying groups takes descriptors too, so first raise the limit for a plan of nothing. */
    struct failure too_early;

    cpu_events_reserve(plan, online, &too_early);

    int error = draft_make(&alone, request, NULL, failure);

    if (!error && options->sampling)
        error = draft_beside_sampler(&beside, alone, &request, &need, failure);
    if (!error)
        draft_adopt(settle(alone, beside, options->sampling), plan, layout);
    draft_free(alone);
    draft_free(beside);
    layout->cpu_count = cpuset_count(online);
    return error ? error : cpu_events_reserve(plan, online, failure);
}
