/* What QEMU calls in the model. ../model_hooks.py adds the calls. */
#pragma once

/* Intel's branch types (IA32_LBR_x_INFO[59:56]), plus one so that 0 is "no branch". */
enum {
    BRANCH_JCC = 1,
    BRANCH_JMP_IND,
    BRANCH_JMP_REL,
    BRANCH_CALL_IND,
    BRANCH_CALL_REL,
    BRANCH_RET
};

int pmu_code_class(int cpl, uint64_t pc);
void pmu_cpuid(CPUX86State *env, uint32_t leaf, uint32_t subleaf, uint32_t *eax, uint32_t *ebx,
               uint32_t *ecx, uint32_t *edx);
bool pmu_rdmsr(CPUX86State *env, uint32_t msr, uint64_t *value);
bool pmu_wrmsr(CPUX86State *env, uint32_t msr, uint64_t value, uintptr_t ra);
