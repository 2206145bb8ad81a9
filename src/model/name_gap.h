/* Why code that was sampled has no names, where the user can do something about it. */
#pragma once

enum name_gap {
    GAP_NONE,
    GAP_NO_KALLSYMS,
    GAP_NO_CAP_SYSLOG,
    GAP_KPTR_RESTRICT,
    GAP_NO_PERF_MAP,
    GAP_UNREADABLE_PERF_MAP,
    GAP_UNTRUSTED_PERF_MAP,
    GAP_STALE_PERF_MAP,
    GAP_HUGE_PERF_MAP,
    GAP_NOT_IN_PERF_MAP,
    NAME_GAPS
};

/* Its key in JSON, and its words in a report. Those about a perf map follow the process's name. */
struct name_gap_kind {
    const char *key, *words;
};

extern const struct name_gap_kind name_gap_kinds[NAME_GAPS];
