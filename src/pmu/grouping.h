/* The events wanted on one kind of core, and their arrangement into groups that run. */
#pragma once

#include "pmu/plan.h"
#include "pmu/trial.h"

/* Bit i stands for entry i. */
typedef uint64_t entry_set;

struct entry {
    struct event event;
    entry_set bundle;    /* the entries that must share its group, itself included */
    const char *missing; /* static; why it isn't counted */
    /* The same count without a general counter, from the register that `relief_source` names. The
     * two events change places while the entry is `relieved`. */
    struct event relief;
    const char *relief_source; /* static; NULL if there is no relief */
    bool relieved;
};

struct lineup {
    struct entry entries[TRIAL_MAX_EVENTS];
    size_t count;
    entry_set pinned, rotating[TRIAL_MAX_EVENTS];
    size_t rotating_count;
};

/* `partners` are the entries that must share its group. */
struct entry *lineup_add(struct lineup *lineup, const struct event *event, entry_set partners);
struct entry *lineup_find(struct lineup *lineup, const char *name);
entry_set lineup_set_of(const struct lineup *lineup, const struct entry *entry);
/* The pair that gives IPC, or -1 for both. */
void lineup_find_ipc(const struct lineup *lineup, int *cycles, int *instructions);

/* Tries the entry by itself, and says in `missing` why it can't be counted. */
void lineup_vet(struct lineup *lineup, struct entry *entry, struct trial *trial);
/* Tries all of the core's events as one pinned group. */
enum trial_result lineup_pin(struct lineup *lineup, struct trial *trial);
/* The same with as few reliefs as it takes. If all of them aren't enough, all stay in place. */
enum trial_result lineup_pin_relieved(struct lineup *lineup, struct trial *trial);
/* Pins cycles, instructions and `anchors`, and packs the rest into groups that take turns beside
 * them. What can't run even so becomes missing. */
void lineup_rotate(struct lineup *lineup, entry_set anchors, struct trial *trial);
/* Counts a missing entry after all, if one of the groups that take turns has room for it. */
void lineup_squeeze_in(struct lineup *lineup, struct entry *entry, struct trial *trial);
/* Of LAYOUT_MAX_COUNTERS. The collector may add a clock to each rotating group. */
size_t lineup_places_needed(const struct lineup *lineup);
/* Adds the counters to `kind`, and to the layout's newest kind. */
void lineup_write(const struct lineup *lineup, struct plan_kind *kind, struct layout *layout);
