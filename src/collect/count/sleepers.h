/* The loader's half of bpf/count/sleep.h: each thread's sleep since the last interval. */
#pragma once

#include "collect/count/programs.h"

struct sleepers;

struct sleepers *sleepers_new(const struct programs *programs);
void sleepers_free(struct sleepers *sleepers);

/* Gives `usage` the sleep in `entry` that no earlier call has given. A sleep that is still going on
 * counts up to `end_ns`, unless that is 0. Returns whether there was any. */
bool sleepers_take(struct sleepers *sleepers, const struct task_entry *entry, uint64_t end_ns,
                   struct usage *usage);

typedef void (*sleepers_visitor)(struct task_entry *entry, void *context);

/* Visits a copy of every target's entry, whether or not it ran. Call once in each interval, last.
 */
void sleepers_visit_all(struct sleepers *sleepers, sleepers_visitor visit, void *context);
