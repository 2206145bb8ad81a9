/* The code that QEMU's translator emits for the model. Included in the translator itself. */
#pragma once

#include "hooks.h"

#define PMU_FIELD(name) tcg_env, offsetof(CPUX86State, pmu_##name)

static void emit_block_start(DisasContextBase *block)
{
    int class = pmu_code_class(CPL(container_of(block, DisasContext, base)), block->pc_first);

    gen_helper_pmu_block(tcg_env, tcg_constant_i32(class));
}

static void emit_instruction_start(DisasContextBase *block)
{
    tcg_gen_st_i32(tcg_constant_i32(block->num_insns), PMU_FIELD(retired));
}

static void emit_branch(DisasContext *s, int kind, TCGv to)
{
    tcg_gen_st_i32(tcg_constant_i32(kind), PMU_FIELD(branch));
    tcg_gen_st_tl(eip_cur_tl(s), PMU_FIELD(from));
    tcg_gen_st_tl(to, PMU_FIELD(to));
}

static void emit_relative_branch(DisasContext *s, int kind, target_long distance)
{
    TCGv to = tcg_temp_new();

    tcg_gen_addi_tl(to, eip_next_tl(s), distance);
    emit_branch(s, kind, to);
}
