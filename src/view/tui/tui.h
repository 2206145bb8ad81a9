/* The interactive screen of `top`, over the running machine or a recording. */
#pragma once

#include "model/source.h"
#include "view/tui/held_output.h"

struct tui_options {
    uint64_t interval_ns;       /* live; a recording plays at this pace too */
    unsigned keys;              /* enum row_key */
    const char *sort;           /* a column; NULL for CPU time */
    const char *comm;           /* --comm, or NULL */
    size_t limit;               /* rows; 0 for all */
    uint64_t count;             /* intervals to show before returning; 0 for no limit */
    struct held_output *output; /* of the command, or NULL */
    /* Asked a few times a second whether the run is over. May be NULL. */
    bool (*finished)(void *context);
    void *context;
};

/* Takes over the terminal until `q`, SIGINT, SIGTERM, SIGHUP, `count` or `finished`, then restores
 * the terminal and the signal handlers. The screen times the intervals. A live source must keep
 * threads, cgroups and containers apart. The caller closes the source. */
int tui_run(struct source *source, const struct tui_options *options, struct failure *failure);
