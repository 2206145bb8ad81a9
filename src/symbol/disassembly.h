/* Functions of a binary as classified instructions, from llvm-objdump. */
#pragma once

#include "symbol/binary.h"

#define DISASSEMBLY_MAX_BYTES (4 << 20)

struct instruction {
    uint64_t address;
    char *text;     /* untrusted; with single spaces, and without the target or any remark */
    char *variable; /* untrusted; the symbol that an operand points to, or NULL */
    struct instruction_class class;
    bool has_target, in_delay_slot;
    uint64_t target;
};

struct disassembly {
    struct instruction *instructions;
    size_t count, capacity;
};

/* Appends the instructions of `symbol`, which must lie after every instruction added before. */
int disassembly_add(struct disassembly *disassembly, const struct binary *binary,
                    const struct symbol *symbol, struct failure *failure);
void disassembly_release(struct disassembly *disassembly);
/* How many instructions start at or before `address`. */
size_t disassembly_count_up_to(const struct disassembly *disassembly, uint64_t address);
