/* One step from a frame to its caller. The kernel runs this code on a task's memory, and the loader
 * on a copy of its stack. Each defines the three functions that are only declared here. */
#pragma once

#include <stdbool.h>

#include "bpf/sample/unwind_shared.h"

#define ENTRY_FRAME_BYTES 16 /* what a program's entry point may push before its first call */
#define MAX_GUESSED_FRAME (1 << 20) /* a frame pointer that is further off is something else */
#define LOWEST_CODE 4096
#define LOST_VALUE 1 /* of a register: it fails as an address */

/* `count` words of a table, a power of 2 of which `place` is a multiple; NULL outside it. */
static __always_inline const void *table_words(void *table, __u32 place, __u32 count);
/* False if it can't be read, or isn't aligned. */
static __always_inline bool stack_word(void *memory, __u64 address, __u64 *word);
/* The next 8 bytes of code, or 0. */
static __always_inline __u64 code_word(void *memory, __u64 address);

/* An address inside the instruction that the frame is at: the call, for a caller. */
static __always_inline __u64 walk_address(const struct unwind_walk *walk)
{
    return walk->pc - 1 + (walk->interrupted & 1);
}

static __always_inline bool mapping_holds(const struct unwind_mapping *mapping, __u64 address)
{
    return address - mapping->start < mapping->end - mapping->start;
}

static __always_inline __u32 table_word(void *table, __u32 place)
{
    const __u32 *word = table_words(table, place, 1);

    return word ? *word : 0;
}

static __always_inline struct unwind_rule rule_find(struct unwind_walk *walk, void *table,
                                                    __u64 offset)
{
    const struct unwind_header *header = table_words(table, 0, HEADER_WORDS);
    __u64 page = offset >> CODE_PAGE_BITS;

    if (!header || page >= header->pages)
        return (struct unwind_rule){.kind = RULE_UNKNOWN};
    walk->low = table_word(table, HEADER_WORDS + page);
    walk->high = table_word(table, HEADER_WORDS + page + 1);
    for (int i = 0; i <= CODE_PAGE_BITS && walk->low < walk->high; i++) {
        __u64 middle = (walk->low + walk->high) / 2;

        if (table_word(table, middle) >> RULE_NUMBER_BITS <= (offset & CODE_PAGE_MASK))
            walk->low = middle + 1;
        else
            walk->high = middle;
    }
    __u32 number = table_word(table, walk->low - 1) % (1 << RULE_NUMBER_BITS);
    const struct unwind_rule *rule =
        table_words(table, header->rules + number * RULE_WORDS, RULE_WORDS);

    return rule ? *rule : (struct unwind_rule){.kind = RULE_DAMAGED};
}

/* The bytes between x86's stack pointer and the CFA, at instructions where the frame pointer is
 * known to be the caller's; otherwise 0. Python's trampolines for perf have no other kind. */
static __always_inline __s32 frameless_bytes(const struct unwind_walk *walk, __u64 code)
{
    if ((code & 0xffffffffff) == 0xc308c48348 ||       /* add $8,%rsp; ret */
        (code & 0xffffffffffffff) == 0xc308c48348d1ff) /* call *%rcx, then the same */
        return 16;
    if (!walk->interrupted)
        return 0;
    if ((code & 0xffffff) == 0xe58948 || (code & 0xffffff) == 0xec8b48) /* mov %rsp,%rbp */
        return 16;
    if ((code & 0xffffffff) == 0xe5894855 || (code & 0xffffffff) == 0xec8b4855 || /* push first */
        (code & 0xff) == 0xc3 || (code & 0xff) == 0xc2 ||                         /* ret */
        (code & 0xffffffffffff) == 0xd1ff08ec8348) /* sub $8,%rsp; call *%rcx */
        return 8;
    return 0;
}

/* glibc's clone() for x86 has no table around its system call, from which two tasks return. */
static __always_inline bool is_after_clone(__u64 code)
{
    return (code & 0xffffff00ffffffff) == 0xc30174007cc08548; /* test %rax,%rax; jl; je; ret */
}

/* Whether an interrupted function still has its return address in the link register, and not in the
 * frame record. arm64's vDSO has such functions, and no table. */
static __always_inline bool guess_leaf(struct unwind_rule *rule, const struct unwind_walk *walk,
                                       const volatile struct unwind_machine *machine,
                                       const struct unwind_mapping *mapping, void *memory)
{
    __u64 link = walk->link & machine->address_mask, saved = 0;

    stack_word(memory, walk->fp + machine->fp_to_cfa - sizeof(__u64), &saved);
    /* On RISC-V a leaf's record has only the frame pointer. */
    if (!machine->fp_to_cfa && saved - walk->fp < MAX_GUESSED_FRAME)
        *rule = (struct unwind_rule){.kind = RULE_FP, .fp_at = -8};
    /* After a call of its own, the link register would point into the function itself. */
    else if (!mapping_holds(mapping, link) && link != (saved & machine->address_mask))
        *rule = (struct unwind_rule){.kind = RULE_SP};
    else
        return false;
    return true;
}

