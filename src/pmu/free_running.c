#include "pmu/free_running.h"

#include "base/file.h"
#include "base/memory.h"

/* Events of Linux's msr PMU. Only AMD has irperf. */
static const struct {
    enum event_meaning meaning;
    const char *name;
} registers[] = {
    {MEANS_CYCLES, "aperf"},
    {MEANS_INSTRUCTIONS, "irperf"},
};

/* Linux lists irperf even where it has left it turned off. */
static bool counts(const struct perf_event_attr *attr, struct trial *trial)
{
    int fd = trial_start(trial, attr);
    bool moves = fd >= 0 && trial_moves(fd);

    file_close(fd);
    return moves;
}

const char *free_running_find(struct event *twin, const struct event *event, struct trial *trial)
{
    const struct perf_event_attr *attr = &event->attr;
    struct pmu msr;

    /* They take no filter, and in a guest they would count the host's work too. */
    if (attr->exclude_user || attr->exclude_kernel || attr->exclude_guest || attr->exclude_host ||
        !event->on_core || !trial->core->has_pmu || machine_hypervisor(trial->machine) ||
        !pmu_find(&msr, trial->machine->sysfs, "msr"))
        return NULL;
    *twin = *event;
    twin->on_core = false;
    twin->attr = (struct perf_event_attr){.size = sizeof(twin->attr)};
    for (size_t i = 0; i < ARRAY_SIZE(registers); i++)
        if (registers[i].meaning == event->meaning &&
            pmu_encode_event(&msr, registers[i].name, &twin->attr, &twin->scale) &&
            counts(&twin->attr, trial))
            return registers[i].name;
    return NULL;
}
