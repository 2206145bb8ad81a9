/* Intel's top-down microarchitecture analysis, and AMD's pipeline utilisation. */
#include "arch/x86/formulas.h"

#include "arch/formula.h"

#define DROPPED "int_misc.uop_dropping"
#define CLEARS "int_misc.clears_count"
#define NONE_DELIVERED "idq_uops_not_delivered.cycles_0_uops_deliv.core"
#define MISPREDICTS "br_misp_retired.all_branches"
#define MACHINE_CLEARS "machine_clears.count"

/* The metrics register has 8 bits a field, so its four fields add up to within 2% of the slots. */
#define METRICS_TOLERANCE 0.1
/* How far counted slots may exceed those that the cycles hold, as by errors of scaling. */
#define SLOTS_TOLERANCE 1.5
#define WIDEST_CORE 12 /* stands in for a width that isn't published */

/* Level 2 before Golden Cove, whose other two pairs would take five more counters. */
static void add_early_level2(struct formula *f, double slots, double bad_speculation)
{
    double mispredicts = formula_count(f, MISPREDICTS);
    double flushes = mispredicts + formula_count(f, MACHINE_CLEARS);
    double starved = f->width * formula_count(f, NONE_DELIVERED);

    formula_split(f, PART_BRANCH_MISPREDICTS,
                  bad_speculation * formula_fraction(mispredicts, flushes));
    formula_split(f, PART_FETCH_LATENCY, (starved - formula_correction(f, DROPPED)) / slots);
}

static struct slot_shares shares_from_issue(double slots, double issued, double retired,
                                            double fetch_bubbles, double recovery_bubbles)
{
    return (struct slot_shares){
        .retiring = retired / slots,
        .bad_speculation = (issued - retired + recovery_bubbles) / slots,
        .frontend_bound = fetch_bubbles / slots,
        .backend_bound = 1 - (issued + recovery_bubbles + fetch_bubbles) / slots,
    };
}

static void compute_sandybridge(struct formula *f)
{
    double slots = f->width * f->cycles;
    struct slot_shares shares = shares_from_issue(
        slots, formula_count(f, "uops_issued.any"), formula_count(f, "uops_retired.retire_slots"),
        formula_count(f, "idq_uops_not_delivered.core"),
        f->width * formula_count(f, "int_misc.recovery_cycles"));

    formula_add_level1(f, slots, shares);
    add_early_level2(f, slots, shares.bad_speculation);
}

const struct method intel_sandybridge = {
    .name = "intel-sandybridge",
    .compute = compute_sandybridge,
    .needs_width = true,
    .blind_to_sibling = true,
    .witnesses = {"uops_retired.retire_slots"},
    .events = {{"uops_issued.any", 1},
               {"uops_retired.retire_slots", 1},
               {"idq_uops_not_delivered.core", 1},
               {"int_misc.recovery_cycles", 1},
               {MISPREDICTS, 2, .part = PART_BRANCH_MISPREDICTS},
               {MACHINE_CLEARS, 2, .part = PART_BRANCH_MISPREDICTS, .pace = PACE_RARE},
               {NONE_DELIVERED, 2, .part = PART_FETCH_LATENCY}},
};

static void compute_total_slots(struct formula *f)
{
    double slots = formula_count(f, "topdown-total-slots");

    formula_add_level1(f, slots,
                       shares_from_issue(slots, formula_count(f, "topdown-slots-issued"),
                                         formula_count(f, "topdown-slots-retired"),
                                         formula_count(f, "topdown-fetch-bubbles"),
                                         formula_correction(f, "topdown-recovery-bubbles")));
}

const struct method intel_total_slots = {
    .name = "intel-total-slots",
    .compute = compute_total_slots,
    .blind_to_sibling = true,
    .witnesses = {"topdown-slots-retired"},
    .events = {{"topdown-total-slots", 1},
               {"topdown-slots-issued", 1},
               {"topdown-slots-retired", 1},
               {"topdown-fetch-bubbles", 1},
               {"topdown-recovery-bubbles", 1, ROLE_WHERE_OFFERED}},
};

/* Dropped operations count as frontend stalls, and Ice Lake misses 5 backend slots per clear. */
static struct slot_shares correct_shares(const struct formula *f, double slots, double retiring,
                                         double frontend, double backend)
{
    frontend -= formula_correction(f, DROPPED) / slots;
    backend += 5 * formula_correction(f, CLEARS) / slots;
    return (struct slot_shares){retiring, 1 - retiring - frontend - backend, frontend, backend};
}

