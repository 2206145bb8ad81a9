/* The running kernel's functions, with those of the modules and BPF programs that come and go.
 * Times are those of duration_kernel_now(). */
#pragma once

#include "model/profile.h"
#include "symbol/symtab.h"

#define KERNEL_BPF "bpf" /* the origin of a BPF program's symbols */

struct kernel_code;

/* Reads kallsyms in the directory `procfs`, which must outlive the result. */
struct kernel_code *kernel_code_new(const char *procfs);
void kernel_code_free(struct kernel_code *code);
/* True, with the cause, if kallsyms gave nothing. */
bool kernel_code_is_hidden(const struct kernel_code *code, enum name_gap *cause);

/* For code that the kernel makes at run time. Modules are noticed without being told of. */
void kernel_code_load(struct kernel_code *code, const struct symbol *symbol, uint64_t time);
void kernel_code_unload(struct kernel_code *code, uint64_t address, uint64_t time);
/* Gives the size of code that is loaded already, which kallsyms doesn't. A known name stays if it
 * starts with the same `tag_length` bytes, as it may be the fuller. */
void kernel_code_measure(struct kernel_code *code, const struct symbol *symbol, size_t tag_length);

/* NULL if no function is known to have been there at `time`. Valid until kernel_code_expire(). */
const struct symbol *kernel_code_find(struct kernel_code *code, uint64_t address, uint64_t time);
/* Forgets what was unloaded before `time`. Call once all earlier samples have their names. */
void kernel_code_expire(struct kernel_code *code, uint64_t time);
