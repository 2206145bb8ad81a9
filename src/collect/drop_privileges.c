#include "collect/drop_privileges.h"

#include <bpf/bpf.h>
#include <linux/capability.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "pmu/privileges.h"

#define BIT(capability) (1ULL << (capability))

/* Emptying the inheritable set empties the ambient one too. */
static int set_capabilities(uint64_t effective, uint64_t permitted)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct halves[_LINUX_CAPABILITY_U32S_3] = {
        {.effective = effective, .permitted = permitted},
        {.effective = effective >> 32, .permitted = permitted >> 32},
    };

    return syscall(SYS_capset, &header, halves) ? -errno : 0;
}

/* Before Linux 5.19, unprivileged_bpf_disabled refused every bpf(2) command, not only loading. */
static bool maps_need_capability(uint64_t permitted)
{
    int key = 0, value;

    return set_capabilities(0, permitted) || bpf_map_lookup_elem(-1, &key, &value) != -EBADF;
}

/* CAP_SYS_ADMIN stands in for both CAP_BPF and CAP_PERFMON. */
static uint64_t least_of(int capability, uint64_t permitted)
{
    return permitted & BIT(capability) ? BIT(capability) : BIT(CAP_SYS_ADMIN);
}

int drop_privileges(const char *procfs, bool will_sample, struct failure *failure)
{
    struct privileges have = privileges_read(procfs);
    uint64_t permitted = have.permitted;
    /* A CPU that comes online needs new events. */
    uint64_t needed = least_of(CAP_PERFMON, permitted);

    /* Debian and Ubuntu add levels above 2, at which CAP_PERFMON doesn't open an event. */
    if (have.paranoid > 2)
        needed |= BIT(CAP_SYS_ADMIN);
    if (maps_need_capability(permitted))
        needed |= least_of(CAP_BPF, permitted);
    /* To load the sampler, and to read the files and the kernel that give its samples names. */
    if (will_sample)
        needed |= least_of(CAP_BPF, permitted) | least_of(CAP_CHECKPOINT_RESTORE, permitted) |
                  BIT(CAP_SYS_PTRACE) | BIT(CAP_SYSLOG) | BIT(CAP_DAC_READ_SEARCH);
    /* The files that name containers belong to root. */
    if (geteuid() != 0)
        needed |= BIT(CAP_DAC_READ_SEARCH);

    int error = set_capabilities(needed & permitted, needed & permitted);
    if (!error && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
        error = -errno;
    return error ? fail(failure, -error, "can't give up capabilities: %s", strerror(-error)) : 0;
}
