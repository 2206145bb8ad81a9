"""Stacks of programs that keep no frame pointers, unwound by the kernel and from copies."""

import platform
import re

import pytest

from folded import Stacks
from harness import WORKLOADS
from profiled import report
from tmux import Terminal

UNWINDING = ["host", "arm64", "riscv64", "x86_64-5.10"]
OTHER_KERNELS = ["arm64-6.12", "x86_64-6.1", "x86_64-6.12"]
START = "^_start;([^;]+;){1,2}main;"
ANY = "[^;]+"

# For each shape of the workload: the stacks to look at, and how each must go on from `measure`.
SHAPES = {
    "leaf": ("with_leaf;spin", "with_leaf;spin"),
    "alloca": ("with_alloca;spin", "with_alloca;spin"),
    "alignment": ("with_alignment;spin", "with_alignment;spin"),
    "large_frame": ("with_large_frame;spin", "with_large_frame;spin"),
    "signal": ("with_signal;await_signal;(.*;)?spin",
               f"with_signal;await_signal;{ANY};handler;spin"),
    "plt": ("with_plt;", "with_plt;"),
    "vdso": (r"with_vdso;(?![^;]*_\[k\])(.*;|__kernel)", "with_vdso;clock_gettime(@plt)?;"),
    "system_call": (r"getppid;.*_\[k\]", "with_system_call;[_A-Z]*getppid;"),
    "callback": ("compare;spin", f"with_callback;({ANY};)+compare;spin"),
    "made_code": ("with_made_code;(.*;)?spin", r"with_made_code;\[anon\];spin"),
    "depth": ("with_depth;(.*;)?spin", "with_depth;(recurse;){201}spin"),
}
# A copy reaches neither the end of the first, nor the second's other stack.
KERNEL_SHAPES = {
    "huge_frame": ("with_huge_frame;spin", "with_huge_frame;spin"),
    "signal_stack": ("with_signal_stack;await_signal;(.*;)?spin",
                     f"with_signal_stack;await_signal;{ANY};handler;spin"),
}


def record_with_loader_stopped(machine, command, options=""):
    """So that every sample comes as a copy."""
    machine.run(f"bpfpmu record -g --sample cpu-clock {options} -- "
                f"sh -c 'kill -STOP $PPID; {command}; kill -CONT $PPID'")


def assert_shapes(stacks, shapes, under=""):
    for chosen, rest in shapes:
        stacks.assert_all(f"{under}{chosen}", f"{START}measure;({rest})")


def unwind_from_copies(machine):
    """A few shapes at a time, as the ring holds only so many copies."""
    for names in [list(SHAPES)[:4], list(SHAPES)[4:]]:
        record_with_loader_stopped(machine, f"frames 25 {' '.join(names)}")
        assert_shapes(Stacks(machine), map(SHAPES.get, names))
    record_with_loader_stopped(machine, "frames 25 thread")
    Stacks(machine).assert_all("in_thread;spin", rf"^(?!.(cut|broken)){ANY};{ANY};in_thread;spin")


def unwind_in_the_kernel(machine, names=SHAPES):
    shapes = {name: SHAPES[name] for name in names} | KERNEL_SHAPES
    machine.run(f"bpfpmu record -g --sample cpu-clock -I 1h -- frames 25 -w {' '.join(shapes)}")
    assert_shapes(Stacks(machine), shapes.values(), under="measure;.*")


def test_a_program_is_unwound_from_copies_until_the_kernel_has_its_tables(machine):
    unwind_from_copies(machine)


@pytest.mark.machines(*UNWINDING)
def test_the_kernel_then_unwinds_without_the_loader(machine):
    unwind_in_the_kernel(machine, SHAPES if machine.name == "host" else ["system_call"])


@pytest.mark.slow
@pytest.mark.machines(*UNWINDING[1:], *OTHER_KERNELS, "spr")
def test_other_kernels_unwind_alike(machine):
    unwind_from_copies(machine)
    unwind_in_the_kernel(machine)


def test_the_plt_and_the_vdso_lead_to_their_callers(machine):
    machine.run("bpfpmu record -g -F 5000 -- frames 60 plt vdso")
    Stacks(machine).assert_all("labs@plt", f"{START}measure;with_plt;labs@plt")
    lines = report(machine)
    assert sum(line["share"] for line in lines.where("function", binary="[vdso]")) > 0.1
    assert lines.one("profile")["whole_share"] > 0.98


