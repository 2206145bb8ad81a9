#include "doctor/verify/plain_count.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "arch/loops.h"
#include "base/duration.h"
#include "base/file.h"

/* Pinned, so that it is never scaled. Naming the CPU picks the PMU on a hybrid part. */
static int open_event(uint32_t type, uint64_t config, pid_t tid, int cpu, enum plain_mode mode)
{
    struct perf_event_attr attr = {
        .size = sizeof(attr),
        .type = type,
        .config = config,
        .pinned = 1,
        .exclude_kernel = mode == PLAIN_USER,
        .exclude_hv = mode == PLAIN_USER,
        .exclude_guest = type == PERF_TYPE_HARDWARE,
    };
    int fd = (int)syscall(SYS_perf_event_open, &attr, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC);

    /* A PMU that KVM lends to guests needs that bit, and some others take none. */
    if (fd < 0 && attr.exclude_guest) {
        attr.exclude_guest = false;
        fd = (int)syscall(SYS_perf_event_open, &attr, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
    }
    return fd < 0 ? -errno : fd;
}

static int open_instructions(pid_t tid, int cpu, enum plain_mode mode)
{
    return open_event(PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS, tid, cpu, mode);
}

static struct value read_event(int fd)
{
    uint64_t count;

    if (fd == -EACCES || fd == -EPERM)
        return (struct value){.missing = "no privilege to open a plain event"};
    if (fd < 0)
        return (struct value){.missing = "the kernel offers no plain event to compare with"};
    /* A pinned event that found no counter reads as an empty file. */
    if (read(fd, &count, sizeof(count)) != sizeof(count))
        return (struct value){.missing = "no counter is free for the plain event"};
    return (struct value){.number = (double)count};
}

static struct value finish_event(int fd)
{
    struct value value = read_event(fd);

    file_close(fd);
    return value;
}

struct plain_counters verify_plain_open(pid_t tid, clockid_t clock, int cpu, enum plain_mode mode)
{
    struct plain_counters counters = {-ENOENT, -ENOENT, -ENOENT, clock, duration_now(clock)};

    if (mode == PLAIN_NONE)
        return counters;
    counters.cycles = open_event(PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES, tid, cpu, mode);
    counters.instructions = open_instructions(tid, cpu, mode);
    counters.switches =
        open_event(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES, tid, cpu, PLAIN_ALL);
    return counters;
}

struct task_counts verify_plain_finish(struct plain_counters *counters)
{
    struct task_counts counts = {
        .instructions = finish_event(counters->instructions),
        .cycles = finish_event(counters->cycles),
        .cpu_ns = {.number = (double)(duration_now(counters->clock) - counters->start_ns)},
        .switches = finish_event(counters->switches),
    };

    /* One without the other says nothing of what bpfpmu, which needs both, could have counted. */
    counts.instructions.missing = counts.cycles.missing =
        counts.instructions.missing ?: counts.cycles.missing;
    return counts;
}

bool verify_plain_can_filter(int cpu)
{
    int fd = open_instructions(0, cpu, PLAIN_USER);

    file_close(fd);
    return fd != -EOPNOTSUPP && fd != -EINVAL;
}

void verify_plain_try_counters(struct core_evidence *core, uint64_t steps, enum plain_mode mode)
{
    int fds[EVIDENCE_MAX_COUNTERS];
    struct value before[EVIDENCE_MAX_COUNTERS];
    const char *missing = NULL;
    size_t count = 0;

    for (; count < EVIDENCE_MAX_COUNTERS; count++) {
        fds[count] = open_instructions(0, core->cpu, mode);
        if ((missing = read_event(fds[count]).missing)) {
            finish_event(fds[count]);
            break;
        }
    }
    for (size_t i = 0; i < count; i++)
        before[i] = read_event(fds[i]);
    loops_add_in_chain(steps);
    for (size_t i = 0; i < count; i++) {
        struct value after = read_event(fds[i]);

        if (!before[i].missing && !after.missing)
            core->counters[core->counter_count++] = after.number - before[i].number;
    }
    while (count)
        close(fds[--count]);
    core->counters_known = (double)steps * loops_chain_instructions;
    if (!core->counter_count)
        core->counters_missing = missing ?: "another program took the counters";
}
