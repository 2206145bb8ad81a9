/* A PMU as sysfs describes it: its type, the bits of its terms, and the events that it names. */
#pragma once

#include <linux/perf_event.h>

#include "base/name_list.h"
#include "pmu/syntax.h"

struct pmu {
    const char *sysfs;
    char name[EVENT_TEXT_SIZE];
    uint32_t type;
};

enum pmu_scope {
    PMU_OF_CORE,    /* the core's own counters */
    PMU_OF_CPU,     /* others that each CPU has, such as msr */
    PMU_OF_PACKAGE, /* shared by many CPUs, such as a memory controller's */
};

struct names pmu_list(const char *sysfs);
/* Here and below, letter case is ignored. */
bool pmu_find(struct pmu *pmu, const char *sysfs, const char *name);
enum pmu_scope pmu_scope(const struct pmu *pmu);
/* A file such as "caps/slots", for the caller to free, or NULL. */
char *pmu_read(const struct pmu *pmu, const char *file);
bool pmu_has_file(const struct pmu *pmu, const char *file);
/* 0 if there is no such file. */
unsigned pmu_read_number(const struct pmu *pmu, const char *file);

struct names pmu_terms(const struct pmu *pmu);
/* Fails with -ENOENT if there is no such term, or -ERANGE if the value doesn't fit. */
int pmu_set_term(const struct pmu *pmu, const char *term, uint64_t value,
                 struct perf_event_attr *attr);
/* Sets the type, and the bits of terms such as "event=0x3c,umask=1,edge". */
bool pmu_encode(const struct pmu *pmu, const char *terms, struct perf_event_attr *attr);

struct names pmu_events(const struct pmu *pmu);
/* `name` is as pmu_events() spells it. */
bool pmu_encode_event(const struct pmu *pmu, const char *name, struct perf_event_attr *attr,
                      double *scale);
