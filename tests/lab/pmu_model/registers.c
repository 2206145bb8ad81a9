/* RDMSR, WRMSR and RDPMC. */
#include "pmu.h"

#include "../helper-tcg.h"
#include "exec/helper-proto.h"

enum reg {
    NONE,
    SELECT,
    COUNT,
    COUNT_32,
    FIXED_CONTROL,
    CONTROL,
    STATUS,
    STATUS_CLEAR,
    STATUS_SET,
    METRICS,
    CAPABILITIES,
    DEBUG_CONTROL,
    LBR_TOP,
    LBR_PLAIN,
    APERF,
    MPERF,
    IRPERF,
    AMD_CONFIG
};

static enum reg decode(struct pmu *pmu, uint32_t msr, unsigned *index)
{
    const struct chip *chip = pmu->chip;

    if (msr == 0x1d9) {
        return DEBUG_CONTROL;
    }
    if (lbr_register(pmu, msr)) {
        return LBR_PLAIN;
    }
    if (!chip->guest && msr - 0xe7 < 2) {
        return msr == 0xe7 ? MPERF : APERF;
    }
    if (is_amd(pmu)) {
        if (msr == 0xc00000e9 || msr == 0xc0010015) {
            return msr == 0xc00000e9 ? IRPERF : AMD_CONFIG;
        }
        if (msr - 0xc0010200 < 2 * chip->general) {
            *index = (msr - 0xc0010200) / 2;
            return msr % 2 ? COUNT : SELECT;
        }
        if (msr - 0xc0010000 < 8) {
            *index = msr % 4;
            return msr & 4 ? COUNT : SELECT;
        }
        static const enum reg global[] = {STATUS, CONTROL, STATUS_CLEAR, STATUS_SET};
        return chip->version >= 2 && msr - 0xc0000300 < 4 ? global[msr - 0xc0000300] : NONE;
    }
    if ((*index = msr - 0x186) < chip->general) {
        return SELECT;
    }
    if ((*index = msr - 0x4c1) < chip->general) {
        return COUNT;
    }
    if ((*index = msr - 0xc1) < chip->general) {
        return COUNT_32;
    }
    if (msr - 0x309 < chip->fixed) {
        *index = GENERAL + msr - 0x309;
        return COUNT;
    }
    switch (msr) {
    case 0x1c9:
        return chip->lbr == LEGACY_LBR ? LBR_TOP : NONE;
    case 0x329:
        return chip->metrics ? METRICS : NONE;
    case 0x345:
        return CAPABILITIES;
    case 0x38d:
        return FIXED_CONTROL;
    case 0x38e:
        return STATUS;
    case 0x38f:
        return CONTROL;
    case 0x390:
        return STATUS_CLEAR;
    case 0x391:
        return STATUS_SET;
    }
    return NONE;
}

bool pmu_rdmsr(CPUX86State *env, uint32_t msr, uint64_t *value)
{
    struct pmu *pmu = pmu_of(env);
    const struct chip *chip = pmu->chip;
    unsigned index;
    enum reg reg = decode(pmu, msr, &index);

    if (reg == NONE) {
        return false;
    }
    pmu_tally.rdmsr++;
    counters_update(env, pmu);
    switch (reg) {
    case SELECT:
        *value = pmu->counters[index].select;
        break;
    case COUNT:
    case COUNT_32:
        *value = pmu->counters[index].value;
        break;
    case FIXED_CONTROL:
        *value = pmu->fixed_control;
        break;
    case CONTROL:
        *value = pmu->global_control;
        break;
    case STATUS:
        *value = pmu->global_status;
        break;
    case METRICS:
        *value = metrics_read(pmu);
        break;
    case DEBUG_CONTROL:
        *value = pmu->debug_control;
        break;
    case APERF:
        *value = pmu->clock / 100;
        break;
    case MPERF:
        *value = pmu->clock / 100 * NS_PER_CYCLE;
        break;
    case IRPERF:
        *value = pmu->irperf;
        break;
    case AMD_CONFIG:
        *value = pmu->amd_config;
        break;
    case LBR_TOP:
        *value = pmu->newest;
        break;
    case LBR_PLAIN:
        *value = *lbr_register(pmu, msr);
        break;
    case CAPABILITIES: /* the LBR format, full-width writes, and PERF_METRICS */
        *value = (chip->lbr == ARCH_LBR     ? 0x3f
                  : chip->lbr == LEGACY_LBR ? 5
                                            : 0) |
                 BIT(13) | (chip->metrics && !chip->hybrid ? BIT(15) : 0);
        break;
    default:
        *value = 0;
    }
    return true;
}

