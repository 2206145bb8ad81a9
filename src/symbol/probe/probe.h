/* Where probes go in a binary, so that the code between them can be counted. */
#pragma once

#include "symbol/binary.h"

enum probe_role {
    PROBE_START,
    PROBE_END,     /* a return instruction, or the second name of --between */
    PROBE_LEAVE,   /* a tail call into code that can't be followed */
    PROBE_LANDING, /* after a call to the function, where such a tail call returns to */
    PROBE_ROLES,
};

struct probe {
    enum probe_role role;
    uint64_t address;
    uint64_t semaphore; /* the address of a USDT probe's, or 0 */
};

/* All zeros is empty. */
struct probe_list {
    struct probe *items;
    size_t count, capacity;
    bool loops_to_start; /* so reaching the start isn't always a new call */
    bool has_other_case; /* the function's name differs in letter case from the one given */
    bool has_copies;     /* some callers have their own, inlined or cloned, which no probe sees */
};

/* `path` is for messages. */
struct probed_file {
    struct binary *binary;
    const char *path;
};

/* Adds the start of the one function that `name` means. It is a symbol, a demangled name with or
 * without its parameters, or an address. */
int probe_add_function(struct probe_list *probes, struct probed_file file, const char *name,
                       enum probe_role role, struct failure *failure);
/* The same, but every place of the USDT probe `name` or PROVIDER:`name`, if there is one. */
int probe_add_point(struct probe_list *probes, struct probed_file file, const char *name,
                    enum probe_role role, struct failure *failure);
/* Adds the ways out of the function whose start is the list's only probe. */
int probe_add_exits(struct probe_list *probes, struct probed_file file, const char *name,
                    struct failure *failure);
/* Why a probe there could harm the program, or NULL. */
const char *probe_danger(const struct binary *binary, const struct probe *probe, bool is_usdt);
/* Whether the symbol's bytes fail to decode as a function, as those of a table do. */
bool probe_may_be_data(const struct binary *binary, const struct symbol *symbol);
/* Whether the kernel runs the probed instruction itself, which costs less than stepping it. */
bool probe_is_emulated(const struct binary *binary, uint64_t address);

/* Unless it is there already. */
void probe_list_add(struct probe_list *probes, struct probe probe);
size_t probe_list_count(const struct probe_list *probes, enum probe_role role);
