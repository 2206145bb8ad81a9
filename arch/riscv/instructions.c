/* RISC-V. Compressed instructions print as their full forms, and the link register tells a call
 * from a jump: the disassembler shows "j" and "jr" when it is zero. */
#include "arch/instructions.h"

#include <string.h>

static const struct instruction_rule rules[] = {
    {"?([msu])ret *", {INSTRUCTION_RETURN, 0}},
    {"jalr *", {INSTRUCTION_CALL, BRANCH_INDIRECT}},
    {"jal *", {INSTRUCTION_CALL, 0}},
    {"jr *", {INSTRUCTION_JUMP, BRANCH_INDIRECT}},
    {"j *", {INSTRUCTION_JUMP, 0}},
    {"b@(eq|ne|lt|ge|gt|le)?([uz]) *", {INSTRUCTION_JUMP, BRANCH_CONDITIONAL}},
    {0},
};

/* auipc t3, upper; ld or lw t3, lower(t3) */
static size_t read_stub(const uint8_t *code, size_t size, uint64_t address, uint64_t *slot)
{
    uint32_t words[2];

    if (size < sizeof(words))
        return 0;
    memcpy(words, code, sizeof(words));
    uint32_t auipc = words[0], ld = words[1];
    if ((auipc & 0xfff) != 0xe17 || (ld & 0xfefff) != 0xe2e03)
        return 0;
    *slot = address + (int32_t)(auipc & 0xfffff000) + ((int32_t)ld >> 20);
    return sizeof(words);
}

const struct instruction_set riscv_instructions = {
    .name = "RISC-V",
    .rules = rules,
    .objdump_option = "--mattr=+m,+a,+f,+d,+c,+v,+zba,+zbb,+zbs",
    .read_stub = read_stub,
};
