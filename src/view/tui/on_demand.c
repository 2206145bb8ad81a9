#include "view/tui/on_demand.h"

#include "base/duration.h"
#include "model/profile.h"

/* CPU time that should have given hundreds of samples. */
#define LONGEST_UNSAMPLED_NS (500 * NS_PER_MS)

static void sample_without_branches(struct probes *probes)
{
    struct source *source = probes->source;

    if (!source->ops->start_sampling(source, &(struct sampling_request){0}, &probes->sampling))
        probes->sampling = (struct failure){0};
}

void probes_hold_sampling(struct probes *probes)
{
    struct source *source = probes->source;
    struct sampling_request request = {.branches = true};

    if (probes->sampling_holders++ || !source->ops->start_sampling)
        return;
    probes->sampling = probes->branches = (struct failure){0};
    probes->has_had_interval = probes->has_had_samples = false;
    probes->unsampled_ns = 0;
    if (source->ops->start_sampling(source, &request, &probes->branches))
        sample_without_branches(probes);
    else
        probes->branches = (struct failure){0};
}

void probes_review(struct probes *probes, const struct snapshot *snapshot)
{
    if (!probes->sampling_holders || *probes->branches.message || !snapshot->profile)
        return;
    probes->has_had_samples |= snapshot->profile->samples.count > 0;
    /* The first interval began before the sampling did. */
    probes->unsampled_ns += probes->has_had_interval ? snapshot->total->usage.cpu_ns : 0;
    probes->has_had_interval = true;
    if (probes->has_had_samples || probes->unsampled_ns < LONGEST_UNSAMPLED_NS)
        return;
    failure_format(&probes->branches, false, "this PMU gave no samples with branch records");
    probes->source->ops->stop_sampling(probes->source);
    sample_without_branches(probes);
}

void probes_release_sampling(struct probes *probes)
{
    struct source *source = probes->source;

    if (!--probes->sampling_holders && source->ops->stop_sampling && !*probes->sampling.message)
        source->ops->stop_sampling(source);
}

void probes_hold_neighbours(struct probes *probes, int pid)
{
    struct source *source = probes->source;

    if (!probes->neighbours_holders++ && source->ops->start_neighbours &&
        !source->ops->start_neighbours(source, pid, &probes->neighbours))
        probes->neighbours = (struct failure){0};
}

void probes_release_neighbours(struct probes *probes)
{
    struct source *source = probes->source;

    if (!--probes->neighbours_holders && source->ops->stop_neighbours &&
        !*probes->neighbours.message)
        source->ops->stop_neighbours(source);
}
