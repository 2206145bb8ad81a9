/* Runs a BPF program that does nothing, until it is killed. No tool can cost less.
 *   empty_program                at each switch
 *   empty_program FILE OFFSET    at a function's entry and its return */
#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <err.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static const struct bpf_insn return_zero[] = {{.code = BPF_ALU64 | BPF_MOV | BPF_K},
                                              {.code = BPF_JMP | BPF_EXIT}};

static void at_each_switch(void)
{
    LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = BPF_TRACE_RAW_TP,
                .attach_btf_id = libbpf_find_vmlinux_btf_id("sched_switch", BPF_TRACE_RAW_TP));
    int program = bpf_prog_load(BPF_PROG_TYPE_TRACING, "empty", "GPL", return_zero, 2, &options);

    if (program < 0 || bpf_raw_tracepoint_open(NULL, program) < 0)
        err(1, "can't attach the program");
}

static void at_function(const char *path, unsigned long offset)
{
    int program = bpf_prog_load(BPF_PROG_TYPE_KPROBE, "empty", "GPL", return_zero, 2, NULL);
    FILE *type = fopen("/sys/bus/event_source/devices/uprobe/type", "r");
    struct perf_event_attr attr = {
        .size = sizeof(attr), .uprobe_path = (unsigned long)path, .probe_offset = offset};

    if (program < 0 || !type || fscanf(type, "%u", &attr.type) != 1)
        err(1, "no uprobes");
    fclose(type);
    /* The lowest bit makes it a return probe. */
    for (attr.config = 0; attr.config < 2; attr.config++) {
        int event = syscall(SYS_perf_event_open, &attr, -1, 0, -1, 0);

        if (event < 0 || ioctl(event, PERF_EVENT_IOC_SET_BPF, program))
            err(1, "can't set the probe");
    }
}

int main(int argc, char **argv)
{
    if (argc == 3)
        at_function(argv[1], strtoul(argv[2], NULL, 0));
    else
        at_each_switch();
    return pause();
}