def test_vfork_keeps_its_return_address_in_a_register(machine):
    machine.run("bpfpmu record -g -F 5000 -- frames 30 vfork")
    Stacks(machine).assert_all("sys_vfork", f"{START}measure;with_vfork;_*vfork;")


def test_the_call_that_makes_a_thread_leads_to_its_caller(machine):
    machine.run("bpfpmu record -g -F 5000 -- frames 60 clone")
    Stacks(machine).assert_all("sys_clone", f"{START}measure;with_clone;pthread_create")


def test_a_stack_beyond_its_copy_is_cut(machine):
    record_with_loader_stopped(machine, "frames 20 huge_frame signal_stack")
    stacks = Stacks(machine)
    stacks.assert_all("with_huge_frame;spin", r"^\[cut\];with_huge_frame;spin")
    stacks.assert_all("handler;spin", r"^\[cut\];")


def test_a_full_ring_of_copies_cuts_stacks_and_loses_no_sample(machine):
    record_with_loader_stopped(machine, "frames 300 large_frame", "-F 5000")
    lines = report(machine)
    summary = lines.one("profile")
    assert summary["lost"] == {} and 0 < summary["whole_share"] < 0.9
    assert sum(line["period"] for line in lines["function"]) == pytest.approx(
        lines.one("total")["cpu_ns"], rel=0.25)
    Stacks(machine).assert_all("(^|;)spin$", rf"{START}|^\[cut\];")


def test_a_cut_stack_says_so_in_every_view(machine):
    machine.run("bpfpmu record -g -I 1h -- frames 50 leaf excess_depth")
    Stacks(machine).assert_all("recurse;spin$", r"^\[cut\];(recurse;){254}spin$")
    lines = report(machine)
    summary = lines.one("profile")
    assert 0.3 < summary["whole_share"] < 0.7
    assert lines.one("function", function="[cut]")["total_share"] == pytest.approx(
        summary["cut_stacks"] / summary["samples"], abs=0.01)
    table = machine.run("bpfpmu report").stdout
    assert f"other samples, {summary['cut_stacks']} are [cut]" in table
    for part in ["callers", "binaries", "functions --format csv"]:
        assert re.search(r"^(?!Whole).*\[cut\]", machine.run(f"bpfpmu report --show {part}").stdout,
                         re.MULTILINE)
    with Terminal(machine.workdir, lines=50) as top:
        top.enter("bpfpmu top --replay bpfpmu.jsonl")
        top.wait("REPLAY", "quit")
        top.press("Enter")
        top.wait(r"FUNCTION \([3-6]\d% whole; ")
        top.press("c")
        top.wait("callers of", r"<- recurse .*\n.* \[cut\]")
    machine.run("bpfpmu report --format pprof -o p.gz; zcat p.gz | grep -qF '[cut]' &&"
                "bpfpmu report --format html | grep -qF '[cut]'")


def test_stacks_are_cut_where_a_table_would_pass_the_cap(machine):
    """The program's table fits, and libc's doesn't."""
    machine.run("bpfpmu record -g --unwind-memory 16k -- frames 100 leaf")
    Stacks(machine).assert_all("with_leaf;spin", rf"^\[cut\];{ANY};main;measure;with_leaf;spin")
    assert report(machine).one("profile")["whole_share"] < 0.1


def test_frame_pointers_alone_claim_no_whole_stacks(machine):
    machine.run("bpfpmu record --call-graph FP -- three_to_one 50")
    summary = report(machine).one("profile")
    assert summary["stacks"] and summary["whole_share"] is None
    assert Stacks(machine).share("main;work;(heavy|light)") > 0.8
    assert "callers may be missing" in machine.run("bpfpmu report").stdout


def test_code_without_tables_is_crossed_by_frame_pointer_or_else_broken(machine):
    machine.run("for name in frames three_to_one; do "
                "objcopy -R .eh_frame -R .eh_frame_hdr $(command -v $name) $name; done\n"
                "bpfpmu record -g -- sh -c './three_to_one 50; ./frames 50 leaf'")
    stacks = Stacks(machine)
    stacks.assert_all("heavy$", f"{START}(work;)?heavy")
    stacks.assert_all("spin$", r"^\[broken\];")


@pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86's code is searched")
def test_assembly_without_a_table_or_a_frame_never_skips_its_caller(machine):
    machine.write("bare.c", r"""
        void apart_from_the_startup_code(void) {}
        __asm__(".type bare,@function; bare: .fill 64,1,0x90; dec %rdi; jnz bare; ret;"
                ".size bare,.-bare");
        void bare(long rounds);
        void middle(void) { bare(20000000); }
        int main(void) { middle(); }""")
    machine.run("cc -O0 -o bare bare.c; bpfpmu record -g -- ./bare")
    Stacks(machine).assert_all("bare$", r"^\[broken\];bare$")


