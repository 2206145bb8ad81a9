/* How many counters one kind of core has, how many are free, and who holds the rest. */
#pragma once

#include "doctor/diagnosis.h"
#include "pmu/trial.h"

/* Adds the check "counters". Returns whether others hold any. */
bool free_counters_check(struct diagnosis *diagnosis, const struct event_context *context,
                         struct trial *trial);
