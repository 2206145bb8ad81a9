/* The running kernel's functions, with those of its modules and BPF programs. */
#pragma once

#include "symbol/symtab.h"

/* Reads kallsyms in the directory `procfs`; NULL if that fails. The table is empty where the kernel
 * hides addresses: without CAP_SYSLOG, or with kernel.kptr_restrict at 2. */
struct symtab *kernel_symbols_read(const char *procfs);
