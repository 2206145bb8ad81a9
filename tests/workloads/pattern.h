/* Code that runs wherever it is copied to, as a JIT compiler's does. */
#pragma once

#include <stddef.h>

#include "burn.h"

extern char __start_pattern[], __stop_pattern[];

#define PATTERN_BYTES ((size_t)(__stop_pattern - __start_pattern))

static __attribute__((section("pattern"), used)) void model(unsigned long steps)
{
    burn(steps);
}

static inline void run_copy(void *code, long ms)
{
    __builtin___clear_cache(code, (char *)code + PATTERN_BYTES);
    for (long end = cpu_ms() + ms; cpu_ms() < end;)
        ((void (*)(unsigned long))code)(100000);
}
