/* The CPUs that bpfpmu knows by name. */
#pragma once

#include "arch/method.h"

struct cpu_event {
    const char *name;  /* the vendor's, as perf spells it */
    const char *terms; /* in the words of the PMU's format/ folder */
};

#define CPU_MAX_METHODS 5

struct cpu_model {
    const char *name;
    const char *cpuid;              /* an extended glob over the syntax of PERF_CPUID */
    const char *pmu;                /* a glob too, on a hybrid part; NULL for any */
    unsigned width;                 /* slots per cycle; 0 to take it from caps/slots */
    const struct cpu_event *events; /* up to one with no name; may be NULL */
    const struct method *methods[CPU_MAX_METHODS + 1]; /* the best first */
};

/* Each ends with an entry that has no name. The first match wins. */
extern const struct cpu_model x86_models[], arm64_models[], arm_models[], powerpc_models[],
    riscv_models[], mips_models[], generic_models[];

/* Every model in turn, starting from NULL. The last is the generic one. */
const struct cpu_model *cpu_model_next(const struct cpu_model *model);
/* An unknown CPU gets the generic model, which goes by what sysfs offers. */
const struct cpu_model *cpu_model_find(const char *cpuid, const char *pmu);
const struct cpu_event *cpu_model_event(const struct cpu_model *model, const char *name);
