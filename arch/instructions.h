/* What an instruction does to the flow of control, from its text as llvm-objdump prints it. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum instruction_kind {
    INSTRUCTION_PLAIN,
    INSTRUCTION_JUMP,
    INSTRUCTION_CALL,
    INSTRUCTION_RETURN,
};

enum branch_trait {
    BRANCH_CONDITIONAL = 1 << 0,
    BRANCH_INDIRECT = 1 << 1,   /* a jump or call whose target isn't in the instruction */
    BRANCH_DELAY_SLOT = 1 << 2, /* the next instruction runs before the branch takes effect */
};

struct instruction_class {
    enum instruction_kind kind;
    unsigned traits;
};

/* An extended pattern of fnmatch(3) over "MNEMONIC OPERANDS ", with single spaces and one last. */
struct instruction_rule {
    const char *pattern;
    struct instruction_class class;
};

#define STUB_ALIGNMENT 4

struct instruction_set {
    const char *name;
    /* The first match counts. They end with a NULL pattern. */
    const struct instruction_rule *rules;
    const char *const *prefixes; /* skipped first, each with its space; may be NULL */
    const char *comment;         /* what starts the disassembler's remarks, or NULL */
    const char *objdump_option;  /* such as for extensions that the file may not declare, or NULL */
    /* Where a direct branch goes if its last operand is printed in decimal rather than as a hex
     * address. NULL where it never is. */
    uint64_t (*decimal_target)(const char *text, uint64_t address, int64_t operand);
    /* If `code` starts a PLT stub, gives the table slot that it jumps through and returns the bytes
     * read, a multiple of STUB_ALIGNMENT; otherwise 0. NULL where stubs aren't of that form. */
    size_t (*read_stub)(const uint8_t *code, size_t size, uint64_t address, uint64_t *slot);
};

extern const struct instruction_set x86_instructions, arm64_instructions, arm_instructions,
    thumb_instructions, riscv_instructions, powerpc_instructions, mips_instructions,
    mips_r6_instructions, generic_instructions;

/* By e_machine and e_flags of the ELF header. Never NULL. */
const struct instruction_set *instruction_set_for(unsigned machine, unsigned flags);
struct instruction_class instruction_classify(const struct instruction_set *set, const char *text);
