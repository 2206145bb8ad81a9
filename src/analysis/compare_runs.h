/* Two commands, run in pairs: how each metric changed, and whether that is clear yet.
 *
 * A change is a fraction of the old value, but that of a share is the difference of the two shares.
 * The confidence holds for all the metrics together. */
#pragma once

#include "analysis/runs.h"
#include "base/confidence.h"
#include "base/failure.h"

enum side {
    OLD,
    NEW,
    SIDES,
};

extern const char *const side_names[SIDES];

enum verdict {
    VERDICT_NOT_MEASURED,
    VERDICT_TOO_FEW_RUNS,
    VERDICT_NO_DIFFERENCE,
    VERDICT_HIGHER,
    VERDICT_LOWER,
};

struct change {
    size_t series; /* in the runs of either side */
    const char *missing;
    enum verdict verdict;
    struct confidence_interval estimate;
    struct confidence_sequence differences;
};

enum gate_state {
    GATE_UNDECIDED, /* the interval has the limit inside it */
    GATE_PASSED,
    GATE_TRIPPED,
};

struct gate {
    char *metric;  /* as typed */
    int direction; /* 1 guards against a rise, and -1 against a fall */
    double limit;  /* how far it may go in that direction */
    const struct change *change;
    enum gate_state state;
};

struct compare_runs_goal {
    double confidence;
    double precision; /* an interval that reaches no further from its centre is narrow enough */
    struct gate *gates;
    size_t gate_count;
};

struct run_comparison {
    struct compare_runs_goal *goal;
    struct runs *runs[SIDES];
    enum side *first; /* of each pair */
    size_t pairs;
    struct change *changes;
    size_t change_count;
    double risk;      /* each metric's part of what the confidence leaves */
    int instructions; /* its series, or -1 */
};

/* "0.5" or "0.5%", and not below zero. */
bool compare_runs_parse_percent(const char *text, double *percent);
/* Adds the gates of "instructions=0.5,time=3%". */
int compare_runs_goal_add_gates(struct compare_runs_goal *goal, const char *list, int direction,
                                struct failure *failure);
void compare_runs_goal_release(struct compare_runs_goal *goal);

/* Fails if a gate's metric can't be measured. The gates of `goal` follow the comparison. */
int compare_runs_new(struct run_comparison **comparison, const struct layout *layout,
                     struct compare_runs_goal *goal, struct failure *failure);
void compare_runs_free(struct run_comparison *comparison);
/* Call once each side's runs have one more. Fails if they lack a gate's metric. */
int compare_runs_add_pair(struct run_comparison *comparison, enum side first,
                          struct failure *failure);
/* Whether every gate is decided or, without gates, time and instructions are known well enough. */
bool compare_runs_is_clear(const struct run_comparison *comparison);
/* Call after the last pair: an undecided gate trips if its metric surely moved, and most likely
 * past the limit. Fails if there were too few runs to say even that. */
int compare_runs_close_gates(struct run_comparison *comparison, struct failure *failure);

enum verdict verdict_of(struct confidence_interval estimate);
/* As in JSON: "no_difference", "higher". */
const char *verdict_name(enum verdict verdict);