/* For code that only its frame pointer can lead out of. */
static __always_inline void rule_guess(struct unwind_rule *rule, const struct unwind_walk *walk,
                                       const volatile struct unwind_machine *machine,
                                       const struct unwind_mapping *mapping, void *memory)
{
    __u64 code = machine->is_x86 ? code_word(memory, walk->pc) : 0;
    __s32 frameless = is_after_clone(code) ? 8 : frameless_bytes(walk, code);
    bool is_go = rule->kind == RULE_GO;

    if (!machine->is_x86 && walk->interrupted && guess_leaf(rule, walk, machine, mapping, memory))
        return;
    if (is_after_clone(code) ? !walk->result /* the child */ : is_go && !frameless && !walk->fp)
        rule->kind = RULE_OUTERMOST;
    else if (frameless)
        *rule = (struct unwind_rule){.kind = RULE_SP, .offset = frameless, .return_at = -8};
    else if (walk->fp % sizeof(__u64) || (!is_go && walk->fp - walk->sp > MAX_GUESSED_FRAME))
        rule->kind = RULE_DAMAGED;
    else
        *rule = (struct unwind_rule){.kind = RULE_FP,
                                     .offset = machine->fp_to_cfa,
                                     .return_at = -8,
                                     .fp_at = -16,
                                     .bx_at = SAVED_LOST};
}

static __always_inline enum stack_end
leave_signal(struct unwind_walk *walk, const volatile struct unwind_machine *machine, void *memory)
{
    __u64 frame = walk->sp;

    walk->interrupted = true;
    walk->sp_guessed = false;
    if (stack_word(memory, frame + machine->signal_pc, &walk->pc) &&
        stack_word(memory, frame + machine->signal_sp, &walk->sp) &&
        stack_word(memory, frame + machine->signal_fp, &walk->fp) &&
        stack_word(memory, frame + machine->signal_bx, &walk->bx) &&
        stack_word(memory, frame + machine->signal_link, &walk->link))
        return STACK_OPEN;
    return STACK_BROKEN;
}

static __always_inline bool cfa_find(const struct unwind_walk *walk, const struct unwind_rule *rule,
                                     void *memory, __u64 *cfa)
{
    if (rule->kind == RULE_PLT)
        *cfa = walk->sp + (walk->pc % 16 < (__u64)rule->offset ? 8 : 16);
    else if (rule->kind == RULE_FP)
        *cfa = walk->fp + rule->offset;
    else if (rule->kind == RULE_BX)
        *cfa = walk->bx + rule->offset;
    else if (rule->kind != RULE_SP)
        return false;
    else if (walk->sp_guessed && rule->return_at == rule->fp_at + 8) /* it has a frame record */
        *cfa = walk->fp - rule->fp_at;
    else
        *cfa = walk->sp + rule->offset;
    if (!rule->loaded)
        return true;
    if (!stack_word(memory, *cfa, cfa))
        return false;
    *cfa += rule->loaded - 1;
    return true;
}

/* A register that can't be restored matters only if a later rule needs it. */
static __always_inline void restore(__u64 *value, __s64 at, __u64 cfa, __u64 fp, void *memory)
{
    if (at != SAVED_NOWHERE &&
        (at == SAVED_LOST || !stack_word(memory, at == SAVED_AT_FP ? fp : cfa + at, value)))
        *value = LOST_VALUE;
}

static __always_inline enum stack_end leave_frame(struct unwind_walk *walk,
                                                  const volatile struct unwind_machine *machine,
                                                  const struct unwind_rule *rule, void *memory)
{
    __u64 cfa;

    if (!cfa_find(walk, rule, memory, &cfa))
        return STACK_BROKEN;
    walk->pc = walk->link;
    restore(&walk->pc, rule->return_at, cfa, walk->fp, memory);
    restore(&walk->bx, rule->bx_at, cfa, walk->fp, memory);
    restore(&walk->fp, rule->fp_at, cfa, walk->fp, memory);
    walk->pc &= machine->address_mask;
    walk->sp = cfa;
    walk->link = LOST_VALUE;
    walk->interrupted = false;
    return walk->pc < LOWEST_CODE ? STACK_BROKEN : STACK_OPEN;
}

/* Adds the walk's frame to the sample. Naming takes 1 from every address but the innermost in user
 * mode, so 1 is added to those that aren't just after a call. False if the sample is full. */
static __always_inline bool frame_add(struct sample_value *sample, const struct unwind_walk *walk,
                                      bool after_call)
{
    __u64 depth = *(volatile __u32 *)&sample->depth;

    if (depth >= SAMPLE_FRAMES)
        return false;
    sample->frames[depth] = walk->pc + (!after_call && depth != sample->kernel_depth);
    sample->depth = depth + 1;
    return true;
}

/* Adds the frame that `walk` is at, and moves to its caller. `mapping` holds the frame's
 * code, and `rule` is from its table. */
static __always_inline enum stack_end unwind_step(struct unwind_walk *walk,
                                                  struct sample_value *sample,
                                                  const volatile struct unwind_machine *machine,
                                                  const struct unwind_mapping *mapping,
                                                  struct unwind_rule rule, void *memory)
{
    if (!frame_add(sample, walk, !walk->interrupted && rule.kind != RULE_SIGNAL) ||
        mapping->table == TABLE_NO_ROOM)
        return STACK_CUT;
    if (rule.kind == RULE_SIGNAL)
        return leave_signal(walk, machine, memory);
    /* Entry points written in assembly often have no table. */
    if (walk->first_sp - walk->sp <= ENTRY_FRAME_BYTES &&
        (rule.kind == RULE_UNKNOWN || !walk->interrupted))
        return STACK_WHOLE;
    bool guessed = rule.kind == RULE_UNKNOWN || rule.kind == RULE_GO;

    if (guessed)
        rule_guess(&rule, walk, machine, mapping, memory);
    if (rule.kind == RULE_OUTERMOST)
        return STACK_WHOLE;
    enum stack_end end = leave_frame(walk, machine, &rule, memory);

    walk->sp_guessed = guessed && machine->record_floats;
    return end;
}
