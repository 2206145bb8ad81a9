/* A way of measuring topdown: the events that it needs, and the formulas over their counts. */
#pragma once

#include "arch/topdown.h"

/* The values of --td-method. */
enum method_style {
    STYLE_PLAIN,  /* ordinary counters */
    STYLE_SLOTS,  /* Intel's metrics register, in a group that `slots` leads */
    STYLE_STALLS, /* stall ratios, each useful without the others */
};

enum method_role {
    ROLE_NEEDED,
    ROLE_WHERE_OFFERED, /* needed, but some CPUs have no such slots and no such event */
    ROLE_CORRECTION,    /* the formulas are a little off without the event */
    ROLE_SPARE,         /* the formulas can derive the count from other events */
};

/* What a count of 0 says about the counter. */
enum method_pace {
    PACE_STEADY,    /* all code causes the event */
    PACE_IN_KERNEL, /* every system call does, but a loop in user mode may not */
    PACE_RARE,
};

struct method_event {
    const char *name;
    unsigned level;
    enum method_role role;
    const char *otherwise; /* the same count from a general counter */
    /* The part that can't be had without this event. Level 1 of slots names none. */
    enum part_id part;
    enum method_pace pace;
};

#define METHOD_MAX_EVENTS 12

struct formula;

struct method {
    const char *name; /* stored in recordings, so never changed */
    enum method_style style;
    void (*compute)(struct formula *formula);
    /* Where level 1 differs from what the events name, or from the four usual parts of slots. */
    enum part_id extra_part, absent_part;
    bool needs_width;
    bool blind_to_sibling; /* with SMT, the other thread's slots look like this one's stalls */
    bool needs_whole_core; /* the formulas assume that there is no other thread */
    const char *remainder; /* for a method that saves a counter: what that costs, as a note */
    const char *unless;    /* an event whose presence rules the method out */
    /* Where a part is a remainder, dead events would inflate it. A PMU that works moves one of
     * these. */
    const char *witnesses[2];
    /* Besides cycles and instructions. Where counters are short, the last optional one goes first.
     */
    struct method_event events[METHOD_MAX_EVENTS + 1];
};

const struct method *method_find(const char *name);
/* Sets `given` for each part that the method gives from these counters. Clears none. */
void method_list_parts(const struct method *method, const char *const *counters, size_t count,
                       bool given[PART_COUNT]);
/* Whether a long count of 0 is a fault, which would give the event's slots to another part. */
bool method_must_move(const struct method *method, const struct method_event *event);
unsigned method_deepest_level(const struct method *method);
/* Whether some method counts an event of that name. */
bool method_event_is_known(const char *name);
