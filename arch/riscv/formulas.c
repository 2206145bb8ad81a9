#include "arch/riscv/formulas.h"

#include "arch/formula.h"

const struct method sifive_u74 = {
    .name = "sifive-u74",
    .style = STYLE_STALLS,
    .compute = formula_stall_ratios,
    .events = {{"icache_itim_busy", 1, .part = PART_STALL_INSTRUCTION_CACHE},
               {"dcache_dtim_busy", 1, .part = PART_STALL_DATA_CACHE}},
};

const struct method thead_c9xx = {
    .name = "thead-c9xx",
    .style = STYLE_STALLS,
    .compute = formula_stall_ratios,
    .events = {{"ifu_stalled_cycle", 1, .part = PART_STALL_FRONTEND},
               {"idu_stalled_cycle", 1, .part = PART_STALL_BACKEND}},
};
