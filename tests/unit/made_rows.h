/* Layouts and rows with known answers, and what they print as. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include "base/duration.h"
#include "view/print/printer.h"

/* cmocka has a fail() of its own. */
#undef fail
#include <cmocka.h>

#define MADE_START (1798218000 * NS_PER_S) /* 2026-12-25 17:00:00 UTC */

/* The counters of each kind, in order. Only the last rotates. */
enum made_counter {
    MADE_CYCLES,
    MADE_INSTRUCTIONS,
    MADE_SLOTS,
    MADE_ISSUED,
    MADE_RETIRED,
    MADE_FETCH_BUBBLES,
    MADE_MISSES,
    MADE_COUNTERS,
};

/* With one kind, "cpu"; with two, "cpu_core" and "cpu_atom"; with none, a machine without a PMU. */
struct layout *made_layout(size_t kinds);
/* One second that ends `second` seconds after MADE_START. */
struct snapshot *made_snapshot(const struct layout *layout, unsigned second);
/* Adds a thread that ran for `ms`, with no counts yet. */
struct row *made_thread(struct snapshot *snapshot, int pid, int tid, const char *comm, unsigned ms);
/* Gives it a core 4 wide: a tenth of its slots are frontend bound, and a twentieth wasted. */
void made_counts(struct row *row, size_t kind, uint64_t cycles, double ipc);
/* Sums the rows into the total. */
struct snapshot *made_total(struct snapshot *snapshot);

/* The snapshot, summed and printed, for the caller to free. */
char *made_print(const struct snapshot *snapshot, struct print_options options);
void assert_contains(const char *text, const char *part);
void assert_lacks(const char *text, const char *part);
