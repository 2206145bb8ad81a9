/* Spans of time in nanoseconds: as people type them, and from the clocks. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

#define NS_PER_US 1000ULL
#define NS_PER_MS 1000000ULL
#define NS_PER_S 1000000000ULL

/* Reads "2", "1.5s", "500 ms", "10m", "2h" or "7d", up to ten years. A bare number is in units of
 * `bare_unit_ns`. */
bool duration_parse(const char *text, uint64_t bare_unit_ns, uint64_t *ns);
uint64_t duration_now(clockid_t clock);
/* CLOCK_MONOTONIC as BPF programs and perf's records have it, which no time namespace shifts. */
uint64_t duration_kernel_now(void);
