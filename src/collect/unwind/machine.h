/* The architectures whose stacks can be unwound by table. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "bpf/sample/unwind_shared.h"

#define NO_REGISTER 0xffff

struct frame_machine {
    const char *name; /* as uname(2) gives it */
    unsigned elf_machine;
    /* DWARF's numbers. x86 has no link register, but vfork() keeps its return address in rdi. */
    unsigned sp, fp, bx, link, return_column;
    /* The code that a signal handler returns to. */
    const char *sigreturn;
    size_t sigreturn_size;
    bool go_keeps_fp;
    struct unwind_machine walk;
};

/* NULL for any other architecture. */
const struct frame_machine *frame_machine_named(const char *name);
/* The rule at a function's first instruction. */
struct unwind_rule frame_machine_leaf(const struct frame_machine *machine);
