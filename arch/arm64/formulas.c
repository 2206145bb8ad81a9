/* Arm's topdown methodology for Neoverse, and Ampere's and NVIDIA's variants of it. */
#include "arch/arm64/formulas.h"

#include "arch/formula.h"

struct adjustments {
    /* Cycles that the frontend and backend events count, but that a mispredict caused. */
    double frontend_recovery, backend_recovery;
    double false_stalls; /* slots that stall_slot and stall_slot_frontend count in error */
};

static struct slot_shares add_level1(struct formula *f, struct adjustments adjust)
{
    double slots = f->width * f->cycles;
    double frontend = (formula_count(f, "stall_slot_frontend") - adjust.false_stalls) / slots;
    double backend = formula_count(f, "stall_slot_backend") / slots;
    double stalled = (formula_count(f, "stall_slot") - adjust.false_stalls) / slots;
    /* It is a spare, so it may be missing, or stay at 0 behind a hypervisor's filter. */
    double used = 1 - (formula_count(f, "stall_slot") > 0 ? stalled : frontend + backend);
    double kept = formula_count(f, "op_retired") / formula_count(f, "op_spec");
    struct slot_shares shares = {
        .retiring = used * kept,
        .bad_speculation =
            used * (1 - kept) + (adjust.frontend_recovery + adjust.backend_recovery) / f->cycles,
        .frontend_bound = frontend - adjust.frontend_recovery / f->cycles,
        .backend_bound = backend - adjust.backend_recovery / f->cycles,
    };

    formula_add_level1(f, slots, shares);
    return shares;
}

static void compute_slots(struct formula *f)
{
    add_level1(f, (struct adjustments){0});
}

static void compute_v1(struct formula *f)
{
    add_level1(f, (struct adjustments){4 * formula_correction(f, "br_mis_pred"), 0, 0});
}

static void compute_n2(struct formula *f)
{
    double mispredicts = formula_correction(f, "br_mis_pred");

    add_level1(f, (struct adjustments){mispredicts, 3 * mispredicts, 0});
}

static void compute_n2_erratum(struct formula *f)
{
    double mispredicts = formula_correction(f, "br_mis_pred");

    add_level1(f, (struct adjustments){mispredicts, 3 * mispredicts, f->cycles});
}

/* Arm gives level 2 as shares of stalled cycles, which split the parent's slots here. */
static void add_level2(struct formula *f, struct slot_shares shares)
{
    formula_split(f, PART_FETCH_LATENCY,
                  shares.frontend_bound *
                      formula_fraction(formula_count(f, "stall_frontend_membound"),
                                       formula_count(f, "stall_frontend")));
    formula_split(f, PART_MEMORY_BOUND,
                  shares.backend_bound *
                      formula_fraction(formula_count(f, "stall_backend_membound"),
                                       formula_count(f, "stall_backend")));
}

static void compute_n3(struct formula *f)
{
    double flushes = formula_correction(f, "stall_frontend_flush");

    add_level2(f, add_level1(f, (struct adjustments){flushes, 0, 0}));
}

#define STALLS "stall_slot_backend", "stall_slot_frontend"
/* clang-format off */
#define LEVEL1 \
    {"op_retired", 1}, \
    {"op_spec", 1}, \
    {"stall_slot_frontend", 1}, \
    {"stall_slot_backend", 1}
#define LEVEL2 \
    {"stall_backend_membound", 2, .part = PART_MEMORY_BOUND}, \
    {"stall_backend", 2, .part = PART_MEMORY_BOUND}, \
    {"stall_frontend_membound", 2, .part = PART_FETCH_LATENCY}, \
    {"stall_frontend", 2, .part = PART_FETCH_LATENCY}
#define NEOVERSE_EVENTS \
    LEVEL1, \
    {"br_mis_pred", 1, ROLE_CORRECTION}, \
    {"stall_slot", 1, ROLE_SPARE}
/* clang-format on */

