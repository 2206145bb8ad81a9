/* bpf_work NAME MS [NAME MS]...: loads a BPF program of each name in turn, attaches it to nothing,
 * runs it for that much CPU time, and unloads it. */
#include <err.h>
#include <linux/bpf.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "burn.h"

#define STEPS 2000

static int load(const char *name)
{
    static struct bpf_insn code[STEPS];
    static union bpf_attr attr;

    code[0] = (struct bpf_insn){.code = BPF_LDX | BPF_MEM | BPF_W, .src_reg = 1};
    for (int i = 1; i < STEPS - 1; i++)
        code[i] = (struct bpf_insn){.code = BPF_ALU64 | BPF_MUL | BPF_K, .imm = 1234567};
    code[STEPS - 1] = (struct bpf_insn){.code = BPF_JMP | BPF_EXIT};
    attr.prog_type = BPF_PROG_TYPE_SOCKET_FILTER;
    attr.insn_cnt = STEPS;
    attr.insns = (unsigned long)code;
    attr.license = (unsigned long)"Dual MIT/GPL";
    snprintf(attr.prog_name, sizeof(attr.prog_name), "%s", name);
    return (int)syscall(SYS_bpf, BPF_PROG_LOAD, &attr, sizeof(attr));
}

static void run(int fd)
{
    static char packet[64];
    static union bpf_attr attr;

    attr.test.prog_fd = fd;
    attr.test.data_in = (unsigned long)packet;
    attr.test.data_size_in = sizeof(packet);
    attr.test.repeat = 100;
    if (syscall(SYS_bpf, BPF_PROG_TEST_RUN, &attr, sizeof(attr)))
        err(1, "can't run the program");
}

int main(int argc, char **argv)
{
    /* Linux 5.10 counts all of the user's BPF memory against this, bpfpmu's included. */
    setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){RLIM_INFINITY, RLIM_INFINITY});
    for (int i = 1; i + 1 < argc; i += 2) {
        int fd = load(argv[i]);

        if (fd < 0)
            err(1, "can't load %s", argv[i]);
        puts(argv[i]);
        fflush(stdout);
        for (long end = cpu_ms() + atol(argv[i + 1]); cpu_ms() < end;)
            run(fd);
        close(fd);
    }
    return 0;
}
