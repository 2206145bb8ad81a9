/* The other processes that have perf events open. procfs doesn't say which events, so one that is
 * listed may hold no counter. It hides other PID namespaces, and other users but from root. */
#pragma once

#include "doctor/diagnosis.h"

void holders_find(struct check *check, const char *procfs);