static double count_slots(const struct formula *f)
{
    return fmax(formula_count(f, "slots"), formula_count(f, "topdown.slots_p"));
}

static struct slot_shares add_plain_level1(struct formula *f, const char *frontend_event)
{
    double slots = count_slots(f);
    struct slot_shares shares =
        correct_shares(f, slots, formula_count(f, "uops_retired.slots") / slots,
                       formula_count(f, frontend_event) / slots,
                       formula_count(f, "topdown.backend_bound_slots") / slots);

    /* Linux may add a huge step to the fixed counter, which would all be bad speculation. */
    f->result->invalid = slots > SLOTS_TOLERANCE * (f->width ?: WIDEST_CORE) * f->cycles;
    formula_add_level1(f, slots, shares);
    return shares;
}

static void add_plain_level2(struct formula *f, double fetch_latency)
{
    double slots = count_slots(f);

    formula_split(f, PART_HEAVY_OPERATIONS, formula_count(f, "uops_retired.heavy") / slots);
    formula_split(f, PART_BRANCH_MISPREDICTS,
                  formula_count(f, "topdown.br_mispredict_slots") / slots);
    formula_split(f, PART_FETCH_LATENCY, fetch_latency);
    formula_split(f, PART_MEMORY_BOUND, formula_count(f, "topdown.memory_bound_slots") / slots);
}

static void compute_icelake(struct formula *f)
{
    struct slot_shares shares = add_plain_level1(f, "idq_uops_not_delivered.core");

    add_early_level2(f, count_slots(f), shares.bad_speculation);
}

static void compute_goldencove(struct formula *f)
{
    double starved = f->width * formula_count(f, NONE_DELIVERED);

    add_plain_level1(f, "idq_uops_not_delivered.core");
    add_plain_level2(f, (starved - formula_correction(f, DROPPED)) / count_slots(f));
}

static void compute_lioncove(struct formula *f)
{
    add_plain_level1(f, "idq_bubbles.core");
    add_plain_level2(f, formula_count(f, "idq_bubbles.fetch_latency") / f->cycles);
}

/* A KVM guest has no fixed counter for slots. */
/* clang-format off */
#define PLAIN_LEVEL1 \
    {"slots", 1, .otherwise = "topdown.slots_p"}, \
    {"uops_retired.slots", 1}, \
    {"topdown.backend_bound_slots", 1}
#define PLAIN_LEVEL2 \
    {"uops_retired.heavy", 2, .part = PART_HEAVY_OPERATIONS, .pace = PACE_IN_KERNEL}, \
    {"topdown.br_mispredict_slots", 2, .part = PART_BRANCH_MISPREDICTS}, \
    {"topdown.memory_bound_slots", 2, .part = PART_MEMORY_BOUND}
/* clang-format on */

const struct method intel_icelake = {
    .name = "intel-icelake",
    .compute = compute_icelake,
    .needs_width = true,
    .witnesses = {"topdown.backend_bound_slots", "idq_uops_not_delivered.core"},
    .events = {PLAIN_LEVEL1,
               {"idq_uops_not_delivered.core", 1},
               {CLEARS, 1, ROLE_CORRECTION},
               {DROPPED, 1, ROLE_CORRECTION},
               {MISPREDICTS, 2, .part = PART_BRANCH_MISPREDICTS},
               {MACHINE_CLEARS, 2, .part = PART_BRANCH_MISPREDICTS, .pace = PACE_RARE},
               {NONE_DELIVERED, 2, .part = PART_FETCH_LATENCY}},
};

const struct method intel_goldencove = {
    .name = "intel-goldencove",
    .compute = compute_goldencove,
    .needs_width = true,
    .witnesses = {"topdown.backend_bound_slots", "idq_uops_not_delivered.core"},
    .events = {PLAIN_LEVEL1,
               {"idq_uops_not_delivered.core", 1},
               {DROPPED, 1, ROLE_CORRECTION},
               PLAIN_LEVEL2,
               {NONE_DELIVERED, 2, .part = PART_FETCH_LATENCY}},
};

