#include "collect/cpu_use.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/cpuset.h"
#include "base/file.h"
#include "base/memory.h"

struct ticks {
    unsigned long long busy, idle;
    float share; /* since the reading before; NAN for a CPU that wasn't online in both */
};

struct cpu_use {
    const char *procfs;
    struct ticks *cpus;
    size_t count, capacity;
};

/* Time that a hypervisor stole is neither busy nor idle. */
static void take_line(struct cpu_use *use, const char *line)
{
    unsigned long long user, nice, system, idle, io, irq, softirq;
    unsigned cpu;

    if (sscanf(line, "cpu%u %llu %llu %llu %llu %llu %llu %llu", &cpu, &user, &nice, &system, &idle,
               &io, &irq, &softirq) != 8 ||
        line[strlen("cpu")] == ' ' || cpu >= CPUSET_MAX)
        return;
    while (use->count <= cpu)
        *memory_append(use->cpus, use->count, use->capacity) = (struct ticks){.share = NAN};
    struct ticks before = use->cpus[cpu],
                 now = {user + nice + system + irq + softirq, idle + io, NAN};
    double busy = (double)now.busy - (double)before.busy,
           rest = (double)now.idle - (double)before.idle;

    if (before.busy + before.idle && busy + rest > 0)
        now.share = (float)fmin(fmax(busy / (busy + rest), 0), 1);
    use->cpus[cpu] = now;
}

static void read_ticks(struct cpu_use *use)
{
    char *text = file_read("%s/stat", use->procfs), *rest = text;

    for (size_t cpu = 0; cpu < use->count; cpu++)
        use->cpus[cpu].share = NAN;
    for (const char *line; (line = strsep(&rest, "\n")) && *line == 'c';)
        take_line(use, line);
    free(text);
}

struct cpu_use *cpu_use_new(const char *procfs)
{
    struct cpu_use *use = memory_new(1, sizeof(*use));

    use->procfs = procfs;
    read_ticks(use);
    return use;
}

void cpu_use_free(struct cpu_use *use)
{
    if (use)
        free(use->cpus);
    free(use);
}

void cpu_use_collect(struct cpu_use *use, struct snapshot *snapshot)
{
    read_ticks(use);
    snapshot->cpu_use_count = use->count;
    snapshot->cpu_use = memory_new(use->count, sizeof(*snapshot->cpu_use));
    for (size_t cpu = 0; cpu < use->count; cpu++)
        snapshot->cpu_use[cpu] = use->cpus[cpu].share;
}
