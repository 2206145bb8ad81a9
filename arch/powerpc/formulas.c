/* POWER has no slots. It accounts for cycles by what the oldest instruction was waiting for. */
#include "arch/powerpc/formulas.h"

#include "arch/formula.h"

static void compute_stack(struct formula *f)
{
    double instructions = formula_count(f, "instructions"), other = f->cycles;

    if (!(f->cycles > 0))
        return;
    for (const struct method_event *event = f->method->events; event->name; event++) {
        double cycles = formula_count(f, event->name);

        formula_add_part(f, event->part, cycles / instructions);
        if (event->level == 1)
            other -= cycles;
    }
    formula_add_part(f, PART_CPI_OTHER, other / instructions);
}

const struct method power8_stack = {
    .name = "power8",
    .compute = compute_stack,
    .extra_part = PART_CPI_OTHER,
    .events = {{"pm_gct_noslot_cyc", 1, .part = PART_CPI_NOTHING_DISPATCHED},
               {"pm_cmplu_stall", 1, .part = PART_CPI_COMPLETION_STALL},
               {"pm_ntcg_all_fin", 1, .part = PART_CPI_ALL_FINISHED},
               {"pm_grp_cmpl", 1, .part = PART_CPI_COMPLETING}},
};

/* All of level 1 needs PMC1, so it always rotates. Each detail fits beside its parent. */
const struct method power9_stack = {
    .name = "power9",
    .compute = compute_stack,
    .extra_part = PART_CPI_OTHER,
    .events = {{"pm_ict_noslot_cyc", 1, .part = PART_CPI_NOTHING_DISPATCHED},
               {"pm_ict_noslot_br_mpred", 2, .part = PART_CPI_FETCH_MISPREDICTS},
               {"pm_cmplu_stall", 1, .part = PART_CPI_COMPLETION_STALL},
               {"pm_cmplu_stall_lsu", 2, .part = PART_CPI_LOAD_STORE},
               {"pm_cmplu_stall_thrd", 1, .part = PART_CPI_THREAD_BLOCKED},
               {"pm_1plus_ppc_cmpl", 1, .part = PART_CPI_COMPLETING}},
};

const struct method power10_stack = {
    .name = "power10",
    .compute = compute_stack,
    .extra_part = PART_CPI_OTHER,
    .events = {{"pm_disp_stall_cyc", 1, .part = PART_CPI_DISPATCH_STALL},
               {"pm_disp_stall_br_mpred", 2, .part = PART_CPI_DISPATCH_MISPREDICTS},
               {"pm_issue_stall", 1, .part = PART_CPI_ISSUE_STALL},
               {"pm_exec_stall", 1, .part = PART_CPI_EXECUTION_STALL},
               {"pm_cmpl_stall", 1, .part = PART_CPI_COMPLETION_STALL}},
};