const struct method intel_lioncove = {
    .name = "intel-lioncove",
    .compute = compute_lioncove,
    .witnesses = {"topdown.backend_bound_slots", "idq_bubbles.core"},
    .events = {PLAIN_LEVEL1,
               {"idq_bubbles.core", 1},
               PLAIN_LEVEL2,
               {"idq_bubbles.fetch_latency", 2, .part = PART_FETCH_LATENCY}},
};

static double sum_of_metrics(const struct formula *f)
{
    return formula_count(f, "topdown-retiring") + formula_count(f, "topdown-bad-spec") +
           formula_count(f, "topdown-fe-bound") + formula_count(f, "topdown-be-bound");
}

static struct slot_shares shares_of_metrics(const struct formula *f, double whole)
{
    return (struct slot_shares){
        .retiring = formula_count(f, "topdown-retiring") / whole,
        .bad_speculation = formula_count(f, "topdown-bad-spec") / whole,
        .frontend_bound = formula_count(f, "topdown-fe-bound") / whole,
        .backend_bound = formula_count(f, "topdown-be-bound") / whole,
    };
}

static void compute_slots(struct formula *f)
{
    double slots = formula_count(f, "slots"), sum = sum_of_metrics(f);

    /* Dividing by the sum cancels the register's rounding, but would also hide a contradiction. */
    f->result->invalid = fabs(sum / slots - 1) > METRICS_TOLERANCE;

    double whole = f->result->invalid ? slots : sum;
    struct slot_shares shares = shares_of_metrics(f, whole);
    if (!f->result->invalid)
        shares =
            correct_shares(f, slots, shares.retiring, shares.frontend_bound, shares.backend_bound);
    formula_add_level1(f, slots, shares);
    formula_split(f, PART_HEAVY_OPERATIONS, formula_count(f, "topdown-heavy-ops") / whole);
    formula_split(f, PART_BRANCH_MISPREDICTS, formula_count(f, "topdown-br-mispredict") / whole);
    formula_split(f, PART_FETCH_LATENCY,
                  formula_count(f, "topdown-fetch-lat") / whole -
                      formula_correction(f, DROPPED) / slots);
    formula_split(f, PART_MEMORY_BOUND, formula_count(f, "topdown-mem-bound") / whole);
}

/* clang-format off */
#define METRICS_LEVEL1 \
    {"topdown-retiring", 1}, \
    {"topdown-bad-spec", 1}, \
    {"topdown-fe-bound", 1}, \
    {"topdown-be-bound", 1}
#define METRICS_LEVEL2 \
    {"topdown-heavy-ops", 2, .part = PART_HEAVY_OPERATIONS}, \
    {"topdown-br-mispredict", 2, .part = PART_BRANCH_MISPREDICTS}, \
    {"topdown-fetch-lat", 2, .part = PART_FETCH_LATENCY}, \
    {"topdown-mem-bound", 2, .part = PART_MEMORY_BOUND}
/* clang-format on */

const struct method intel_slots = {
    .name = "intel-slots",
    .style = STYLE_SLOTS,
    .compute = compute_slots,
    .events = {{"slots", 1}, METRICS_LEVEL1, METRICS_LEVEL2},
};

const struct method intel_slots_icelake = {
    .name = "intel-slots-icelake",
    .style = STYLE_SLOTS,
    .compute = compute_slots,
    .events = {{"slots", 1},
               METRICS_LEVEL1,
               {CLEARS, 1, ROLE_CORRECTION},
               {DROPPED, 1, ROLE_CORRECTION}},
};

const struct method intel_slots_goldencove = {
    .name = "intel-slots-goldencove",
    .style = STYLE_SLOTS,
    .compute = compute_slots,
    .events = {{"slots", 1}, METRICS_LEVEL1, METRICS_LEVEL2, {DROPPED, 1, ROLE_CORRECTION}},
};

/* E-cores use the names of the metrics for ordinary counters. */
static void compute_atom(struct formula *f)
{
    formula_add_level1(f, sum_of_metrics(f), shares_of_metrics(f, sum_of_metrics(f)));
}

