/* 32-bit Arm and Thumb, which print alike. Any instruction can have a condition, and any that
 * writes to pc is a branch. */
#include "arch/instructions.h"

#define IF "@(eq|ne|hs|lo|mi|pl|vs|vc|hi|ls|ge|lt|gt|le)"
#define WIDTH "?(.[wn]) "

/* clang-format off */
#define MAYBE_CONDITIONAL(mnemonic, operands, kind, traits) \
    {mnemonic WIDTH operands, {kind, traits}}, \
    {mnemonic IF WIDTH operands, {kind, (traits) | BRANCH_CONDITIONAL}}
/* clang-format on */

static const struct instruction_rule rules[] = {
    MAYBE_CONDITIONAL("bx", "lr ", INSTRUCTION_RETURN, 0),
    MAYBE_CONDITIONAL("@(mov|sub)?(s)", "pc, lr[ ,]*", INSTRUCTION_RETURN, 0),
    MAYBE_CONDITIONAL("@(pop|ldm?([id][ab]))", "*pc}*", INSTRUCTION_RETURN, 0),
    MAYBE_CONDITIONAL("ldr", "pc, \\[sp\\], *", INSTRUCTION_RETURN, 0),
    MAYBE_CONDITIONAL("bl?(x)", "0x*", INSTRUCTION_CALL, 0),
    MAYBE_CONDITIONAL("blx", "*", INSTRUCTION_CALL, BRANCH_INDIRECT),
    MAYBE_CONDITIONAL("b", "*", INSTRUCTION_JUMP, 0),
    MAYBE_CONDITIONAL("@(bx|tb[bh])", "*", INSTRUCTION_JUMP, BRANCH_INDIRECT),
    MAYBE_CONDITIONAL("@(ldr|mov|add|sub)", "pc, *", INSTRUCTION_JUMP, BRANCH_INDIRECT),
    {"cb?(n)z *", {INSTRUCTION_JUMP, BRANCH_CONDITIONAL}},
    {0},
};

/* Only a file with all its symbols says where each of the two is used. */
const struct instruction_set arm_instructions = {
    .name = "Arm",
    .rules = rules,
    .comment = "@ ",
    .objdump_option = "--triple=armv8a",
};

const struct instruction_set thumb_instructions = {
    .name = "Thumb",
    .rules = rules,
    .comment = "@ ",
    .objdump_option = "--triple=thumbv8a",
};
