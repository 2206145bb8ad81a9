/* The leaves of CPUID that describe the PMU, and two by which tests speak to the model. */
#include "pmu.h"

#define TALLY_LEAF 0x4f000000  /* returns pmu_tally */
#define FREEZE_LEAF 0x4f000001 /* sets pmu_frozen from ECX */

/* The vendor, family, model and highest leaves are left to -cpu. */
void pmu_cpuid(CPUX86State *env, uint32_t leaf, uint32_t subleaf, uint32_t *eax, uint32_t *ebx,
               uint32_t *ecx, uint32_t *edx)
{
    struct pmu *pmu = pmu_of(env);
    const struct chip *chip = pmu->chip;

    if (leaf == TALLY_LEAF) {
        *eax = pmu_tally.rdpmc;
        *ebx = pmu_tally.rdmsr;
        *ecx = pmu_tally.wrmsr;
        *edx = pmu_tally.interrupts;
    } else if (leaf == FREEZE_LEAF) {
        counters_update(env, pmu);
        pmu_frozen = subleaf;
    } else if (leaf == 6) {
        *ecx |= !chip->guest; /* APERF and MPERF */
    } else if (is_amd(pmu)) {
        if (leaf == 0x80000001) {
            *ecx |= BIT(23); /* PerfCtrExtCore */
        } else if (leaf == 0x80000008) {
            *ebx |= BIT(1); /* IRPERF */
        } else if (leaf == 0x80000022 && chip->version >= 2) {
            *eax = 7; /* PerfMonV2, LbrStack, LbrAndPmcFreeze */
            *ebx = chip->general | 16 << 4;
        }
    } else if (leaf == 1) {
        *ecx |= BIT(15); /* PDCM */
    } else if (leaf == 7 && subleaf == 0) {
        *edx |= (chip->hybrid ? BIT(15) : 0) | (chip->lbr == ARCH_LBR ? BIT(19) : 0);
    } else if (leaf == 0xa) {
        /* A hybrid lists only what both kinds of core have. */
        unsigned general = chip->hybrid ? 6 : chip->general, fixed = chip->hybrid ? 3 : chip->fixed;

        *eax = chip->version | general << 8 | 48 << 16 | (fixed == 4 ? 8 : 7) << 24;
        *ebx = 0;
        *ecx = chip->version >= 5 ? BIT(fixed) - 1 : 0;
        *edx = fixed | 48 << 5 | (chip->version >= 5 ? BIT(15) : 0);
    } else if (leaf == 0x1a && chip->hybrid) {
        *eax = (chip->core == GRACEMONT ? 0x20 : 0x40) << 24 | 1;
    } else if (leaf == 0x1c && chip->lbr == ARCH_LBR) {
        *eax = 0xb; /* depths 8, 16 and 32 */
        *ebx = 3;   /* filters by privilege and by kind; no call stacks */
        *ecx = 7;   /* mispredicts, cycles and kinds */
    }
}
