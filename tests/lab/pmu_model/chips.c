/* The chips, the profiles of code, and how often each event happens in each profile. */
#include "pmu.h"

#define PROFILE_BASE 0x71000000 /* user code in the n'th megabyte from here has profile n */

static const struct profile {
    unsigned cpi; /* in hundredths; doubled on an E-core */
    unsigned percent[PARTS];
    unsigned stalls[4]; /* percent of cycles that wait on a load from L1, L2, L3 and DRAM */
} profiles[PROFILES] = {
    {100, {20, 10, 40, 30, 4, 8, 30, 20}, {10, 5, 3, 2}}, /* the kernel, and all other user code */
    {50, {60, 5, 15, 20, 10, 4, 5, 5}, {5}},
    {400, {5, 3, 2, 90, 1, 2, 1, 80}, {2, 3, 5, 70}},
    {125, {15, 50, 25, 10, 2, 45, 15, 4}, {4}},
    {200, {10, 3, 2, 85, 1, 2, 1, 70}, {5, 60, 4, 1}},
};

static const struct chip chips[] = {
    {"spr", GOLDEN_COVE, 6, 5, 8, 4, true, ARCH_LBR},
    {"spr-guest", GOLDEN_COVE, 6, 2, 8, 3, .guest = true},
    {"icl", ICELAKE, 5, 5, 8, 4, true, LEGACY_LBR},
    {"skl", SKYLAKE, 4, 4, 4, 3, false, LEGACY_LBR},
    {"adl", GOLDEN_COVE, 6, 5, 8, 4, true, ARCH_LBR, true},
    {"adl-e", GRACEMONT, 5, 5, 6, 3, false, ARCH_LBR, true},
    {"zen3", ZEN3, 6, 1, 6},
    {"zen4", ZEN4, 6, 2, 6, 0, false, AMD_LBR},
};

static const struct profile *profile_of(unsigned class)
{
    return &profiles[class ? class - 1 : 0];
}

struct pmu *pmu_new(CPUX86State *env)
{
    const char *name = getenv("PMU_MODEL_CHIP") ?: "spr";
    struct pmu *pmu = g_new0(struct pmu, 1);

    for (unsigned i = 0; i < ARRAY_SIZE(chips); i++) {
        if (!strcmp(chips[i].name, name)) {
            pmu->chip = &chips[i + (chips[i].hybrid && env_cpu(env)->cpu_index % 2)];
        }
    }
    if (!pmu->chip) {
        fprintf(stderr, "PMU_MODEL_CHIP: no chip is called %s\n", name);
        exit(1);
    }
    for (unsigned class = 0; class < CLASSES; class ++) {
        pmu->cpi[class] = profile_of(class)->cpi * (pmu->chip->core == GRACEMONT ? 2 : 1);
    }
    pmu->global_control = MAKE_64BIT_MASK(0, pmu->chip->general);
    pmu->lbr_depth = pmu->chip->lbr == AMD_LBR ? 16 : 32;
    return pmu;
}

int pmu_code_class(int cpl, uint64_t pc)
{
    uint64_t n = (pc - PROFILE_BASE) >> 20;

    return cpl == 0 ? 0 : 1 + (n < ARRAY_SIZE(profiles) ? n : 0);
}

/*
 * The raw counts carry the errors that Intel's formulas correct: 1% of slots are
 * dropped operations seen as frontend stalls, and Ice Lake misses 1% of backend slots.
 */
unsigned raw_percent(const struct pmu *pmu, unsigned class, unsigned part)
{
    unsigned dropped = pmu->chip->core == ICELAKE || pmu->chip->core == GOLDEN_COVE;
    unsigned missed = pmu->chip->core == ICELAKE;
    unsigned percent = profile_of(class)->percent[part];

    switch (part) {
    case FRONTEND:
    case FETCH_LATENCY:
        return percent + dropped;
    case BACKEND:
        return percent - missed;
    case BAD_SPEC:
        return percent - dropped + missed;
    default:
        return percent;
    }
}

/* Cycles that wait on a load from that level of the caches, or from further away. */
static uint64_t stalls_from(unsigned level, unsigned class, uint64_t cycles)
{
    uint64_t percent = 0;

    for (; level < ARRAY_SIZE(profiles->stalls); level++) {
        percent += profile_of(class)->stalls[level];
    }
    return cycles * percent / 100;
}

