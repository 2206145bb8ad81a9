#include <string.h>

#include "arch/decode.h"

#define NOP 0xd503201f

static const struct {
    uint32_t mask, bits;
    struct instruction_class class;
    unsigned shift, width; /* of the distance, in instructions */
} branches[] = {
    {0xfc000000, 0x14000000, {INSTRUCTION_JUMP, 0}, 0, 26},                  /* b */
    {0xfc000000, 0x94000000, {INSTRUCTION_CALL, 0}, 0, 26},                  /* bl */
    {0xff000000, 0x54000000, {INSTRUCTION_JUMP, BRANCH_CONDITIONAL}, 5, 19}, /* b.cond */
    {0x7e000000, 0x34000000, {INSTRUCTION_JUMP, BRANCH_CONDITIONAL}, 5, 19}, /* cbz, cbnz */
    {0x7e000000, 0x36000000, {INSTRUCTION_JUMP, BRANCH_CONDITIONAL}, 5, 14}, /* tbz, tbnz */
    /* Each also in the forms that check a signature. */
    {0xfeff0000, 0xd61f0000, {INSTRUCTION_JUMP, BRANCH_INDIRECT}, 0, 0},
    {0xfeff0000, 0xd63f0000, {INSTRUCTION_CALL, BRANCH_INDIRECT}, 0, 0},
    {0xffff0000, 0xd65f0000, {INSTRUCTION_RETURN, 0}, 0, 0},
};

bool arm64_decode(const uint8_t *code, size_t size, uint64_t address, struct decoded *out)
{
    uint32_t word;

    if (size < sizeof(word))
        return false;
    memcpy(&word, code, sizeof(word));
    *out = (struct decoded){
        .length = sizeof(word),
        .is_nop = word == NOP,
        .literal =
            (word & 0x3b000000) == 0x18000000 ? address + 4 * decode_signed(word >> 5, 19) : 0,
        .is_emulated = word == NOP || (word & 0x1f000000) == 0x10000000, /* adr and adrp */
    };
    for (size_t i = 0; i < sizeof(branches) / sizeof(branches[0]); i++) {
        if ((word & branches[i].mask) != branches[i].bits)
            continue;
        out->class = branches[i].class;
        out->is_emulated = true;
        if (branches[i].width)
            out->target = address + 4 * decode_signed(word >> branches[i].shift, branches[i].width);
    }
    return true;
}
