#include "cmd/run/scout.h"

#include <stdlib.h>
#include <unistd.h>

#include "analysis/drill_down.h"
#include "base/memory.h"

#define LOOK_US 300000

/* The largest part that is below `*level` and can be split, for the caller to free, and its level.
 * A failure comes again in the run itself. */
static char *look(const struct live_options *options, unsigned *level)
{
    struct failure ignored;
    struct source *source;
    struct snapshot *snapshot;
    struct measures measures;
    char *part = NULL;

    if (live_open(&source, options, &ignored))
        return NULL;
    usleep(LOOK_US);
    if (source->ops->next(source, &snapshot, &ignored) > 0) {
        measure_row(&measures, source->layout, snapshot->total, snapshot->interval_ns);
        struct drill_step step = drill_down(&measures);

        if (step.level > *level && (!step.deep || step.deep->has_children))
            part = memory_strdup(step.part);
        *level = step.level;
        snapshot_free(snapshot);
    }
    source->ops->close(source);
    return part;
}

char *scout_largest_part(const struct live_options *options)
{
    struct live_options brief = *options;
    char *part = NULL;

    brief.events = NULL;
    brief.metrics = NULL;
    brief.sampling = NULL;
    brief.region_count = 0;
    brief.topdown_level = BUILT_IN_LEVELS;
    for (unsigned level = 0; (int)level + 1 < options->topdown_level;) {
        brief.topdown_part = part;
        char *deeper = look(&brief, &level);

        if (!deeper)
            break;
        free(part);
        part = deeper;
    }
    return part;
}
