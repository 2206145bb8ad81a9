/* From one kind of core's counts to where its time went. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "arch/part.h"

/* Everything that a recording must keep for the formulas to run again on another machine. */
struct topdown_setup {
    char method[32]; /* names the formulas; empty if there are none */
    unsigned width;  /* slots per cycle, where the formulas need it */
    unsigned level;
};

struct topdown_input {
    const char *name; /* the counter's name in the layout */
    double count;     /* scaled for coverage and by the sysfs scale */
};

struct part_value {
    const struct part *part;
    double value;
};

struct topdown {
    const char *missing; /* static; why there are no parts */
    bool invalid;        /* the counts contradict each other; the parts aren't clamped */
    enum topdown_family family;
    double slots; /* what the TOPDOWN_SLOTS parts are shares of */
    double cycles;
    size_t part_count;
    struct part_value parts[PART_COUNT];
    bool lost[PART_COUNT]; /* below level 1: left out, as an event gave no count to trust */
};

/* Tens of milliseconds, which hold an interrupt or a switch and the stalls that follow it. */
#define TOPDOWN_STUCK_AFTER_CYCLES 100000000

/* Whether the counter's slots would go to another part, if the counter were stuck. */
bool topdown_must_move(const struct topdown_setup *setup, const char *counter);
/* A counter that was planned but not measured has the count NaN. */
void topdown_compute(const struct topdown_setup *setup, const struct topdown_input *inputs,
                     size_t input_count, struct topdown *result);
/* The bare formulas, for counts whose noise the caller judges: a 0 is believed, and no part is
 * clamped. */
void topdown_compute_unchecked(const struct topdown_setup *setup,
                               const struct topdown_input *inputs, size_t input_count,
                               struct topdown *result);
/* NULL if there is no such part. */
const struct part_value *topdown_find(const struct topdown *topdown, const char *name);
/* The sum of level 1. Deeper parts are already within their parents. */
double topdown_sum(const struct topdown *topdown);
