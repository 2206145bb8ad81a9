/*
 * An x86 core PMU for QEMU's TCG, complete enough for Linux's Intel and AMD drivers.
 *
 * Retired instructions are real. Every other event is a fixed multiple of them, given by the
 * profile that the address of the code selects. Under -icount shift=0 time follows cycles, at
 * 500 MHz.
 */
#pragma once

/* QEMU's other headers need this one first. */
#include "qemu/osdep.h"

#include "cpu.h"
#include "hooks.h"

#define UNIT 1000000 /* rates are in millionths of an event for each instruction */
#define NS_PER_CYCLE 2
#define WIDTH_MASK MAKE_64BIT_MASK(0, 48)
#define GENERAL 8
#define FIXED 4
#define COUNTERS (GENERAL + FIXED)
#define SLOTS_COUNTER (GENERAL + 3)
#define RECORDS 32
#define PROFILES 5
/* Class 0 is the kernel, and class 1 + n is user code of profile n. */
#define CLASSES (1 + PROFILES)
#define LBR_FROZEN BIT_ULL(58)
#define METRICS_ENABLE BIT_ULL(48)

/* The order of the fields of PERF_METRICS. */
enum {
    RETIRING,
    BAD_SPEC,
    FRONTEND,
    BACKEND,
    HEAVY,
    MISPREDICT,
    FETCH_LATENCY,
    MEMORY,
    PARTS
};

enum core {
    SKYLAKE,
    ICELAKE,
    GOLDEN_COVE,
    GRACEMONT,
    ZEN3,
    ZEN4
};
enum records {
    NO_LBR,
    LEGACY_LBR,
    ARCH_LBR,
    AMD_LBR
};

struct chip {
    const char *name;
    enum core core;
    unsigned width, version, general, fixed;
    bool metrics;
    enum records lbr;
    bool hybrid; /* odd CPUs are the next entry */
    bool guest;  /* its hypervisor hides APERF and IRPERF */
};

struct counter {
    uint64_t select, value, fraction;
    uint64_t rate[CLASSES], fastest;
    bool interrupts;
};

struct pmu {
    const struct chip *chip;
    struct counter counters[COUNTERS];
    uint64_t global_control, global_status, fixed_control, debug_control;
    double metrics[PARTS]; /* slots in each part since the last reset */
    bool pmi_due;

    unsigned class, settled; /* of the block that is running */
    unsigned cpi[CLASSES];
    uint64_t uncounted[CLASSES]; /* instructions not yet in the counters */
    int64_t until_overflow;      /* no interrupt is due for this many instructions */
    uint64_t clock, time_owed;   /* in hundredths of a cycle and of a nanosecond */

    uint64_t amd_config, irperf;

    uint64_t lbr_control, lbr_select, lbr_depth, lbr_clock, lbr_toss;
    unsigned newest;
    struct record {
        uint64_t from, to, info;
    } records[RECORDS];
};

/* What Linux has cost in accesses to the PMU so far, on all CPUs. */
extern struct tally {
    uint32_t rdpmc, rdmsr, wrmsr, interrupts;
} pmu_tally;

/* Bit n stops general counter n on every CPU, as a host does that has no counter to back it. */
extern uint32_t pmu_frozen;

static inline bool is_amd(const struct pmu *pmu)
{
    return pmu->chip->core >= ZEN3;
}

/* chips.c */
struct pmu *pmu_new(CPUX86State *env);
unsigned raw_percent(const struct pmu *pmu, unsigned class, unsigned part);
uint64_t event_rate(const struct pmu *pmu, unsigned class, unsigned event);
#define EVENT(code, umask, cmask) ((code) << 16 | (umask) << 8 | (cmask))

static inline struct pmu *pmu_of(CPUX86State *env)
{
    return likely(env->pmu) ? env->pmu : (env->pmu = pmu_new(env));
}

/* counters.c */
void counter_configure(struct pmu *pmu, unsigned index);
/* Brings the counters up to the instruction that is running. */
void counters_update(CPUX86State *env, struct pmu *pmu);
uint64_t metrics_read(const struct pmu *pmu);

/* branches.c */
void lbr_take_branch(struct pmu *pmu, unsigned kind, uint64_t from, uint64_t to);
uint64_t *lbr_register(struct pmu *pmu, uint32_t msr);

/* Added to QEMU's APIC. Intel masks the entry on delivery, and AMD doesn't. */
void pmu_interrupt(DeviceState *apic, bool mask);
