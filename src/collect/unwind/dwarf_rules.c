#include "collect/unwind/dwarf_rules.h"

#include <dwarf.h>
#include <string.h>

#define MAX_REMEMBERED 16
#define OPERAND_MASK 0x3f /* of the three instructions that have one in their first byte */
#define SAVED_UNDEFINED 3 /* beside those of unwind_shared.h */

enum column {
    COLUMN_RETURN,
    COLUMN_FP,
    COLUMN_BX,
    COLUMN_OTHER,
    COLUMNS
};

struct frame_state {
    uint64_t cfa_register, cfa_offset;
    bool by_expression;
    struct unwind_rule expression; /* its kind, offset and `loaded` */
    int32_t saved[COLUMNS];
};

struct run {
    const struct frame_machine *machine;
    const struct frame_common *common;
    struct frame_state now, initial, *remembered;
    size_t remembered_count;
};

static uint64_t read_unsigned(struct byte_reader *reader)
{
    return byte_reader_leb128(reader, false);
}

static uint64_t read_signed(struct byte_reader *reader)
{
    return byte_reader_leb128(reader, true);
}

static bool fits(uint64_t number)
{
    return number == (uint64_t)(int32_t)number;
}

static enum column column_of(const struct run *run, uint64_t number)
{
    if (number == run->machine->return_column)
        return COLUMN_RETURN;
    if (number == run->machine->fp)
        return COLUMN_FP;
    return number == run->machine->bx ? COLUMN_BX : COLUMN_OTHER;
}

static enum rule_kind kind_of(const struct run *run, uint64_t number)
{
    if (number == run->machine->sp)
        return RULE_SP;
    if (number == run->machine->fp)
        return RULE_FP;
    return number == run->machine->bx ? RULE_BX : RULE_DAMAGED;
}

/* Registers are saved in whole words, so no real offset is taken for one of the SAVED_ values. */
static int32_t saved_at(const struct run *run, uint64_t factored)
{
    uint64_t offset = factored * run->common->data_factor;

    return fits(offset) && offset > SAVED_UNDEFINED ? (int32_t)offset : SAVED_LOST;
}

/* For the register `number` when its value is in `holder`. */
static int32_t saved_in(const struct run *run, enum column column, uint64_t number, uint64_t holder)
{
    return holder == (column == COLUMN_RETURN ? run->machine->link : number) ? SAVED_NOWHERE
                                                                             : SAVED_LOST;
}

/* Linkers describe x86's PLT as: sp + 8 + ((pc & 15) >= N) << 3. */
static bool is_plt(struct byte_reader expression, struct unwind_rule *rule)
{
    static const uint8_t before[] = {DW_OP_breg7, 8, DW_OP_breg16, 0, DW_OP_lit15, DW_OP_and},
                         after[] = {DW_OP_ge, DW_OP_lit3, DW_OP_shl, DW_OP_plus};
    const uint8_t *bytes = expression.at;

    if (expression.end - bytes != sizeof(before) + 1 + sizeof(after) ||
        memcmp(bytes, before, sizeof(before)) != 0 ||
        memcmp(bytes + sizeof(before) + 1, after, sizeof(after)) != 0)
        return false;
    *rule = (struct unwind_rule){.kind = RULE_PLT, .offset = bytes[sizeof(before)] - DW_OP_lit0};
    return true;
}

/* Takes a register plus an offset, then perhaps the word there, then perhaps that plus a little. */
static struct unwind_rule cfa_expression(const struct run *run, struct byte_reader expression)
{
    struct unwind_rule rule, damaged = {.kind = RULE_DAMAGED};

    if (run->machine->walk.is_x86 && is_plt(expression, &rule))
        return rule;
    uint64_t number = byte_reader_number(&expression, 1) - DW_OP_breg0;
    uint64_t offset = read_signed(&expression), loaded = 0;

    if (expression.at != expression.end) {
        if (byte_reader_number(&expression, 1) != DW_OP_deref)
            return damaged;
        loaded = 1;
    }
    if (expression.at != expression.end) {
        if (byte_reader_number(&expression, 1) != DW_OP_plus_uconst)
            return damaged;
        loaded += read_unsigned(&expression);
    }
    if (expression.failed || expression.at != expression.end || !fits(offset) || loaded > UINT8_MAX)
        return damaged;
    return (struct unwind_rule){.kind = kind_of(run, number), .offset = offset, .loaded = loaded};
}

static int32_t saved_by_expression(const struct run *run, struct byte_reader expression)
{
    bool at_fp = byte_reader_number(&expression, 1) == DW_OP_breg0 + run->machine->fp &&
                 !read_signed(&expression) && !expression.failed && expression.at == expression.end;

    return at_fp ? SAVED_AT_FP : SAVED_LOST;
}

static struct byte_reader read_block(struct byte_reader *reader)
{
    return byte_reader_take(reader, read_unsigned(reader));
}

