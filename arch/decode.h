/* An instruction's length and what it does to the flow of control, from its bytes. This is enough
 * to find a function's returns on a machine that has no disassembler. */
#pragma once

#include <stdbool.h>

#include "arch/instructions.h"

struct decoded {
    size_t length;
    struct instruction_class class;
    uint64_t target;     /* of a direct jump or call */
    bool leaves_by_slot; /* an indirect jump that is a tail call for certain, not a switch */
    bool is_nop;
    bool is_misread;  /* by the kernel under a probe, which then skips it or jumps */
    uint64_t literal; /* the address of a constant that it loads from beside the code, or 0 */
    bool is_emulated; /* by the kernel under a probe, which spares it a second trap */
};

/* False if `code` starts with no known instruction, or ends inside one. */
typedef bool (*decoder)(const uint8_t *code, size_t size, uint64_t address, struct decoded *out);

bool x86_decode(const uint8_t *code, size_t size, uint64_t address, struct decoded *out);
bool arm64_decode(const uint8_t *code, size_t size, uint64_t address, struct decoded *out);
bool riscv_decode(const uint8_t *code, size_t size, uint64_t address, struct decoded *out);
bool powerpc_decode(const uint8_t *code, size_t size, uint64_t address, struct decoded *out);

/* For 64-bit code, by e_machine of the ELF header; or NULL. */
decoder decoder_for(unsigned machine);

/* The lowest `width` bits of `field`, as a signed number. */
static inline int64_t decode_signed(uint64_t field, unsigned width)
{
    return (int64_t)(field << (64 - width)) >> (64 - width);
}
