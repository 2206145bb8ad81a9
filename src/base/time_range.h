/* --from and --to: a part of a recording, named by times that people type. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum time_anchor {
    TIME_UNSET,
    TIME_DATE,        /* ns since 1970 */
    TIME_OF_DAY,      /* ns since local midnight */
    TIME_OF_UTC_DAY,  /* ns since midnight in UTC */
    TIME_AFTER_START, /* "+30s" or "30s" */
    TIME_BEFORE_END,  /* "-10m" */
};

struct time_bound {
    enum time_anchor anchor;
    uint64_t ns;
};

/* All zeros is the whole recording. */
struct time_range {
    struct time_bound from, to;
};

/* "03:12", "03:12:30.5 UTC", "2026-12-25", "2026-12-25 03:12", ISO 8601 with a zone, "@1798218000",
 * "-1h30m", "10m ago", "now" or "+30s". Without a zone, a time is local. */
bool time_bound_parse(struct time_bound *bound, const char *text);
/* To ns since 1970, for a recording that runs from `start` to `end`. */
void time_range_resolve(const struct time_range *range, uint64_t start, uint64_t end,
                        uint64_t *from, uint64_t *to);

#define TIME_TEXT_SIZE 32
/* Local time, in a form that time_bound_parse reads: "2026-12-25 03:12:30", with ".250" if
 * `millis`. The time of day starts at TIME_OF_DAY_OFFSET. Returns `text`. */
const char *time_format(char text[TIME_TEXT_SIZE], uint64_t ns, bool millis);
#define TIME_OF_DAY_OFFSET 11
