#include "arch/mips/formulas.h"

#include "arch/formula.h"

const struct method mips_24k = {
    .name = "mips-24k",
    .style = STYLE_STALLS,
    .compute = formula_stall_ratios,
    .events = {{"stalls", 1, .part = PART_STALL_ANY},
               {"ifu_stalls", 1, .part = PART_STALL_FRONTEND},
               {"alu_stalls", 1, .part = PART_STALL_ARITHMETIC},
               {"dcache_miss_cycles", 1, .part = PART_STALL_DATA_CACHE},
               {"mispredict_stalls", 1, .part = PART_STALL_BRANCH_MISPREDICTS}},
};

const struct method mips_74k = {
    .name = "mips-74k",
    .style = STYLE_STALLS,
    .compute = formula_stall_ratios,
    .events = {{"no_insn_cycles", 1, .part = PART_STALL_ANY},
               {"icache_miss_stalls", 1, .part = PART_STALL_INSTRUCTION_CACHE},
               {"redirect_stalls", 1, .part = PART_STALL_BRANCH_MISPREDICTS}},
};
