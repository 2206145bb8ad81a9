/* Every event that can be named on a machine, and what to say about a name that isn't one. */
#pragma once

#include "pmu/machine.h"

/* Adds the names that resolve on `core`: the table's, those of sysfs, and the generic ones. */
void catalogue_add_core_events(const struct core *core, struct names *names);
/* Adds those of the other PMUs, as in "msr/tsc/". */
void catalogue_add_other_events(const struct machine *machine, struct names *names);
/* Whether some CPU in the tables has it. */
bool catalogue_knows_elsewhere(const char *name);

/* Each fails as bad usage, and suggests the nearest names. */
int catalogue_fail_name(struct machine *machine, const char *name, struct failure *failure);
int catalogue_fail_metric(struct machine *machine, const char *name, struct failure *failure);
int catalogue_fail_tracepoint(const struct machine *machine, const struct event_spec *spec,
                              struct failure *failure);
int catalogue_fail_pmu(const struct machine *machine, const char *name, struct failure *failure);
int catalogue_fail_term(const struct pmu *pmu, const char *term, struct failure *failure);
/* In an expression, page-faults is a subtraction. Where `word` begins such a name, says how to
 * write it, for the caller to free; else NULL. */
char *catalogue_hint_hyphen(const struct core *core, const char *word);
