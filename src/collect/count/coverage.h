/* Compares what ran, which the scheduler knows, with what the reads of the counters covered. The
 * rest was skipped on a fast CPU, and is estimated, or lies around a hidden switch, and is missing.
 */
#pragma once

#include "collect/count/entry_reader.h"

/* An interval's accounts, each summed over the CPUs into an entry of its own. */
struct account_sums {
    struct task_entry *of[ACCOUNT_COUNT];
    struct owner_time times[OWNER_STRANGER + 1];
};

/* The time and the switches in an entry's totals. */
struct owner_time entry_running(const struct task_entry *entry);
/* Shares out the pool, and adds each missing time to its block's CHANNEL_ENABLED. Where threads
 * share a row, one of them ends up with the blocks of all. It reorders the entries. */
void coverage_complete(const struct setup *setup, struct entry_list *ran,
                       struct account_sums *accounts);
