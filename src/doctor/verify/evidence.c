#include "doctor/verify/evidence.h"

/* On any real core the two loops are ten times apart or more. */
#define MIN_IPC_CONTRAST 2

struct value task_counts_ipc(const struct task_counts *counts)
{
    const char *missing = counts->cycles.missing ?: counts->instructions.missing;

    if (missing || !(counts->cycles.number > 0))
        return (struct value){.missing = missing ?: "no cycles were counted"};
    return (struct value){.number = counts->instructions.number / counts->cycles.number,
                          .flags = counts->instructions.flags | counts->cycles.flags};
}

const char *evidence_why_no_bottlenecks(const struct core_evidence *core)
{
    if (core->compute_ipc.missing || core->memory_ipc.missing)
        return core->compute_ipc.missing ?: core->memory_ipc.missing;
    if (!(core->compute_ipc.number > 0))
        return "the plain counter of instructions stayed at 0";
    if (core->compute_ipc.number < MIN_IPC_CONTRAST * core->memory_ipc.number)
        return "plain counters give the memory and compute loops much the same IPC, so this PMU "
               "is emulated";
    return NULL;
}
