#include "collect/sample/loaded_programs.h"

#include <bpf/bpf.h>
#include <endian.h>
#include <stdio.h>
#include <sys/param.h>
#include <unistd.h>

#define MAX_FUNCTIONS 256 /* in a program: the verifier's limit */
#define TAGGED_PREFIX "bpf_prog_0123456789abcdef"

static void measure_program(struct kernel_code *code, int fd)
{
    __u64 addresses[MAX_FUNCTIONS] = {0}, tags[MAX_FUNCTIONS] = {0};
    __u32 sizes[MAX_FUNCTIONS] = {0}, length = sizeof(struct bpf_prog_info);
    struct bpf_prog_info info = {
        .nr_jited_ksyms = MAX_FUNCTIONS,
        .jited_ksyms = (uintptr_t)addresses,
        .nr_jited_func_lens = MAX_FUNCTIONS,
        .jited_func_lens = (uintptr_t)sizes,
        .nr_prog_tags = MAX_FUNCTIONS,
        .prog_tags = (uintptr_t)tags,
    };
    char name[sizeof(TAGGED_PREFIX) + 1 + BPF_OBJ_NAME_LEN];

    if (bpf_obj_get_info_by_fd(fd, &info, &length))
        return;
    for (size_t i = 0; i < MIN(info.nr_jited_ksyms, MAX_FUNCTIONS); i++) {
        snprintf(name, sizeof(name), "bpf_prog_%016llx%s%.*s", (unsigned long long)be64toh(tags[i]),
                 *info.name ? "_" : "", BPF_OBJ_NAME_LEN, info.name);
        if (addresses[i] && sizes[i])
            kernel_code_measure(code, &(struct symbol){addresses[i], sizes[i], name, KERNEL_BPF},
                                sizeof(TAGGED_PREFIX) - 1);
    }
}

void loaded_programs_measure(struct kernel_code *code)
{
    for (__u32 id = 0; code && bpf_prog_get_next_id(id, &id) == 0;) {
        int fd = bpf_prog_get_fd_by_id(id);

        if (fd < 0)
            continue;
        measure_program(code, fd);
        close(fd);
    }
}
