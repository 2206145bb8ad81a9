/* Branch records, in the formats of Intel's two kinds of LBR and of AMD's LbrExtV2. */
#include "pmu.h"

static bool lbr_wants(const struct pmu *pmu, unsigned kind)
{
    static const uint8_t arch_bit[] = {
        [BRANCH_JCC] = 16,      [BRANCH_JMP_REL] = 17,  [BRANCH_JMP_IND] = 18,
        [BRANCH_CALL_REL] = 19, [BRANCH_CALL_IND] = 20, [BRANCH_RET] = 21};
    static const uint8_t suppress_bit[] = {
        [BRANCH_JCC] = 2, [BRANCH_CALL_REL] = 3, [BRANCH_CALL_IND] = 4,
        [BRANCH_RET] = 5, [BRANCH_JMP_IND] = 6,  [BRANCH_JMP_REL] = 7};
    bool user = pmu->class, on;

    switch (pmu->chip->lbr) {
    case ARCH_LBR:
        return pmu->lbr_control & 1 && pmu->lbr_control & BIT(1 + user) &&
               pmu->lbr_control & BIT(arch_bit[kind]);
    case LEGACY_LBR:
        on = pmu->debug_control & 1;
        break;
    case AMD_LBR:
        on = pmu->lbr_control & BIT(6);
        break;
    default:
        return false;
    }
    return on && !(pmu->lbr_select & (BIT(user) | BIT(suppress_bit[kind])));
}

/* Every fourth taken conditional branch of profile 3 is mispredicted, and no other is. */
static void lbr_record(struct pmu *pmu, unsigned kind, uint64_t from, uint64_t to)
{
    uint64_t missed = kind == BRANCH_JCC && pmu->class == 1 + 3 && ++pmu->lbr_toss % 4 == 0;
    uint64_t cycles = MIN(pmu->clock / 100 - pmu->lbr_clock, 0xffff);
    struct record *r = &pmu->records[pmu->newest = (pmu->newest + 1) % pmu->lbr_depth];

    pmu->lbr_clock = pmu->clock / 100;
    *r = (struct record){from, to, missed << 63 | cycles};
    if (pmu->chip->lbr == ARCH_LBR) {
        r->info |= BIT_ULL(60) | (uint64_t)(kind - 1) << 56;
    } else if (pmu->chip->lbr == AMD_LBR) {
        r->from = deposit64(from, 63, 1, missed);
        r->to = deposit64(to, 61, 3, 4); /* valid, and not speculative */
    }
}

void lbr_take_branch(struct pmu *pmu, unsigned kind, uint64_t from, uint64_t to)
{
    if (!(pmu->global_status & LBR_FROZEN) && lbr_wants(pmu, kind)) {
        lbr_record(pmu, kind, from, to);
    }
}

uint64_t *lbr_register(struct pmu *pmu, uint32_t msr)
{
    unsigned depth = pmu->lbr_depth, n = msr & 31;
    struct record *by_age = &pmu->records[(pmu->newest + depth - n % depth) % depth];

    switch (pmu->chip->lbr) {
    case ARCH_LBR:
        switch (msr - n) {
        case 0x1200:
            return &by_age->info;
        case 0x1500:
            return &by_age->from;
        case 0x1600:
            return &by_age->to;
        }
        return msr == 0x14ce ? &pmu->lbr_control : msr == 0x14cf ? &pmu->lbr_depth : NULL;
    case LEGACY_LBR:
        switch (msr - n) {
        case 0x680:
            return &pmu->records[n].from;
        case 0x6c0:
            return &pmu->records[n].to;
        case 0xdc0:
            return &pmu->records[n].info;
        }
        return msr == 0x1c8 ? &pmu->lbr_select : NULL;
    case AMD_LBR:
        if (msr - n == 0xc0010300) {
            by_age = &pmu->records[(pmu->newest + depth - n / 2) % depth];
            return n % 2 ? &by_age->to : &by_age->from;
        }
        return msr == 0xc000010e ? &pmu->lbr_select : msr == 0xc000010f ? &pmu->lbr_control : NULL;
    default:
        return NULL;
    }
}
