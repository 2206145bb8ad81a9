/* What decides whether this process may open perf events and load BPF. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct privileges {
    bool admin, perfmon, bpf; /* CAP_SYS_ADMIN, CAP_PERFMON and CAP_BPF */
    uint64_t permitted;       /* a bit for each capability that it could take up */
    int paranoid;
};

struct privileges privileges_read(const char *procfs);
