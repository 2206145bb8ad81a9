#include "pmu/privileges.h"

#include <linux/capability.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"

#define DEFAULT_PARANOID 2

struct privileges privileges_read(const char *procfs)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct halves[_LINUX_CAPABILITY_U32S_3] = {0};
    char *paranoid = file_read("%s/sys/kernel/perf_event_paranoid", procfs);

    syscall(SYS_capget, &header, halves);

    uint64_t effective = halves[0].effective | (uint64_t)halves[1].effective << 32;
    struct privileges privileges = {
        .admin = effective >> CAP_SYS_ADMIN & 1,
        .perfmon = effective >> CAP_PERFMON & 1,
        .bpf = effective >> CAP_BPF & 1,
        .permitted = halves[0].permitted | (uint64_t)halves[1].permitted << 32,
        .paranoid = paranoid ? (int)strtol(paranoid, NULL, 10) : DEFAULT_PARANOID,
    };

    free(paranoid);
    return privileges;
}