/* Runs an instruction whose first operand is a register. False if `code` is of another sort. */
static bool set_register(struct run *run, unsigned code, struct byte_reader *reader)
{
    uint64_t number = code >= DW_CFA_offset ? code & OPERAND_MASK : read_unsigned(reader);
    enum column column = column_of(run, number);
    int32_t *saved = &run->now.saved[column];

    switch (code >= DW_CFA_offset ? code & ~OPERAND_MASK : code) {
    case DW_CFA_offset:
    case DW_CFA_offset_extended:
        *saved = saved_at(run, read_unsigned(reader));
        return true;
    case DW_CFA_offset_extended_sf:
        *saved = saved_at(run, read_signed(reader));
        return true;
    case DW_CFA_GNU_negative_offset_extended:
        *saved = saved_at(run, -read_unsigned(reader));
        return true;
    case DW_CFA_restore:
    case DW_CFA_restore_extended:
        *saved = run->initial.saved[column];
        return true;
    case DW_CFA_undefined:
        *saved = column == COLUMN_RETURN ? SAVED_UNDEFINED : SAVED_LOST;
        return true;
    case DW_CFA_same_value:
        *saved = saved_in(run, column, number, number);
        return true;
    case DW_CFA_register:
        *saved = saved_in(run, column, number, read_unsigned(reader));
        return true;
    case DW_CFA_val_offset:
    case DW_CFA_val_offset_sf:
        read_signed(reader);
        *saved = SAVED_LOST;
        return true;
    case DW_CFA_expression:
        *saved = saved_by_expression(run, read_block(reader));
        return true;
    case DW_CFA_val_expression:
        read_block(reader);
        *saved = SAVED_LOST;
        return true;
    default:
        return false;
    }
}

/* Runs any instruction but an advance. False if it makes no sense. */
static bool execute(struct run *run, unsigned code, struct byte_reader *reader)
{
    struct frame_state *now = &run->now;

    switch (code) {
    case DW_CFA_nop:
    case DW_CFA_AARCH64_negate_ra_state: /* signatures are masked off anyway */
        return true;
    case DW_CFA_GNU_args_size:
        read_unsigned(reader);
        return true;
    case DW_CFA_def_cfa:
    case DW_CFA_def_cfa_sf:
    case DW_CFA_def_cfa_register:
        now->by_expression = false;
        now->cfa_register = read_unsigned(reader);
        if (code == DW_CFA_def_cfa)
            now->cfa_offset = read_unsigned(reader);
        if (code == DW_CFA_def_cfa_sf)
            now->cfa_offset = read_signed(reader) * run->common->data_factor;
        return true;
    case DW_CFA_def_cfa_offset:
        now->cfa_offset = read_unsigned(reader);
        return true;
    case DW_CFA_def_cfa_offset_sf:
        now->cfa_offset = read_signed(reader) * run->common->data_factor;
        return true;
    case DW_CFA_def_cfa_expression:
        now->by_expression = true;
        now->expression = cfa_expression(run, read_block(reader));
        return true;
    case DW_CFA_remember_state:
        if (run->remembered_count == MAX_REMEMBERED)
            return false;
        run->remembered[run->remembered_count++] = *now;
        return true;
    case DW_CFA_restore_state:
        if (!run->remembered_count)
            return false;
        *now = run->remembered[--run->remembered_count];
        return true;
    default:
        return set_register(run, code, reader);
    }
}

/* False if `code` isn't an advance. */
static bool read_advance(unsigned code, struct byte_reader *reader, uint64_t *steps)
{
    if ((code & ~OPERAND_MASK) == DW_CFA_advance_loc)
        *steps = code & OPERAND_MASK;
    else if (code >= DW_CFA_advance_loc1 && code <= DW_CFA_advance_loc4)
        *steps = byte_reader_number(reader, 1 << (code - DW_CFA_advance_loc1));
    else
        return false;
    return true;
}

static struct unwind_rule rule_of(const struct run *run)
{
    const struct frame_state *now = &run->now;
    int32_t return_at = now->saved[COLUMN_RETURN], bx_at = now->saved[COLUMN_BX];
    struct unwind_rule rule = now->expression;

    if (return_at == SAVED_UNDEFINED)
        return (struct unwind_rule){.kind = RULE_OUTERMOST};
    if (!now->by_expression)
        rule = (struct unwind_rule){.kind = fits(now->cfa_offset) ? kind_of(run, now->cfa_register)
                                                                  : RULE_DAMAGED,
                                    .offset = (int32_t)now->cfa_offset};
    if (rule.kind == RULE_DAMAGED || return_at == SAVED_LOST)
        return (struct unwind_rule){.kind = RULE_DAMAGED};
    rule.return_at = return_at;
    rule.fp_at = now->saved[COLUMN_FP];
    rule.bx_at = bx_at == (int16_t)bx_at ? bx_at : SAVED_LOST;
    return rule;
}

void dwarf_rules_add(struct rows *rows, const struct frame_entry *entry, uint64_t end,
                     const struct frame_machine *machine)
{
    struct frame_state remembered[MAX_REMEMBERED];
    struct run run = {machine, &entry->common, .now.cfa_register = UINT64_MAX,
                      .remembered = remembered};
    struct byte_reader reader = entry->common.instructions;
    uint64_t address = entry->start, steps;
    bool sound = entry->common.return_register == machine->return_column;
    struct unwind_rule rule;

    run.now.saved[COLUMN_RETURN] = saved_in(&run, COLUMN_RETURN, 0, machine->return_column);
    while (sound && reader.at != reader.end)
        sound = execute(&run, byte_reader_number(&reader, 1), &reader) && !reader.failed;
    run.initial = run.now;
    reader = entry->instructions;
    while (sound && reader.at != reader.end) {
        unsigned code = byte_reader_number(&reader, 1);

        if (!read_advance(code, &reader, &steps)) {
            sound = execute(&run, code, &reader) && !reader.failed;
        } else if ((sound = !reader.failed)) {
            rule = rule_of(&run);
            rows_add(rows, address, &rule);
            if (steps * entry->common.code_factor >= end - address)
                return;
            address += steps * entry->common.code_factor;
        }
    }
    rule = sound ? rule_of(&run) : (struct unwind_rule){.kind = RULE_DAMAGED};
    rows_add(rows, address, &rule);
}
