/* The lengths and branches of x86-64's instructions. AMD's XOP and Intel's APX are refused. */
#include <string.h>

#include "arch/decode.h"

#define LONGEST 15

/* What follows each opcode: nothing (.), a ModRM byte (m), an immediate of 1 byte (b), of 2 (w), of
 * 3 (e), of the operand's size up to 4 (z) or 8 (v), an address (o), ModRM and an immediate (B, Z),
 * the same only for TEST (t, T), or a distance of 1 or 4 bytes (j, J). x is no opcode. */
static const char first_forms[] = "mmmmbzxxmmmmbzxx"
                                  "mmmmbzxxmmmmbzxx"
                                  "mmmmbzxxmmmmbzxx"
                                  "mmmmbzxxmmmmbzxx"
                                  "xxxxxxxxxxxxxxxx"
                                  "................"
                                  "xxxmxxxxzZbB...."
                                  "jjjjjjjjjjjjjjjj"
                                  "BZxBmmmmmmmmmmmm"
                                  "..........x....."
                                  "oooo....bz......"
                                  "bbbbbbbbvvvvvvvv"
                                  "BBw.xxBZe.w..bx."
                                  "mmmmxxx.mmmmmmmm"
                                  "jjjjbbbbJJxj...."
                                  "x.xx..tT......mm";

/* After 0x0f. */
static const char second_forms[] = "mmmmx.....x.xm.B"
                                   "mmmmmmmmmmmmmmmm"
                                   "mmmmxxxxmmmmmmmm"
                                   "......x.xxxxxxxx"
                                   "mmmmmmmmmmmmmmmm"
                                   "mmmmmmmmmmmmmmmm"
                                   "mmmmmmmmmmmmmmmm"
                                   "BBBBmmm.xxxxmmmm"
                                   "JJJJJJJJJJJJJJJJ"
                                   "mmmmmmmmmmmmmmmm"
                                   "...mBmmm...mBmmm"
                                   "mmmmmmmmmmBmmmmm"
                                   "mmBmBBBm........"
                                   "mmmmmmmmmmmmmmmm"
                                   "mmmmmmmmmmmmmmmm"
                                   "mmmmmmmmmmmmmmmm";

struct reading {
    uint8_t bytes[2 * LONGEST]; /* so that no step needs a check of its own */
    size_t at;
    bool short_operand, short_address, wide_operand, is_vector;
    unsigned map; /* of opcodes: 0 is the first, 1 follows 0x0f, 2 0x0f38 and 3 0x0f3a */
    uint8_t opcode, modrm;
};

static void read_prefixes(struct reading *in)
{
    static const uint8_t prefixes[] = {0x26, 0x2e, 0x36, 0x3e, 0x64, 0x65,
                                       0x66, 0x67, 0xf0, 0xf2, 0xf3};

    for (; in->at < LONGEST; in->at++) {
        uint8_t byte = in->bytes[in->at];
        bool is_rex = (byte & 0xf0) == 0x40;

        if (!is_rex && !memchr(prefixes, byte, sizeof(prefixes)))
            return;
        in->wide_operand = is_rex && byte & 8;
        in->short_operand |= byte == 0x66;
        in->short_address |= byte == 0x67;
    }
}

/* After the first byte of a VEX or EVEX prefix. */
static char read_vector_opcode(struct reading *in, uint8_t first)
{
    in->is_vector = true;
    in->map = first == 0xc5 ? 1 : in->bytes[in->at] & (first == 0xc4 ? 0x1f : 7);
    in->at += first == 0xc5 ? 1 : first == 0xc4 ? 2 : 3;
    in->opcode = in->bytes[in->at++];
    if (in->map == 1)
        return in->opcode == 0x77 ? '.' : second_forms[in->opcode] == 'B' ? 'B' : 'm';
    return in->map == 3 ? 'B' : in->map == 2 || in->map == 5 || in->map == 6 ? 'm' : 'x';
}