/* An event that isn't listed stays at 0. */
uint64_t event_rate(const struct pmu *pmu, unsigned class, unsigned event)
{
    enum core core = pmu->chip->core;
    unsigned width = pmu->chip->width;
    uint64_t cycles = pmu->cpi[class] * (UNIT / 100), slots = cycles * width, part[PARTS];

    for (unsigned i = 0; i < PARTS; i++) {
        part[i] = slots * raw_percent(pmu, class, i) / 100;
    }
    /* Each flush wastes 50 slots. */
    uint64_t mispredicts = part[MISPREDICT] / 50;
    uint64_t clears = slots * profile_of(class)->percent[BAD_SPEC] / 100 / 50 - mispredicts;

    if (is_amd(pmu)) {
        switch (event) {
        case EVENT(0x076, 0, 0):
            return cycles;
        case EVENT(0x0c0, 0, 0):
            return UNIT;
        case EVENT(0x0c1, 0, 0):
            return part[RETIRING];
        case EVENT(0x0c2, 0, 0):
            return UNIT / 5;
        case EVENT(0x0c3, 0, 0):
            return mispredicts;
        case EVENT(0x0a9, 0, 0):
            return part[FETCH_LATENCY] / width;
        }
        switch (core == ZEN4 ? event : 0) {
        case EVENT(0x096, 0, 0):
            return clears;
        case EVENT(0x0aa, 0x07, 0):
            return part[RETIRING] + part[BAD_SPEC];
        case EVENT(0x0d6, 0x02, 0):
            return part[BACKEND] / width;
        case EVENT(0x0d6, 0xa2, 0):
            return part[MEMORY] / width;
        case EVENT(0x120, 0x01, 0):
            return cycles * NS_PER_CYCLE;
        case EVENT(0x1a0, 0x01, 0):
            return part[FRONTEND];
        case EVENT(0x1a0, 0x01, 6):
            return part[FETCH_LATENCY] / width;
        case EVENT(0x1a0, 0x1e, 0):
            return part[BACKEND];
        case EVENT(0x1c2, 0, 0):
            return part[HEAVY];
        }
        return 0;
    }
    switch (event) {
    case EVENT(0x3c, 0, 0):
        return cycles;
    case EVENT(0x3c, 0x01, 0):
        return cycles * NS_PER_CYCLE;
    case EVENT(0xc0, 0, 0):
        return UNIT;
    case EVENT(0xc4, 0, 0):
        return UNIT / 5;
    case EVENT(0xc5, 0, 0):
        return mispredicts;
    }
    if (core == GRACEMONT) {
        switch (event) {
        case EVENT(0x71, 0, 0):
            return part[FRONTEND];
        case EVENT(0x71, 0x72, 0):
            return part[FETCH_LATENCY];
        case EVENT(0x73, 0, 0):
            return part[BAD_SPEC];
        case EVENT(0x73, 0x04, 0):
            return part[MISPREDICT];
        case EVENT(0x74, 0, 0):
            return part[BACKEND];
        case EVENT(0x74, 0x01, 0):
            return part[BACKEND] - part[MEMORY];
        case EVENT(0xc2, 0, 0):
            return part[RETIRING];
        }
        return 0;
    }
    if (event == EVENT(0x9c, 0x01, width)) {
        return part[FETCH_LATENCY] / width;
    }
    switch (event) {
    case EVENT(0x9c, 0x01, 0):
        return part[FRONTEND];
    case EVENT(0xc2, 0x02, 0):
        return part[RETIRING];
    case EVENT(0xc3, 0x01, 1):
        return clears;
    case EVENT(0xa4, 0x01, 0):
        return core == SKYLAKE ? 0 : slots;
    case EVENT(0xa4, 0x02, 0):
        return core == SKYLAKE ? 0 : part[BACKEND];
    }
    switch (core << 28 | event) {
    case SKYLAKE << 28 | EVENT(0x3c, 0x02, 0):
        return cycles * NS_PER_CYCLE; /* never a sibling */
    case SKYLAKE << 28 | EVENT(0x0e, 0x01, 0):
        return part[RETIRING] + part[BAD_SPEC] / 2;
    case SKYLAKE << 28 | EVENT(0x0d, 0x01, 0):
        return part[BAD_SPEC] / 2 / width;
    case ICELAKE << 28 | EVENT(0x0d, 0x10, 0):
        return slots / 100;
    case ICELAKE << 28 | EVENT(0x0d, 0x01, 1):
        return slots / 100 / 5;
    case GOLDEN_COVE << 28 | EVENT(0xad, 0x10, 0):
        return slots / 100;
    case GOLDEN_COVE << 28 | EVENT(0xa4, 0x08, 0):
        return part[MISPREDICT];
    case GOLDEN_COVE << 28 | EVENT(0xa4, 0x10, 0):
        return part[MEMORY];
    case GOLDEN_COVE << 28 | EVENT(0xc2, 0x01, 0):
        return part[HEAVY];
    case GOLDEN_COVE << 28 | EVENT(0xa6, 0x21, 5):
        return stalls_from(0, class, cycles);
    case GOLDEN_COVE << 28 | EVENT(0x47, 0x03, 3):
        return stalls_from(1, class, cycles);
    case GOLDEN_COVE << 28 | EVENT(0x47, 0x05, 5):
        return stalls_from(2, class, cycles);
    case GOLDEN_COVE << 28 | EVENT(0x47, 0x09, 9):
        return stalls_from(3, class, cycles);
    }
    return 0;
}
