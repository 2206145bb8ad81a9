/* Preloaded, this makes perf_event_open(2) behave as if there were a PMU. It counts a tracepoint in
 * place of each hardware event, and has only so many counters. stand_in.py sets:
 *
 *   STAND_IN_EVENTS     "TYPE CONFIG TRACEPOINT COUNTERS ...", the last a mask of those it may use
 *   STAND_IN_HELD       masks of the counters that other pinned events need, such as a watchdog's
 *   STAND_IN_WATCHDOG   what the sysctl kernel.nmi_watchdog reads as
 *   STAND_IN_UNFILTERED set to refuse every exclude bit, as some RISC-V PMUs do */
#include <dlfcn.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define MAX_FDS 4096
#define MAX_CLAIMS 128
#define INTEL_SLOTS 0x400
#define REAL(function) ((__typeof__(&function))dlsym(RTLD_NEXT, #function))

static struct open_event {
    uint64_t counters, config; /* `counters` is 0 for any other descriptor */
    int cpu, leader;
    bool pinned, starved, on_trial;
} events[MAX_FDS];

struct claims {
    uint64_t masks[MAX_CLAIMS];
    size_t count;
};

/* Looked up once. dlsym takes a lock, on which the workload's threads would sleep between calls. */
static long (*real_syscall)(long number, ...);

__attribute__((constructor)) static void find_real_syscall(void)
{
    real_syscall = REAL(syscall);
}

static bool give_counter(const struct claims *claims, size_t claim, size_t *holders, uint64_t *seen)
{
    for (int counter = 0; counter < 64; counter++) {
        if (!((claims->masks[claim] & ~*seen) >> counter & 1))
            continue;
        *seen |= 1ULL << counter;
        if (!holders[counter] || give_counter(claims, holders[counter] - 1, holders, seen)) {
            holders[counter] = claim + 1;
            return true;
        }
    }
    return false;
}

static bool claims_fit(const struct claims *claims)
{
    size_t holders[64] = {0};

    for (size_t claim = 0; claim < claims->count; claim++)
        if (!give_counter(claims, claim, holders, &(uint64_t){0}))
            return false;
    return true;
}

/* Like the kernel, this judges a new member against an empty PMU. */
static bool fits_group(int leader, uint64_t counters)
{
    struct claims claims = {{counters}, 1};

    for (int fd = 0; fd < MAX_FDS; fd++)
        if (events[fd].counters && events[fd].leader == leader)
            claims.masks[claims.count++] = events[fd].counters;
    return claims_fit(&claims);
}

static bool pinned_events_fit(int cpu)
{
    struct claims claims = {0};

    for (char *text = getenv("STAND_IN_HELD"); text && *text;)
        claims.masks[claims.count++] = strtoull(text, &text, 0);
    for (int fd = 0; fd < MAX_FDS; fd++) {
        const struct open_event *leader = &events[events[fd].leader];

        if (events[fd].counters && events[fd].cpu == cpu && leader->pinned && !leader->starved)
            claims.masks[claims.count++] = events[fd].counters;
    }
    return claims_fit(&claims);
}

/* Returns the counters that the event may use, or 0 if there is no such event. */
static uint64_t swap_for_tracepoint(struct perf_event_attr *attr)
{
    for (char *text = getenv("STAND_IN_EVENTS"); text && *text;) {
        uint64_t type = strtoull(text, &text, 0), config = strtoull(text, &text, 0);
        uint64_t tracepoint = strtoull(text, &text, 0), counters = strtoull(text, &text, 0);

        if (type == attr->type && config == attr->config) {
            attr->type = PERF_TYPE_TRACEPOINT;
            attr->config = tracepoint;
            return counters;
        }
    }
    return 0;
}

static bool is_refused(const struct perf_event_attr *attr, int leader, uint64_t counters)
{
    bool is_metric = attr->type == PERF_TYPE_RAW && (attr->config & ~0x700ULL) == 0x8000;

    if (getenv("STAND_IN_UNFILTERED") &&
        (attr->exclude_user || attr->exclude_kernel || attr->exclude_hv || attr->exclude_guest))
        return true;
    if (is_metric && (leader < 0 || events[leader].config != INTEL_SLOTS))
        return true;
    return leader >= 0 && !fits_group(leader, counters);
}

static long open_hardware(const struct perf_event_attr *attr, int pid, int cpu, int leader,
                          long flags)
{
    struct perf_event_attr swapped = *attr;
    uint64_t counters = swap_for_tracepoint(&swapped);

    if (!counters || is_refused(attr, leader, counters)) {
        errno = counters ? EINVAL : ENOENT;
        return -1;
    }
    if (!attr->pinned && !attr->sample_period)
        swapped.disabled = false; /* see timerfd_create() */
    int fd = (int)real_syscall(SYS_perf_event_open, &swapped, pid, cpu, leader, flags);
    if (fd < 0 || fd >= MAX_FDS)
        return fd;
    leader = leader < 0 ? fd : leader;
    events[fd] = (struct open_event){counters, attr->config,        cpu, leader, attr->pinned,
                                     false,    attr->enable_on_exec};
    events[leader].starved |= events[leader].pinned && !pinned_events_fit(cpu);
    return fd;
}

static bool is_hardware(const struct perf_event_attr *attr)
{
    return attr->type != PERF_TYPE_SOFTWARE && attr->type != PERF_TYPE_TRACEPOINT;
}

long syscall(long number, ...)
{
    long args[6];
    va_list list;

    va_start(list, number);
    for (int i = 0; i < 6; i++)
        args[i] = va_arg(list, long);
    va_end(list);
    if (number == SYS_perf_event_open && is_hardware((void *)args[0]))
        return open_hardware((void *)args[0], (int)args[1], (int)args[2], (int)args[3], args[4]);
    return real_syscall(number, args[0], args[1], args[2], args[3], args[4], args[5]);
}

/* bpfpmu tries events to find counters that stand still while others move. A tracepoint moves only
 * if another program happens to make its call, so on trial they all stand still. */
ssize_t read(int fd, void *buffer, size_t size)
{
    const struct open_event *event = fd >= 0 && fd < MAX_FDS ? &events[fd] : NULL;
    ssize_t length = event && event->starved ? 0 : REAL(read)(fd, buffer, size);

    if (event && event->on_trial && length == sizeof(uint64_t))
        memset(buffer, 0, length);
    return length;
}

/* What fopen(3) is called in a program with 64-bit file offsets. */
FILE *fopen64(const char *path, const char *mode)
{
    char *watchdog = getenv("STAND_IN_WATCHDOG");

    if (watchdog && strstr(path, "/sys/kernel/nmi_watchdog"))
        return fmemopen(watchdog, strlen(watchdog), "r");
    return REAL(fopen64)(path, mode);
}

/* Groups that rotate all count all the time, so that formulas can be checked exactly. For that the
 * thread that gives them turns is given nothing to do. */
static void *do_nothing(void *context)
{
    return context;
}

int pthread_create(pthread_t *thread, const pthread_attr_t *attr, void *(*work)(void *),
                   void *context)
{
    bool is_bpfpmu = !strcmp(program_invocation_short_name, "bpfpmu");

    return REAL(pthread_create)(thread, attr, is_bpfpmu ? do_nothing : work, context);
}

int close(int fd)
{
    if (fd >= 0 && fd < MAX_FDS)
        events[fd] = (struct open_event){0};
    return REAL(close)(fd);
}
