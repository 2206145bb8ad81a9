#include "view/tui/bottleneck.h"

#include "analysis/advice.h"

#define LETTERS_THAT_SORT 7 /* of seven bits each, which a double holds exactly */

static struct advice_evidence evidence_of(const struct measures *measures)
{
    return (struct advice_evidence){
        .cpu_ns = measures->row->usage.cpu_ns,
        .coverage = measure_coverage(measures->layout, measures->row),
        .flags = measures->flags,
    };
}

const char *bottleneck_words(const struct measures *measures)
{
    struct advice_evidence evidence = evidence_of(measures);

    return measures->topdown ? advice_bottleneck(&measures->topdown->topdown, &evidence) : NULL;
}

char *bottleneck_advice(const struct measures *measures)
{
    struct advice_evidence evidence = evidence_of(measures);

    return measures->topdown ? advice_line(&measures->topdown->topdown, &evidence) : NULL;
}

static struct value alphabetical_place(const struct metric *metric, const struct measures *measures)
{
    const char *words = bottleneck_words(measures);
    struct value value = {.missing = words ? NULL : "nothing stands out"};

    (void)metric;
    for (int i = 0; words && i < LETTERS_THAT_SORT; i++)
        value.number = value.number * 128 + (*words ? *words++ : 0);
    return value;
}

const struct metric bottleneck_metric = {
    .name = "bottleneck",
    .heading = "BOTTLENECK",
    .help = "what limits it most, once it has run long enough to tell",
    .unit = UNIT_COUNT,
    .group = GROUP_TOPDOWN,
    .ascending = true,
    .kind = ALL_KINDS,
    .value = alphabetical_place,
};
