#include "base/duration.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"

#define NS_PER_DAY (86400 * NS_PER_S)
#define LONGEST_NS (3653 * NS_PER_DAY)

static const struct {
    const char *name;
    uint64_t ns;
} units[] = {
    {"ns", 1},         {"us", NS_PER_US},    {"ms", NS_PER_MS},      {"s", NS_PER_S},
    {"sec", NS_PER_S}, {"m", 60 * NS_PER_S}, {"min", 60 * NS_PER_S}, {"h", 3600 * NS_PER_S},
    {"d", NS_PER_DAY},
};

bool duration_parse(const char *text, uint64_t bare_unit_ns, uint64_t *ns)
{
    char *end, unit[8], extra;
    double amount = strtod(text, &end);
    int words = sscanf(end, " %7s %c", unit, &extra);
    uint64_t unit_ns = words < 1 ? bare_unit_ns : 0;

    for (size_t i = 0; words == 1 && i < ARRAY_SIZE(units); i++)
        if (!strcasecmp(unit, units[i].name))
            unit_ns = units[i].ns;
    amount *= (double)unit_ns;
    if (end == text || !unit_ns || !(amount >= 0 && amount <= (double)LONGEST_NS))
        return false;
    *ns = (uint64_t)round(amount);
    return true;
}

uint64_t duration_now(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return now.tv_sec * NS_PER_S + now.tv_nsec;
}

/* The file describes the namespace of a process's children, which after unshare(2) isn't its own.
 */
static int64_t read_monotonic_offset(void)
{
    struct stat own, childrens;
    bool apart = stat("/proc/self/ns/time", &own) == 0 &&
                 stat("/proc/self/ns/time_for_children", &childrens) == 0 &&
                 own.st_ino != childrens.st_ino;
    char *text = apart ? file_read("/proc/%d/timens_offsets", getppid())
                       : file_read("/proc/self/timens_offsets");
    long long seconds = 0, ns = 0;

    if (text)
        sscanf(text, "%*s %lld %lld", &seconds, &ns);
    free(text);
    return seconds * (int64_t)NS_PER_S + ns;
}

uint64_t duration_kernel_now(void)
{
    static int64_t offset = INT64_MIN;

    if (offset == INT64_MIN)
        offset = read_monotonic_offset();
    return duration_now(CLOCK_MONOTONIC) - offset;
}
