/* The events wanted on one kind of core, and their arrangement into groups that run. */
#pragma once

#include "pmu/plan.h"
#include "pmu/trial.h"

/* Bit i stands for entry i. */
typedef uint64_t entry_set;

struct grouped_event {
    struct event event;
    entry_set bundle;             /* the entries that must share its group, itself included */
    const struct reason *missing; /* static; why the event isn't counted */
    /* The same count without a general counter, from the register that `relief_source` names. The
     * two events change places while the entry is `relieved`. */
    struct event relief;
    const char *relief_source; /* static; NULL if there is no relief */
    bool relieved;
};

struct grouping {
    struct grouped_event entries[TRIAL_MAX_EVENTS];
    size_t count;
    entry_set pinned, rotating[TRIAL_MAX_EVENTS];
    size_t rotating_count;
};

/* `partners` are the entries that must share its group. */
struct grouped_event *grouping_add(struct grouping *grouping, const struct event *event,
                                   entry_set partners);
struct grouped_event *grouping_find(struct grouping *grouping, const char *name);
entry_set grouping_set_of(const struct grouping *grouping, const struct grouped_event *entry);
/* The pair that gives IPC, or -1 for both. */
void grouping_find_ipc(const struct grouping *grouping, int *cycles, int *instructions);

/* Tries the entry by itself, and says in `missing` why it can't be counted. */
void grouping_vet(struct grouping *grouping, struct grouped_event *entry, struct trial *trial);
/* Tries all of the core's events as one pinned group. */
enum trial_result grouping_pin(struct grouping *grouping, struct trial *trial);
/* The same with as few reliefs as it takes. If all of them aren't enough, all stay in place. */
enum trial_result grouping_pin_relieved(struct grouping *grouping, struct trial *trial);
/* Pins cycles, instructions, `anchors` and what :D asks for, and packs the rest into groups that
 * take turns beside them. What can't run even so becomes missing. */
void grouping_rotate(struct grouping *grouping, entry_set anchors, struct trial *trial);
/* Counts a missing entry after all, if one of the groups that take turns has room for it. */
void grouping_squeeze_in(struct grouping *grouping, struct grouped_event *entry,
                         struct trial *trial);
/* Of LAYOUT_MAX_COUNTERS. The collector may add a clock to each rotating group. */
size_t grouping_places_needed(const struct grouping *grouping);
/* Adds the counters to `kind`, and to the layout's newest kind. */
void grouping_write(const struct grouping *grouping, struct plan_kind *kind, struct layout *layout);
