#include <string.h>

#include "arch/decode.h"

#define NOP 0x60000000
#define PREFIX 1
#define BRANCH_IF 16
#define BRANCH 18
#define BRANCH_TO_REGISTER 19
#define TO_LINK 16
#define TO_COUNT 528
#define ALWAYS 0x14 /* in a branch's options */

bool powerpc_decode(const uint8_t *code, size_t size, uint64_t address, struct decoded *out)
{
    uint32_t word;

    if (size < sizeof(word))
        return false;
    memcpy(&word, code, sizeof(word));
    unsigned opcode = word >> 26, extended = word >> 1 & 0x3ff;
    unsigned condition = (word >> 21 & ALWAYS) == ALWAYS ? 0 : BRANCH_CONDITIONAL;
    enum instruction_kind kind = word & 1 ? INSTRUCTION_CALL : INSTRUCTION_JUMP;

    *out = (struct decoded){
        .length = opcode == PREFIX ? 8 : 4, .is_nop = word == NOP, .is_emulated = true};
    if ((opcode == BRANCH || opcode == BRANCH_IF) && !(word & 2)) {
        out->class = (struct instruction_class){kind, opcode == BRANCH ? 0 : condition};
        out->target = address + decode_signed(word & ~3U, opcode == BRANCH ? 26 : 16);
    } else if (opcode == BRANCH_TO_REGISTER && extended == TO_LINK && kind == INSTRUCTION_JUMP) {
        out->class = (struct instruction_class){INSTRUCTION_RETURN, condition};
    } else if (opcode == BRANCH_TO_REGISTER && (extended == TO_LINK || extended == TO_COUNT)) {
        out->class = (struct instruction_class){kind, condition | BRANCH_INDIRECT};
    }
    return out->length <= size;
}