static void add_atom_levels(struct formula *f, double slots, struct slot_shares shares)
{
    double core_bound = formula_count(f, "topdown_be_bound.alloc_restrictions") / slots;

    formula_add_level1(f, slots, shares);
    formula_split(f, PART_BRANCH_MISPREDICTS,
                  formula_count(f, "topdown_bad_speculation.mispredict") / slots);
    formula_split(f, PART_FETCH_LATENCY,
                  formula_count(f, "topdown_fe_bound.frontend_latency") / slots);
    formula_split(f, PART_RESOURCE_BOUND, shares.backend_bound - core_bound);
}

static void compute_gracemont(struct formula *f)
{
    double slots = f->width * f->cycles;
    struct slot_shares shares = shares_of_metrics(f, slots);

    shares.bad_speculation = 1 - shares.retiring - shares.frontend_bound - shares.backend_bound;
    add_atom_levels(f, slots, shares);
}

static void compute_crestmont(struct formula *f)
{
    double slots = f->width * f->cycles;

    add_atom_levels(f, slots, shares_of_metrics(f, slots));
}

/* clang-format off */
#define ATOM_LEVEL2 \
    {"topdown_bad_speculation.mispredict", 2, .part = PART_BRANCH_MISPREDICTS}, \
    {"topdown_fe_bound.frontend_latency", 2, .part = PART_FETCH_LATENCY}, \
    {"topdown_be_bound.alloc_restrictions", 2, .part = PART_RESOURCE_BOUND}
/* clang-format on */

const struct method intel_atom = {
    .name = "intel-atom",
    .compute = compute_atom,
    .unless = "slots",
    .witnesses = {"topdown-be-bound", "topdown-fe-bound"},
    .events = {METRICS_LEVEL1},
};

const struct method intel_gracemont = {
    .name = "intel-gracemont",
    .compute = compute_gracemont,
    .needs_width = true,
    .witnesses = {"topdown-be-bound", "topdown-fe-bound"},
    .events = {{"topdown-retiring", 1},
               {"topdown-fe-bound", 1},
               {"topdown-be-bound", 1},
               ATOM_LEVEL2},
};

const struct method intel_crestmont = {
    .name = "intel-crestmont",
    .compute = compute_crestmont,
    .needs_width = true,
    .events = {METRICS_LEVEL1, ATOM_LEVEL2},
};

#define ZEN_FRONTEND "de_no_dispatch_per_slot.no_ops_from_frontend"
#define ZEN_BACKEND "de_no_dispatch_per_slot.backend_stalls"
#define ZEN_SIBLING "de_no_dispatch_per_slot.smt_contention"
#define ZEN_STARVED "de_no_dispatch_per_slot.no_ops_from_frontend_cycles"

static void add_zen_levels(struct formula *f, const char *resync_event)
{
    double slots = f->width * f->cycles, retired = formula_count(f, "ex_ret_ops");
    double sibling = formula_count(f, ZEN_SIBLING) / slots;
    double mispredicts = formula_count(f, "ex_ret_brn_misp");
    double flushes = mispredicts + formula_count(f, resync_event);
    struct slot_shares shares = {
        .retiring = retired / slots,
        .bad_speculation = (formula_count(f, "de_src_op_disp.all") - retired) / slots,
        .frontend_bound = formula_count(f, ZEN_FRONTEND) / slots,
        .backend_bound = formula_count(f, ZEN_BACKEND) / slots,
    };

    if (isnan(sibling))
        sibling = 1 - shares.retiring - shares.bad_speculation - shares.frontend_bound -
                  shares.backend_bound;
    formula_add_level1(f, slots, shares);
    formula_add_part(f, PART_SMT_CONTENTION, sibling);
    formula_split(f, PART_HEAVY_OPERATIONS, formula_count(f, "ex_ret_ucode_ops") / slots);
    formula_split(f, PART_BRANCH_MISPREDICTS,
                  shares.bad_speculation * formula_fraction(mispredicts, flushes));
    formula_split(f, PART_FETCH_LATENCY, formula_count(f, ZEN_STARVED) / f->cycles);
    formula_split(f, PART_MEMORY_BOUND,
                  shares.backend_bound *
                      formula_fraction(formula_count(f, "ex_no_retire.load_not_complete"),
                                       formula_count(f, "ex_no_retire.not_complete")));
}

static void compute_zen4(struct formula *f)
{
    add_zen_levels(f, "resyncs_or_nc_redirects");
}

static void compute_zen5(struct formula *f)
{
    add_zen_levels(f, "bp_redirects.resync");
}