def test_a_file_without_section_headers_is_unwound(machine):
    program = bytearray((WORKLOADS / "frames").read_bytes())
    program[40:48], program[60:64] = bytes(8), bytes(4)  # e_shoff, e_shnum and e_shstrndx
    machine.write("bare", bytes(program))
    machine.run("chmod +x bare; bpfpmu record -g -- ./bare 100 alloca")
    assert report(machine).one("profile")["whole_share"] > 0.95


@pytest.mark.parametrize("filler", [b"\xff", b"\x0a", b"\x0e\x08\x41"])
def test_damaged_tables_end_stacks_with_a_mark(machine, filler):
    """The instructions of each function's entry are overwritten."""
    machine.run("objcopy -O binary -j .eh_frame $(command -v frames) table")
    table, at = bytearray(machine.read("table")), 0
    while size := int.from_bytes(table[at:at + 4], "little"):
        if any(table[at + 4:at + 8]):
            table[at + 17:at + 4 + size] = (filler * size)[:size - 13]
        at += 4 + size
    machine.write("table", bytes(table))
    machine.run("objcopy --update-section .eh_frame=table $(command -v frames) damaged\n"
                "bpfpmu record -g -- ./damaged 60 alloca")
    Stacks(machine).assert_all("spin$", r"^\[(broken|cut)\];")


LIBRARY = """
__attribute__((noipa)) void NAME(void)
{
    volatile char frame[SIZE];
    for (long i = 0; i < 1000000; i++)
        frame[0] = i;
}
"""
OPENER = """
#include <dlfcn.h>
#include <stdio.h>
#include <time.h>
int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i += 2) {
        void *library = dlopen(argv[i], RTLD_NOW);
        void (*function)(void) = dlsym(library, argv[i + 1]);
        printf("%p\\n", function);
        for (long end = clock() + CLOCKS_PER_SEC * 0.3; clock() < end;)
            function();
        dlclose(library);
    }
}
"""


def test_a_library_in_the_place_of_another_is_unwound_by_its_own_table(machine):
    machine.write("library.c", LIBRARY)
    machine.write("opener.c", OPENER)
    addresses = machine.run("""set -e
        cc -O2 -shared -fPIC -DNAME=small -DSIZE=500 library.c -o a.so
        cc -O2 -shared -fPIC -DNAME=large -DSIZE=900 library.c -o b.so
        cc -O2 opener.c -o opener
        bpfpmu record -g -I 1h -- ./opener ./a.so small ./b.so large""").stdout.split()
    assert addresses[0] == addresses[1]
    Stacks(machine).assert_all("(small|large)$", f"{START}(small|large)$")


def test_different_programs_with_one_build_id_have_their_own_tables(machine):
    machine.write("program.c", LIBRARY + """
        #include <time.h>
        char filler[SIZE] = {1};
        int main(void) { while (clock() < CLOCKS_PER_SEC / 10) NAME(); }""")
    machine.run("""set -e
        cc -O2 -DNAME=small -DSIZE=500 -Wl,--build-id=0x1122334455667788 program.c -o a
        cc -O2 -DNAME=large -DSIZE=900 -Wl,--build-id=0x1122334455667788 program.c -o b
        bpfpmu record -g -- sh -c './a; ./b'""")
    for name in ["small", "large"]:
        Stacks(machine).assert_all(f"{name}$", f"{START}{name}$")


def test_programs_that_live_for_a_millisecond_have_whole_stacks(machine):
    machine.run("bpfpmu record -g -F 5000 -- sh -c 'for i in $(seq 100); do ls / >/dev/null; done'")
    summary = report(machine).one("profile")
    assert summary["samples"] > 100 and summary["whole_share"] > 0.9


@pytest.mark.machines("ppc64le")
def test_says_where_there_is_no_unwinding_by_table(machine):
    result = machine.run("bpfpmu record --call-graph dwarf -- true", status=125)
    assert "-g follows frame pointers" in result.stderr


@pytest.mark.parametrize("options, words", [
    ("--call-graph lbr", "neither dwarf nor fp"),
    ("--call-graph dwarf,8192", "takes no size"),
    ("-g --unwind-memory lots", "isn't a size"),
    ("--unwind-memory 1M", "needs -g"),
])
def test_refuses_bad_options(machine, options, words):
    assert words in machine.run(f"bpfpmu record {options} -- true", status=2).stderr
