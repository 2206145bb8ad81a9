/* Turns retired instructions into counts, overflows and the passing of time. */
#include "pmu.h"

#include "exec/helper-proto.h"
#include "qemu/main-loop.h"

#define IRPERF_ENABLE BIT_ULL(30)

struct tally pmu_tally;
uint32_t pmu_frozen;

void counter_configure(struct pmu *pmu, unsigned index)
{
    static const unsigned fixed_events[FIXED] = {EVENT(0xc0, 0, 0), EVENT(0x3c, 0, 0),
                                                 EVENT(0x3c, 0x01, 0), EVENT(0xa4, 0x01, 0)};
    struct counter *c = &pmu->counters[index];
    unsigned event;
    bool user, kernel;

    if (index < GENERAL) {
        unsigned code = extract64(c->select, 0, 8);
        bool enabled = extract64(c->select, 22, 1);

        code |= is_amd(pmu) ? extract64(c->select, 32, 4) << 8 : 0;
        /* Bit 40 asks AMD to count only in a guest, and there never is one. */
        enabled &= !is_amd(pmu) || extract64(c->select, 40, 2) != 1;
        event = EVENT(code, extract64(c->select, 8, 8), extract64(c->select, 24, 8));
        user = enabled && extract64(c->select, 16, 1);
        kernel = enabled && extract64(c->select, 17, 1);
        c->interrupts = extract64(c->select, 20, 1);
    } else {
        unsigned bits = extract64(pmu->fixed_control, 4 * (index - GENERAL), 4);

        event = fixed_events[index - GENERAL];
        kernel = bits & 1;
        user = bits & 2;
        c->interrupts = bits & 8;
    }
    c->fastest = 0;
    for (unsigned class = 0; class < CLASSES; class ++) {
        c->rate[class] = (class ? user : kernel) ? event_rate(pmu, class, event) : 0;
        c->fastest = MAX(c->fastest, c->rate[class]);
    }
}

static uint64_t global_bit(unsigned index)
{
    return BIT_ULL(index < GENERAL ? index : 32 + index - GENERAL);
}

static void metrics_advance(struct pmu *pmu)
{
    for (unsigned class = 0; class < CLASSES; class ++) {
        double slots = pmu->uncounted[class] * pmu->counters[SLOTS_COUNTER].rate[class];

        for (unsigned part = 0; slots && part < PARTS; part++) {
            pmu->metrics[part] += slots / UNIT * raw_percent(pmu, class, part) / 100;
        }
    }
}

/* Level 1 is rounded so that it adds up to 255. */
uint64_t metrics_read(const struct pmu *pmu)
{
    double whole = pmu->metrics[0] + pmu->metrics[1] + pmu->metrics[2] + pmu->metrics[3], sum = 0;
    unsigned given = 0, parts = pmu->chip->core == ICELAKE ? 4 : PARTS;
    uint64_t value = 0;

    for (unsigned part = 0; whole && part < parts; part++) {
        unsigned field = 255 * pmu->metrics[part] / whole + 0.5;

        if (part < 4) {
            sum += pmu->metrics[part];
            field = (unsigned)(255 * sum / whole + 0.5) - given;
            given += field;
        }
        value |= (uint64_t)field << 8 * part;
    }
    return value;
}

static void counters_advance(struct pmu *pmu)
{
    pmu->until_overflow = 1 << 24;
    for (unsigned i = 0; i < COUNTERS; i++) {
        struct counter *c = &pmu->counters[i];

        if (!c->fastest || pmu_frozen & BIT(i) || !(pmu->global_control & global_bit(i))) {
            continue;
        }
        for (unsigned class = 0; class < CLASSES; class ++) {
            c->fraction += pmu->uncounted[class] * c->rate[class];
        }
        c->value += c->fraction / UNIT;
        c->fraction %= UNIT;
        if (i == SLOTS_COUNTER && pmu->global_control & METRICS_ENABLE) {
            metrics_advance(pmu);
        }
        if (c->value > WIDTH_MASK) {
            c->value &= WIDTH_MASK;
            pmu->global_status |= c->interrupts || !is_amd(pmu) ? global_bit(i) : 0;
            pmu->pmi_due |= c->interrupts;
        }
        uint64_t left = MIN(WIDTH_MASK + 1 - c->value, BIT_ULL(40));

        pmu->until_overflow = MIN(pmu->until_overflow, left * UNIT / c->fastest);
    }
    for (unsigned class = 0; pmu->amd_config & IRPERF_ENABLE && class < CLASSES; class ++) {
        pmu->irperf += pmu->uncounted[class];
    }
    memset(pmu->uncounted, 0, sizeof(pmu->uncounted));
}

/* Takes in what the current block has retired. */
static inline void settle(CPUX86State *env, struct pmu *pmu)
{
    int retired = env->pmu_retired - pmu->settled;

    if (retired > 0) {
        unsigned cycles = retired * pmu->cpi[pmu->class];

        pmu->settled = env->pmu_retired;
        pmu->uncounted[pmu->class] += retired;
        pmu->until_overflow -= retired;
        pmu->clock += cycles;
        pmu->time_owed += cycles * NS_PER_CYCLE - retired * 100;
    }
}

void counters_update(CPUX86State *env, struct pmu *pmu)
{
    settle(env, pmu);
    counters_advance(pmu);
}

/* Runs before each translated block, where an interrupt may be raised even under icount. */
void helper_pmu_block(CPUX86State *env, uint32_t class)
{
    struct pmu *pmu = pmu_of(env);

    settle(env, pmu);
    if (env->pmu_branch) {
        if (pmu->lbr_control | pmu->debug_control) {
            lbr_take_branch(pmu, env->pmu_branch, env->pmu_from, env->pmu_to);
        }
        env->pmu_branch = 0;
    }
    pmu->class = class;
    pmu->settled = env->pmu_retired = 0;

    /* icount gave each instruction 1 ns. The rest of its cycles come out of the same budget. */
    uint16_t *budget = &env_cpu(env)->neg.icount_decr.u16.low;
    unsigned paid = MIN(pmu->time_owed / 100, *budget);

    *budget -= paid;
    pmu->time_owed -= paid * 100;

    if (unlikely(pmu->until_overflow <= 0)) {
        counters_advance(pmu);
    }
    if (unlikely(pmu->pmi_due)) {
        pmu->pmi_due = false;
        pmu_tally.interrupts++;
        if (pmu->debug_control & BIT(11)) {
            pmu->global_status |= LBR_FROZEN;
        }
        BQL_LOCK_GUARD();
        pmu_interrupt(env_archcpu(env)->apic_state, !is_amd(pmu));
    }
}