const struct method arm_slots = {
    .name = "arm-slots",
    .compute = compute_slots,
    .needs_width = true,
    .witnesses = {STALLS},
    .events = {LEVEL1, {"stall_slot", 1, ROLE_SPARE}},
};

const struct method arm_v1 = {
    .name = "arm-v1",
    .compute = compute_v1,
    .needs_width = true,
    .witnesses = {STALLS},
    .events = {NEOVERSE_EVENTS},
};

const struct method arm_n2 = {
    .name = "arm-n2",
    .compute = compute_n2,
    .needs_width = true,
    .witnesses = {STALLS},
    .events = {NEOVERSE_EVENTS},
};

const struct method arm_n2_erratum = {
    .name = "arm-n2-erratum",
    .compute = compute_n2_erratum,
    .needs_width = true,
    .witnesses = {STALLS},
    .events = {NEOVERSE_EVENTS},
};

const struct method arm_n3 = {
    .name = "arm-n3",
    .compute = compute_n3,
    .needs_width = true,
    .witnesses = {STALLS},
    .events = {LEVEL1,
               {"stall_frontend_flush", 1, ROLE_CORRECTION},
               LEVEL2,
               {"stall_slot", 1, ROLE_SPARE}},
};

#define OWN_FRONTEND_STALLS "stall_slot_frontend_without_mispred"

/* A thread has half the slots while the core runs two, so slots are counted, not derived. */
static void compute_t410(struct formula *f)
{
    double slots = formula_count(f, "cpu_slot");
    double stalled = formula_count(f, "stall_slot") / slots;
    double backend = formula_count(f, "stall_slot_backend") / slots;
    double own = formula_count(f, OWN_FRONTEND_STALLS);
    double frontend = own > 0 ? own / slots : stalled - backend;
    double retiring = (1 - stalled) * formula_count(f, "op_retired") / formula_count(f, "op_spec");
    struct slot_shares shares = {retiring, 1 - retiring - frontend - backend, frontend, backend};

    formula_add_level1(f, slots, shares);
    add_level2(f, shares);
}

const struct method nvidia_t410 = {
    .name = "nvidia-t410",
    .compute = compute_t410,
    .witnesses = {"stall_slot"},
    .events = {{"cpu_slot", 1},
               {"stall_slot", 1},
               {"stall_slot_backend", 1},
               {"op_retired", 1},
               {"op_spec", 1},
               {OWN_FRONTEND_STALLS, 1, ROLE_CORRECTION},
               LEVEL2},
};

/* Erratum AC03_CPU_29 spoils the events that count frontend stalls. */
static void compute_ampere(struct formula *f)
{
    double slots = f->width * f->cycles;
    double retired = formula_count(f, "op_retired"), issued = formula_count(f, "op_spec");
    double backend = formula_count(f, "stall_slot_backend");
    double memory = formula_count(f, "stall_backend_cache") + formula_count(f, "stall_backend_tlb");

    formula_add_level1(f, slots,
                       (struct slot_shares){retired / slots, (issued - retired) / slots,
                                            1 - (issued + backend) / slots, backend / slots});
    formula_split(f, PART_MEMORY_BOUND, memory / f->cycles);
}

const struct method ampere_one = {
    .name = "ampere-one",
    .compute = compute_ampere,
    .needs_width = true,
    .witnesses = {"stall_slot_backend"},
    .events = {{"op_retired", 1},
               {"op_spec", 1},
               {"stall_slot_backend", 1},
               {"stall_backend_cache", 2, .part = PART_MEMORY_BOUND},
               {"stall_backend_tlb", 2, .part = PART_MEMORY_BOUND, .pace = PACE_RARE}},
};

const struct method ampere_stalls = {
    .name = "ampere-stalls",
    .style = STYLE_STALLS,
    .compute = formula_stall_ratios,
    .events = {{"stalled-cycles-backend", 1, .part = PART_STALL_BACKEND}},
};
