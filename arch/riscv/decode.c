#include <string.h>

#include "arch/decode.h"

#define AUIPC 0x17
#define BRANCH 0x63
#define JALR 0x67
#define JAL 0x6f
#define RETURN_ADDRESS 1

/* `count` bits of `word` from bit `from` up, moved to bit `to`. */
static uint32_t bits(uint32_t word, unsigned from, unsigned count, unsigned to)
{
    return (word >> from & ((1U << count) - 1)) << to;
}

static void set_direct(struct decoded *out, bool links, unsigned traits, uint64_t target)
{
    out->class = (struct instruction_class){links ? INSTRUCTION_CALL : INSTRUCTION_JUMP, traits};
    out->target = target;
}

static void set_indirect(struct decoded *out, bool links, unsigned source)
{
    if (!links && source == RETURN_ADDRESS)
        out->class.kind = INSTRUCTION_RETURN;
    else
        set_direct(out, links, BRANCH_INDIRECT, 0);
}

static void decode_compressed(uint32_t half, uint64_t address, struct decoded *out)
{
    uint32_t far = bits(half, 12, 1, 11) | bits(half, 11, 1, 4) | bits(half, 9, 2, 8) |
                   bits(half, 8, 1, 10) | bits(half, 7, 1, 6) | bits(half, 6, 1, 7) |
                   bits(half, 3, 3, 1) | bits(half, 2, 1, 5);
    uint32_t near = bits(half, 12, 1, 8) | bits(half, 10, 2, 3) | bits(half, 5, 2, 6) |
                    bits(half, 3, 2, 1) | bits(half, 2, 1, 5);

    if ((half & 0xe003) == 0xa001) /* c.j */
        set_direct(out, false, 0, address + decode_signed(far, 12));
    else if ((half & 0xc003) == 0xc001) /* c.beqz, c.bnez */
        set_direct(out, false, BRANCH_CONDITIONAL, address + decode_signed(near, 9));
    else if ((half & 0xe07f) == 0x8002 && bits(half, 7, 5, 0)) /* c.jr, c.jalr */
        set_indirect(out, half & 0x1000, bits(half, 7, 5, 0));
}

/* A far call or jump is two instructions, which are taken as one. */
static void decode_full(uint32_t word, uint32_t next, uint64_t address, struct decoded *out)
{
    uint32_t far =
        bits(word, 31, 1, 20) | bits(word, 21, 10, 1) | bits(word, 20, 1, 11) | (word & 0xff000);
    uint32_t near =
        bits(word, 31, 1, 12) | bits(word, 25, 6, 5) | bits(word, 8, 4, 1) | bits(word, 7, 1, 11);
    unsigned opcode = word & 0x7f, result = bits(word, 7, 5, 0);

    if (opcode == JAL) {
        set_direct(out, result, 0, address + decode_signed(far, 21));
    } else if (opcode == BRANCH) {
        set_direct(out, false, BRANCH_CONDITIONAL, address + decode_signed(near, 13));
    } else if (opcode == JALR) {
        set_indirect(out, result, bits(word, 15, 5, 0));
    } else if (opcode == AUIPC && (next & 0x7f) == JALR && bits(next, 15, 5, 0) == result) {
        out->length = 8;
        set_direct(out, bits(next, 7, 5, 0), 0,
                   address + decode_signed(word & 0xfffff000, 32) + decode_signed(next >> 20, 12));
    }
}

bool riscv_decode(const uint8_t *code, size_t size, uint64_t address, struct decoded *out)
{
    uint32_t words[2] = {0};

    memcpy(words, code, size < sizeof(words) ? size : sizeof(words));
    *out = (struct decoded){.length = (words[0] & 3) == 3 ? 4 : 2};
    if (out->length == 2)
        decode_compressed(words[0] & 0xffff, address, out);
    else
        decode_full(words[0], words[1], address, out);
    out->is_nop = out->length == 2 ? (words[0] & 0xffff) == 0x0001 : words[0] == 0x00000013;
    out->is_emulated = out->class.kind != INSTRUCTION_PLAIN || (words[0] & 0x7f) == AUIPC;
    return out->length <= size && (words[0] & 0x1f) != 0x1f;
}