/* Events that are divided by each other are neighbours, so that they tend to rotate together. */
/* clang-format off */
#define ZEN_EVENTS(resync_event) \
    {"ex_ret_ops", 1}, \
    {"de_src_op_disp.all", 1}, \
    {ZEN_FRONTEND, 1}, \
    {ZEN_BACKEND, 1}, \
    {"ex_no_retire.load_not_complete", 2, .part = PART_MEMORY_BOUND}, \
    {"ex_no_retire.not_complete", 2, .part = PART_MEMORY_BOUND}, \
    {"ex_ret_brn_misp", 2, .part = PART_BRANCH_MISPREDICTS}, \
    {resync_event, 2, .part = PART_BRANCH_MISPREDICTS, .pace = PACE_RARE}, \
    {"ex_ret_ucode_ops", 2, .part = PART_HEAVY_OPERATIONS, .pace = PACE_IN_KERNEL}, \
    {ZEN_STARVED, 2, .part = PART_FETCH_LATENCY}, \
    {ZEN_SIBLING, 1, ROLE_SPARE}
/* clang-format on */

const struct method amd_zen4 = {
    .name = "amd-zen4",
    .compute = compute_zen4,
    .extra_part = PART_SMT_CONTENTION,
    .needs_width = true,
    .witnesses = {ZEN_BACKEND, ZEN_FRONTEND},
    .events = {ZEN_EVENTS("resyncs_or_nc_redirects")},
};

const struct method amd_zen5 = {
    .name = "amd-zen5",
    .compute = compute_zen5,
    .extra_part = PART_SMT_CONTENTION,
    .needs_width = true,
    .witnesses = {ZEN_BACKEND, ZEN_FRONTEND},
    .events = {ZEN_EVENTS("bp_redirects.resync")},
};

/* Without the dispatched operations, bad speculation is among the slots that are left over. */
static struct slot_shares zen_shares_by_remainder(const struct formula *f)
{
    double slots = f->width * f->cycles, retiring = formula_count(f, "ex_ret_ops") / slots;
    double frontend = formula_count(f, ZEN_FRONTEND) / slots;
    double backend = formula_count(f, ZEN_BACKEND) / slots;

    return (struct slot_shares){retiring, 1 - retiring - frontend - backend, frontend, backend};
}

static void compute_zen_whole_core(struct formula *f)
{
    formula_add_level1(f, f->width * f->cycles, zen_shares_by_remainder(f));
    if (f->result->part_count)
        formula_add_part(f, PART_SMT_CONTENTION, 0);
}

static void compute_zen_shared_core(struct formula *f)
{
    formula_add_level1(f, f->width * f->cycles, zen_shares_by_remainder(f));
    for (size_t i = 0; i < f->result->part_count; i++)
        if (f->result->parts[i].part == &part_tree[PART_BAD_SPECULATION])
            f->result->parts[i].part = &part_tree[PART_BAD_SPECULATION_OR_SMT];
}

const struct method amd_zen_whole_core = {
    .name = "amd-zen-whole-core",
    .compute = compute_zen_whole_core,
    .extra_part = PART_SMT_CONTENTION,
    .needs_width = true,
    .needs_whole_core = true,
    .remainder = "bad speculation is what the other parts leave",
    .witnesses = {ZEN_BACKEND, ZEN_FRONTEND},
    .events = {{"ex_ret_ops", 1}, {ZEN_FRONTEND, 1}, {ZEN_BACKEND, 1}},
};

const struct method amd_zen_shared_core = {
    .name = "amd-zen-shared-core",
    .compute = compute_zen_shared_core,
    .extra_part = PART_BAD_SPECULATION_OR_SMT,
    .absent_part = PART_BAD_SPECULATION,
    .needs_width = true,
    .remainder = "bad speculation and SMT contention are shown as one part",
    .witnesses = {ZEN_BACKEND, ZEN_FRONTEND},
    .events = {{"ex_ret_ops", 1}, {ZEN_FRONTEND, 1}, {ZEN_BACKEND, 1}},
};

const struct method amd_zen2 = {
    .name = "amd-zen2",
    .style = STYLE_STALLS,
    .compute = formula_stall_ratios,
    .events = {{"de_dis_uop_queue_empty_di0", 1, .part = PART_STALL_FRONTEND}},
};
