/* Runs a BPF program that does nothing at each switch, until it is killed. No tool that sees every
 * switch can cost less. */
#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <err.h>
#include <unistd.h>

int main(void)
{
    const struct bpf_insn return_zero[] = {{.code = BPF_ALU64 | BPF_MOV | BPF_K},
                                           {.code = BPF_JMP | BPF_EXIT}};
    LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = BPF_TRACE_RAW_TP,
                .attach_btf_id = libbpf_find_vmlinux_btf_id("sched_switch", BPF_TRACE_RAW_TP));
    int program = bpf_prog_load(BPF_PROG_TYPE_TRACING, "empty", "GPL", return_zero, 2, &options);

    if (program < 0 || bpf_raw_tracepoint_open(NULL, program) < 0)
        err(1, "can't attach the program");
    return pause();
}
