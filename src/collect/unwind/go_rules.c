#include "collect/unwind/go_rules.h"

#include <string.h>

#include "base/memory.h"

#define LARGEST_FRAME (1 << 30)

/* The runtime's functions whose flags mislead. RULE_SP stands for their frame sizes. */
static const struct {
    const char *name;
    enum rule_kind kind;
} exceptions[] = {
    /* They leave the goroutine for good, and it may go on in another thread. */
    {"runtime.mcall", RULE_OUTERMOST},
    {"runtime.morestack", RULE_OUTERMOST},
    /* It is first only to the runtime, which doesn't read signal frames. */
    {"runtime.sigtramp", RULE_SP},
    /* A signal handler fakes the calls to these, and leaves the caller's frame in another shape. */
    {"runtime.asyncPreempt", RULE_DAMAGED},
    {"runtime.sigpanic", RULE_DAMAGED},
};

static bool is_named(const struct go_function *function, const char *name)
{
    return function->name && !strcmp(function->name, name);
}

bool go_rules_is_trampoline(const struct go_function *function)
{
    return is_named(function, "runtime.sigreturn") ||
           is_named(function, "runtime.sigreturn__sigaction");
}

static enum rule_kind kind_of(const struct go_function *function,
                              const struct frame_machine *machine)
{
    enum rule_kind by_frame_pointer = machine->go_keeps_fp ? RULE_GO : RULE_DAMAGED;

    for (size_t i = 0; i < ARRAY_SIZE(exceptions); i++)
        if (is_named(function, exceptions[i].name) &&
            (function->described || exceptions[i].kind != RULE_SP))
            return exceptions[i].kind;
    if (function->is_first)
        return RULE_OUTERMOST;
    return function->described && !function->switches_stack ? RULE_SP : by_frame_pointer;
}

/* x86 has the return address above a frame and the others at its bottom, with the caller's frame
 * pointer in the word below that address. */
static struct unwind_rule rule_for(int32_t size, const struct frame_machine *machine)
{
    struct unwind_rule rule = frame_machine_leaf(machine);

    rule.offset += size;
    if (size > 0 && !machine->walk.is_x86)
        rule.return_at = -size;
    if (size > 0)
        rule.fp_at = machine->go_keeps_fp ? rule.return_at - 8 : SAVED_LOST;
    return rule;
}

void go_rules_add(struct rows *rows, const struct go_function *function, uint64_t end,
                  const struct frame_machine *machine, size_t *steps)
{
    struct unwind_rule rule = {.kind = kind_of(function, machine)};
    struct byte_reader sizes = function->frame_sizes;
    uint64_t address = function->address, size = -1;

    if (rule.kind != RULE_SP) {
        rows_add(rows, address, &rule);
        return;
    }
    for (; *steps; --*steps) {
        uint64_t change = byte_reader_leb128(&sizes, false);
        uint64_t bytes = byte_reader_leb128(&sizes, false) * function->code_step;

        size += change & 1 ? ~(change >> 1) : change >> 1;
        /* Assembly code that pops its return address has a size below 0. */
        if (!change || sizes.failed || size + LARGEST_FRAME > 2ULL * LARGEST_FRAME)
            break;
        rule = rule_for((int32_t)size, machine);
        rows_add(rows, address, &rule);
        if (bytes >= end - address)
            return;
        address += bytes;
    }
    rows_add(rows, address, &(struct unwind_rule){.kind = RULE_DAMAGED});
}
