/* Which CPU this is. It goes by the files that exist, so one build knows every architecture. */
#pragma once

/* In the syntax of PERF_CPUID, for the caller to free; "unknown" if nothing says. */
char *cpuid_read(const char *sysfs, const char *procfs, int cpu);
/* The first value of `key` in cpuinfo, for the caller to free, or NULL. */
char *cpuid_read_field(const char *procfs, const char *key);
/* The id, for the caller to free. An x86 one that has no stepping gets this machine's. */
char *cpuid_with_stepping(const char *cpuid, const char *procfs);
