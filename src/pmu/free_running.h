/* Registers that count cycles and instructions by themselves, and so take no counter. */
#pragma once

#include "pmu/trial.h"

/* Fills `twin` with an event of the same name and meaning, read from such a register. Returns the
 * register's name, or NULL if there is none that gives this event's count. */
const char *free_running_find(struct event *twin, const struct event *event, struct trial *trial);
