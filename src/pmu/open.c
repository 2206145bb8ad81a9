/* perf_event_open(2), with its errors put into words. */
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "pmu/plan.h"
#include "pmu/privileges.h"

static int fail_denied(int error, const char *procfs, struct failure *failure)
{
    struct privileges have = privileges_read(procfs);

    if (have.admin || (have.perfmon && have.paranoid <= 2))
        return fail_with(failure, error, REASON_OTHER,
                         "allow it in the seccomp profile or security module, and run outside any "
                         "user namespace",
                         "perf_event_open is denied despite the capabilities");
    if (have.paranoid > 2)
        return fail_with(failure, error, REASON_OTHER,
                         "run as root, or set it to 2 and grant CAP_PERFMON and CAP_BPF",
                         "kernel.perf_event_paranoid is %d, so counting needs CAP_SYS_ADMIN",
                         have.paranoid);
    return fail_with(failure, error, REASON_OTHER, "run as root, or grant CAP_PERFMON and CAP_BPF",
                     "no privilege to count on every CPU (kernel.perf_event_paranoid is %d)",
                     have.paranoid);
}

/* Takes a copy, as the kernel may write its own size there. */
static int open_event(struct perf_event_attr attr, int cpu, int leader)
{
    int fd = (int)syscall(SYS_perf_event_open, &attr, -1, cpu, leader, PERF_FLAG_FD_CLOEXEC);

    return fd < 0 ? -errno : fd;
}

/* Apple's PMU, and any that KVM is lending whole to a guest, may refuse to count in guests. */
static int open_for_host_if_need_be(struct perf_event_attr attr, int cpu, int leader)
{
    int fd = open_event(attr, cpu, leader);

    if (fd != -EOPNOTSUPP || attr.exclude_guest)
        return fd;
    attr.exclude_guest = true;
    fd = open_event(attr, cpu, leader);
    /* A PMU that takes no exclude bit says EINVAL, which would hide the cause. */
    return fd == -EINVAL ? -EOPNOTSUPP : fd;
}

int plan_open_event(const struct perf_event_attr *attr, int cpu, int leader, const char *procfs,
                    struct failure *failure)
{
    int fd = open_for_host_if_need_be(*attr, cpu, leader), error = -fd;

    if (fd >= 0)
        return fd;
    switch (error) {
    case EACCES:
    case EPERM:
        return fail_denied(error, procfs ?: "/proc", failure);
    case EMFILE:
    case ENFILE:
        return fail_with(failure, error, REASON_OTHER,
                         "raise the limit (ulimit -n), or count fewer events or CPUs",
                         "out of file descriptors for perf events");
    case ENOSYS:
        return fail_with(failure, error, REASON_OTHER,
                         "use a kernel with CONFIG_PERF_EVENTS, outside any sandbox that hides it",
                         "perf_event_open isn't available");
    default:
        return fail_with(failure, error, REASON_OTHER,
                         "'bpfpmu doctor --events' lists the events that it takes",
                         "the kernel refused event %#llx of type %u on CPU %d (%s)",
                         (unsigned long long)attr->config, attr->type, cpu, strerror(error));
    }
}
