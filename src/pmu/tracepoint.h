/* Tracepoints by name. Where tracefs isn't mounted, a mount that is attached nowhere stands in, so
 * that nothing is left behind. */
#pragma once

#include "base/name_list.h"
#include "pmu/syntax.h"

struct tracefs {
    char *path; /* NULL until it is first needed */
    int mount;
    bool detached;
};

int tracefs_open(struct tracefs *tracefs, const char *sysfs, struct failure *failure);
void tracefs_close(struct tracefs *tracefs);
/* Corrects the letter case of the spec's names. */
bool tracefs_find(const struct tracefs *tracefs, struct event_spec *spec, uint64_t *id);
/* Adds each as "subsystem:name". */
void tracefs_list(const struct tracefs *tracefs, struct names *names);