bool pmu_wrmsr(CPUX86State *env, uint32_t msr, uint64_t value, uintptr_t ra)
{
    struct pmu *pmu = pmu_of(env);
    unsigned index;
    enum reg reg = decode(pmu, msr, &index);

    if (reg == NONE) {
        return false;
    }
    if (reg == STATUS || reg == CAPABILITIES ||
        (msr == 0x14cf && value != 8 && value != 16 && value != 32)) {
        raise_exception_ra(env, EXCP0D_GPF, ra);
    }
    pmu_tally.wrmsr++;
    counters_update(env, pmu);
    pmu->until_overflow = 0;
    switch (reg) {
    case SELECT:
        pmu->counters[index].select = value;
        counter_configure(pmu, index);
        break;
    case COUNT_32:
        value = (int32_t)value;
        /* fall through */
    case COUNT:
        pmu->counters[index].value = value & WIDTH_MASK;
        pmu->counters[index].fraction = 0;
        break;
    case FIXED_CONTROL:
        pmu->fixed_control = value;
        for (unsigned i = 0; i < pmu->chip->fixed; i++) {
            counter_configure(pmu, GENERAL + i);
        }
        break;
    case METRICS: /* restores the shares of whatever the slots counter holds by now */
        for (unsigned part = 0; part < PARTS; part++) {
            pmu->metrics[part] =
                pmu->counters[SLOTS_COUNTER].value * extract64(value, 8 * part, 8) / 255.0;
        }
        break;
    case CONTROL:
        pmu->global_control = value;
        break;
    case STATUS_CLEAR:
        pmu->global_status &= ~value;
        break;
    case STATUS_SET:
        pmu->global_status |= value;
        break;
    case DEBUG_CONTROL:
        pmu->debug_control = value;
        break;
    case AMD_CONFIG:
        pmu->amd_config = value;
        break;
    case LBR_TOP:
        pmu->newest = value % RECORDS;
        break;
    case LBR_PLAIN:
        *lbr_register(pmu, msr) = value;
        /* A write to Intel's depth or AMD's filter empties the stack. */
        if (msr == 0x14cf || msr == 0xc000010e) {
            memset(pmu->records, 0, sizeof(pmu->records));
            pmu->newest = 0;
        }
        break;
    default:
        break;
    }
    return true;
}

void helper_pmu_rdpmc(CPUX86State *env)
{
    struct pmu *pmu = pmu_of(env);
    uint32_t index = env->regs[R_ECX];
    uint64_t value;

    if (env->hflags & HF_CPL_MASK && !(env->cr[4] & CR4_PCE_MASK)) {
        raise_exception_ra(env, EXCP0D_GPF, GETPC());
    }
    pmu_tally.rdpmc++;
    counters_update(env, pmu);
    if (index < pmu->chip->general) {
        value = pmu->counters[index].value;
    } else if (index - BIT(30) < pmu->chip->fixed) {
        value = pmu->counters[GENERAL + index - BIT(30)].value;
    } else if (index == BIT(29) && pmu->chip->metrics) {
        value = metrics_read(pmu);
    } else {
        raise_exception_ra(env, EXCP0D_GPF, GETPC());
    }
    env->regs[R_EAX] = extract64(value, 0, 32);
    env->regs[R_EDX] = extract64(value, 32, 32);
}
