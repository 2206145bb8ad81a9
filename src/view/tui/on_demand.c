#include "view/tui/on_demand.h"

#include "base/duration.h"
#include "model/profile.h"

/* CPU time that should have given hundreds of samples. */
#define LONGEST_UNSAMPLED_NS (500 * NS_PER_MS)

static void sample_without_branches(struct on_demand *on_demand)
{
    struct source *source = on_demand->source;
    struct sampling_request request = {.stacks = on_demand->has_stacks,
                                       .sleeps = on_demand->has_sleeps,
                                       .sleeps_pid = on_demand->sleeps_pid};

    if (!source->ops->start_sampling(source, &request, &on_demand->sampling))
        on_demand->sampling = (struct failure){0};
}

void on_demand_hold_sampling(struct on_demand *on_demand)
{
    struct source *source = on_demand->source;
    struct sampling_request request = {.branches = true};

    if (on_demand->sampling_holders++ || !source->ops->start_sampling)
        return;
    on_demand->sampling = on_demand->branches = (struct failure){0};
    on_demand->has_stacks = on_demand->has_sleeps = false;
    on_demand->has_had_interval = on_demand->has_had_samples = false;
    on_demand->unsampled_ns = 0;
    if (source->ops->start_sampling(source, &request, &on_demand->branches))
        sample_without_branches(on_demand);
    else
        on_demand->branches = (struct failure){0};
}

static int restart_sampling(struct on_demand *on_demand, struct failure *failure)
{
    struct source *source = on_demand->source;
    struct sampling_request request = {
        .event = on_demand->has_topdown ? SAMPLING_TOPDOWN : NULL,
        .stacks = on_demand->has_stacks,
        .sleeps = on_demand->has_sleeps,
        .sleeps_pid = on_demand->sleeps_pid,
        .branches = !on_demand->has_topdown && !*on_demand->branches.message,
    };
    int error = source->ops->start_sampling(source, &request, failure);

    if (!error)
        on_demand->sampling = (struct failure){0};
    return error;
}

int on_demand_add_stacks(struct on_demand *on_demand, struct failure *failure)
{
    if (on_demand->has_stacks)
        return 0;
    on_demand->has_stacks = true;
    int error = restart_sampling(on_demand, failure);

    on_demand->has_stacks = !error;
    if (error)
        restart_sampling(on_demand, &on_demand->sampling);
    return error;
}

int on_demand_add_sleeps(struct on_demand *on_demand, int pid, struct failure *failure)
{
    struct on_demand before = *on_demand;

    if (on_demand->has_sleeps && (!on_demand->sleeps_pid || on_demand->sleeps_pid == pid))
        return 0;
    on_demand->has_stacks = on_demand->has_sleeps = true;
    on_demand->sleeps_pid = before.has_sleeps ? 0 : pid;
    int error = restart_sampling(on_demand, failure);

    if (error) {
        *on_demand = before;
        restart_sampling(on_demand, &on_demand->sampling);
    }
    return error;
}

void on_demand_borrow_counters(struct on_demand *on_demand)
{
    if (!on_demand->borrowers++ && on_demand->source->ops->lend_counters)
        on_demand->source->ops->lend_counters(on_demand->source, true);
}

void on_demand_return_counters(struct on_demand *on_demand)
{
    if (!--on_demand->borrowers && on_demand->source->ops->lend_counters)
        on_demand->source->ops->lend_counters(on_demand->source, false);
}

static void stop_sampling(struct on_demand *on_demand)
{
    on_demand->source->ops->stop_sampling(on_demand->source);
    if (on_demand->has_topdown)
        on_demand_return_counters(on_demand);
    on_demand->has_topdown = false;
}

int on_demand_toggle_topdown(struct on_demand *on_demand, struct failure *failure)
{
    int error = 0;

    if (!on_demand->has_topdown) {
        on_demand_borrow_counters(on_demand);
        on_demand->has_topdown = true;
        if (!(error = restart_sampling(on_demand, failure)))
            return 0;
    }
    stop_sampling(on_demand);
    restart_sampling(on_demand, &on_demand->sampling);
    return error;
}

void on_demand_review(struct on_demand *on_demand, const struct snapshot *snapshot)
{
    if (!on_demand->sampling_holders || *on_demand->branches.message || on_demand->has_topdown ||
        !snapshot->profile)
        return;
    on_demand->has_had_samples |= snapshot->profile->samples.count > 0;
    /* The first interval began before the sampling did. */
    on_demand->unsampled_ns += on_demand->has_had_interval ? snapshot->total->usage.cpu_ns : 0;
    on_demand->has_had_interval = true;
    if (on_demand->has_had_samples || on_demand->unsampled_ns < LONGEST_UNSAMPLED_NS)
        return;
    failure_format(&on_demand->branches, false, "this PMU gave no samples with branch records");
    on_demand->source->ops->stop_sampling(on_demand->source);
    sample_without_branches(on_demand);
}

void on_demand_release_sampling(struct on_demand *on_demand)
{
    if (!--on_demand->sampling_holders && on_demand->source->ops->stop_sampling)
        stop_sampling(on_demand);
}

void on_demand_hold_neighbours(struct on_demand *on_demand, int pid)
{
    struct source *source = on_demand->source;

    if (!on_demand->neighbours_holders++ && source->ops->start_neighbours &&
        !source->ops->start_neighbours(source, pid, &on_demand->neighbours))
        on_demand->neighbours = (struct failure){0};
}

void on_demand_release_neighbours(struct on_demand *on_demand)
{
    struct source *source = on_demand->source;

    if (!--on_demand->neighbours_holders && source->ops->stop_neighbours &&
        !*on_demand->neighbours.message)
        source->ops->stop_neighbours(source);
}
