/* The BPF programs that are loaded already. kallsyms gives them no sizes, so each would lend its
 * name to the nameless code after it, such as a seccomp filter. */
#pragma once

#include "symbol/kernel.h"

/* Does nothing without CAP_SYS_ADMIN, or for a NULL `code`. */
void loaded_programs_measure(struct kernel_code *code);