/* Returns its form. */
static char read_opcode(struct reading *in)
{
    in->opcode = in->bytes[in->at++];
    if (in->opcode == 0xc4 || in->opcode == 0xc5 || in->opcode == 0x62)
        return read_vector_opcode(in, in->opcode);
    if (in->opcode == 0x8f && in->bytes[in->at] & 0x38)
        return 'x';
    if (in->opcode != 0x0f)
        return first_forms[in->opcode];
    in->map = 1;
    in->opcode = in->bytes[in->at++];
    if (in->opcode != 0x38 && in->opcode != 0x3a)
        return second_forms[in->opcode];
    in->map = in->opcode == 0x38 ? 2 : 3;
    in->opcode = in->bytes[in->at++];
    return in->map == 2 ? 'm' : 'B';
}

static void read_modrm(struct reading *in)
{
    in->modrm = in->bytes[in->at++];
    unsigned mode = in->modrm >> 6, base = in->modrm & 7;

    if (mode == 3)
        return;
    if (base == 4)
        base = in->bytes[in->at++] & 7;
    in->at += mode == 1 ? 1 : mode == 2 || base == 5 ? 4 : 0;
}

static size_t immediate_size(const struct reading *in, char form)
{
    size_t operand = in->short_operand && !in->wide_operand ? 2 : 4;

    if (strchr("tT", form) && in->modrm & 0x30)
        return 0;
    if (form == 'v')
        return in->wide_operand ? 8 : operand;
    if (form == 'o')
        return in->short_address ? 4 : 8;
    return strchr("bBtj", form)  ? 1
           : strchr("zZT", form) ? operand
           : form == 'w'         ? 2
           : form == 'e'         ? 3
           : form == 'J'         ? 4
                                 : 0;
}

static void classify_direct(const struct reading *in, char form, uint64_t next, struct decoded *out)
{
    int32_t distance = (int32_t)decode_signed(in->bytes[in->at - 1], 8);

    if (form == 'J')
        memcpy(&distance, in->bytes + in->at - sizeof(distance), sizeof(distance));
    out->target = next + distance;
    out->class.kind = !in->map && in->opcode == 0xe8 ? INSTRUCTION_CALL : INSTRUCTION_JUMP;
    if (in->map || in->opcode < 0xe8)
        out->class.traits = BRANCH_CONDITIONAL;
    out->is_emulated = true;
}

static void classify_others(const struct reading *in, struct decoded *out)
{
    unsigned operation = in->modrm >> 3 & 7;

    if (in->opcode == 0xc2 || in->opcode == 0xc3)
        out->class.kind = INSTRUCTION_RETURN;
    if (in->opcode == 0xff && (operation == 2 || operation == 4))
        out->class = (struct instruction_class){
            operation == 2 ? INSTRUCTION_CALL : INSTRUCTION_JUMP, BRANCH_INDIRECT};
    out->leaves_by_slot = in->opcode == 0xff && in->modrm == 0x25;
    out->is_emulated = in->opcode == 0x90 || (in->opcode & 0xf8) == 0x50; /* nop and push */
}

bool x86_decode(const uint8_t *code, size_t size, uint64_t address, struct decoded *out)
{
    struct reading in = {0};

    memcpy(in.bytes, code, size < LONGEST ? size : LONGEST);
    read_prefixes(&in);
    char form = read_opcode(&in);

    if (strchr("mBZtT", form))
        read_modrm(&in);
    in.at += immediate_size(&in, form);
    if (form == 'x' || in.at > size || in.at > LONGEST)
        return false;
    *out = (struct decoded){
        .length = in.at,
        .is_nop = !in.is_vector && in.opcode == (in.map == 1 ? 0x1f : 0x90) && in.map <= 1,
        /* Linux looks at the opcode byte alone, and takes VPBROADCASTB for a conditional jump. */
        .is_misread = in.is_vector,
    };
    if (form == 'j' || form == 'J')
        classify_direct(&in, form, address + in.at, out);
    else if (!in.map)
        classify_others(&in, out);
    return true;
}
