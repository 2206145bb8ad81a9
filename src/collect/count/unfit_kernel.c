#include "collect/count/unfit_kernel.h"

#include <bpf/btf.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>

#include "base/file.h"

static bool ring_has_spinlock_t(const struct btf *btf)
{
    int id = btf__find_by_name_kind(btf, "bpf_ringbuf", BTF_KIND_STRUCT);
    const struct btf_type *ring = id > 0 ? btf__type_by_id(btf, id) : NULL;

    for (int i = 0; ring && i < btf_vlen(ring); i++) {
        const struct btf_type *type = btf__type_by_id(btf, btf_members(ring)[i].type);
        const char *name = type ? btf__name_by_offset(btf, type->name_off) : NULL;

        if (name && !strcmp(name, "spinlock_t"))
            return true;
    }
    return false;
}

/* PREEMPT_RT makes every spinlock_t a sleeping lock. Later kernels give the ring a raw one. */
bool kernel_ring_may_sleep(const char *btf_path)
{
    struct utsname system;

    if (uname(&system) || !strstr(system.version, "PREEMPT_RT"))
        return false;

    struct btf *btf = btf_path ? btf__parse(btf_path, NULL) : btf__load_vmlinux_btf();
    bool sleeps = btf && ring_has_spinlock_t(btf);

    btf__free(btf);
    return sleeps;
}

static bool hides_its_memory(const char *sysfs)
{
    char *modes = file_read("%s/kernel/security/lockdown", sysfs);
    bool hides = modes && strstr(modes, "[confidentiality]");

    free(modes);
    return hides;
}

const struct reason *kernel_obstacle(const char *sysfs)
{
    struct utsname system;

    if (hides_its_memory(sysfs))
        return REASON(REASON_OTHER,
                      "the kernel's lockdown is in confidentiality mode, which keeps BPF from "
                      "reading its memory",
                      "boot with lockdown=integrity");
    /* It has enough of BPF backported to look as if it should work. */
    if (!uname(&system) && !fnmatch("4.18.*.el8*", system.release, 0))
        return REASON(REASON_OTHER,
                      "RHEL 8 and its rebuilds have Linux 4.18, and bpfpmu needs 5.10",
                      "use RHEL 9 or later");
    return NULL;
}
