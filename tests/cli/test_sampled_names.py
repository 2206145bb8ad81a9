"""Samples get the names of the code that was running, wherever that came from."""

import pytest

from harness import ROOT
from profiled import profile, report, share

COMPILE = f"cc -O2 -D_GNU_SOURCE -I{ROOT}/tests/workloads"
SPIN = """
#include "burn.h"
NAMED void NAME(long ms) { for (long end = cpu_ms() + ms; cpu_ms() < end;) burn(100000); }
"""
# Takes a library, its function, the CPU time to give that, and a command to run afterwards. With no
# time, a child runs instead, whose first sample has bpfpmu look at the mappings.
OPENER = """
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include "burn.h"
int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i += 4) {
        void *library = dlopen(argv[i], RTLD_NOW);
        void (*function)(long) = dlsym(library, argv[i + 1]);

        printf("%p\\n", function);
        if (atol(argv[i + 2]))
            function(atol(argv[i + 2]));
        else if (system("three_to_one 30 >/dev/null"))
            return 1;
        dlclose(library);
        if (*argv[i + 3] && system(argv[i + 3]))
            return 1;
    }
}
"""
# Copies a function's page, or its whole segment, into anonymous memory at the same address.
MOVER = """
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <link.h>
static char *start, *end;
static int find_text(struct dl_phdr_info *file, size_t size, void *function)
{
    for (const ElfW(Phdr) *part = file->dlpi_phdr, *last = part + file->dlpi_phnum;
         part < last; part++)
        if ((size_t)function - file->dlpi_addr - part->p_vaddr < part->p_memsz) {
            start = (char *)((file->dlpi_addr + part->p_vaddr) & -4096);
            end = (char *)((file->dlpi_addr + part->p_vaddr + part->p_memsz + 4095) & -4096);
        }
    return 0;
}
void move_and_run(void (*function)(long), int whole, long ms)
{
    static char copy[1 << 20];

    dl_iterate_phdr(find_text, function);
    if (!whole)
        start = (char *)((size_t)function & -4096), end = start + 4096;
    memcpy(copy, start, end - start);
    mmap(start, end - start, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
    memcpy(start, copy, end - start);
    mprotect(start, end - start, PROT_READ | PROT_EXEC);
    puts("moved"), fflush(stdout);
    function(ms);
}
"""


def build(machine, name, flags="", main=None):
    """A program, or with -shared a library, whose time goes to the function `name`_spin."""
    machine.write(f"{name}.c", SPIN + (main or "int main(void) { NAME(100); }"))
    machine.run(f"{COMPILE} -DNAME={name}_spin -o {name} {name}.c {flags}")


def build_id(machine, path):
    return machine.run(f"readelf -n {path}").stdout.split("Build ID: ")[1].split()[0]


@pytest.mark.parametrize("flags", ["-pie -fPIE", "-no-pie -fno-PIE", "-static"])
def test_programs(machine, flags):
    build(machine, "one", flags)
    hottest = profile(machine, "-- ./one")["function"][0]
    assert hottest["function"] == "one_spin" and hottest["share"] > 0.7
    assert hottest["binary"] == f"{machine.workdir}/one"
    assert hottest["build_id"] == build_id(machine, "one")


def test_a_shared_library(machine):
    build(machine, "one", "-shared -fPIC")
    machine.write("user.c", "void one_spin(long); int main(void) { one_spin(100); }")
    machine.run(f"{COMPILE} -o user user.c $PWD/one")
    assert share(profile(machine, "-- ./user"), "one_spin", binary=f"{machine.workdir}/one") > 0.7


def open_in_turn(machine, arguments, options="-I 1m", wrapper=""):
    """The libraries are alike but for their names, so even their samples' addresses are equal."""
    for name in "one", "two":
        build(machine, name, "-shared -fPIC")
    machine.write("opener.c", OPENER)
    machine.run(f"{COMPILE} -o opener opener.c -ldl; cp one plugin")
    lines = profile(machine, f"{options} -- {wrapper} ./opener {arguments} >addresses")
    assert len(set(machine.read("addresses").split())) == 1
    return lines


def test_libraries_that_take_turns_at_one_address(machine):
    lines = open_in_turn(machine, "./one one_spin 25 '' ./two two_spin 75 '' " * 2)
    assert share(lines, "two_spin") > 2 * share(lines, "one_spin") > 0.3


def test_a_library_that_never_ran_gets_no_samples(machine):
    lines = open_in_turn(machine, "./plugin one_spin 20 '' ./one one_spin 100 '' "
                                  "./two two_spin 0 ''")
    assert share(lines, "two_spin") == 0
    assert share(lines, "one_spin", binary=f"{machine.workdir}/one") > 0.4


@pytest.mark.parametrize("replace", ["cp two new; mv new plugin", "rm plugin; cp -p two plugin",
                                     "cp two plugin"])
def test_a_library_that_is_rebuilt_and_loaded_again_lends_no_names(machine, replace):
    lines = open_in_turn(machine, f"./one one_spin 5 '' ./plugin one_spin 100 '{replace}' "
                                  "./plugin two_spin 100 ''")
    assert 0.3 < share(lines, "two_spin") < 0.6


@pytest.mark.machines("x86_64-5.10", "x86_64-6.1", "x86_64-6.12")
def test_each_kernel_keeps_apart_the_sums_of_files_at_one_address(machine):
    machine.run("bpfpmu record -I 1m -- swap_code less 100 more 300")
    less, more = (sum(line["samples"] for line in report(machine)["function"]
                      if line["binary"].endswith(name)) for name in ("/less", "/more"))
    assert more > 2 * less > 8


@pytest.mark.parametrize("wrapper", ["", "unshare -Tf --monotonic 86400",
                                     "unshare -Tf --monotonic -5"])
def test_both_sides_of_an_exec_at_the_same_addresses(machine, wrapper):
    then = '#include <unistd.h>\nint main(void) { NAME(%d); execl("%s", "next", NULL); }'
    build(machine, "one", "-no-pie", then % (50, "two"))
    build(machine, "two", "-no-pie", then % (150, "/bin/true"))
    machine.run(f"{wrapper} bpfpmu record -F 3000 -I 1m -- ./one")
    assert share(report(machine, "--comm '^one$'"), "one_spin") > 0.7
    after = report(machine, "--comm '^two$'")
    assert share(after, "two_spin") > 0.7 and share(after, "one_spin") == 0


def record_running(machine, command):
    """Attaches once the command has printed a line."""
    machine.run(f"""{command} >ready & until [ -s ready ]; do sleep 0.01; done
        bpfpmu record -F 3000 -p $! -- three_to_one 100""")
    return report(machine)


def test_a_process_whose_leader_has_exited(machine):
    build(machine, "one", "-pthread", """
        #include <pthread.h>
        #include <stdio.h>
        #include <unistd.h>
        void *work(void *leader)
        {
            pthread_join((pthread_t)leader, NULL);
            unlink("one"), puts("alone"), fflush(stdout), NAME(60000);
        }
        int main(void)
        {
            pthread_create(&(pthread_t){0}, NULL, work, (void *)pthread_self());
            pthread_exit(0);
        }""")
    assert share(record_running(machine, "./one"), "one_spin") > 0.7


@pytest.mark.parametrize("whole", [0, pytest.param(1, marks=pytest.mark.slow)],
                         ids=["page", "segment"])
@pytest.mark.parametrize("kind", ["-no-pie", "-pie -fPIE -fuse-ld=lld", "library"])
def test_text_moved_to_other_memory(machine, kind, whole):
    machine.write("mover.c", MOVER)
    machine.write("pad.c", '__asm__(".section .text.startup; .fill 8192");')
    machine.write("main.c", "#include <stdlib.h>\nvoid one_spin(long), move_and_run();\nint main("
                  f"int n, char **words) {{ move_and_run(one_spin, {whole}, atol(words[1])); }}")
    machine.write("one.c", SPIN)
    own = "-DNAME=one_spin pad.c one.c"
    machine.run(f"{COMPILE} -shared -fPIC -o mover mover.c")
    if kind == "library":
        machine.run(f"{COMPILE} -shared -fPIC -o one {own}")
        kind, own = "-pie -fPIE", "$PWD/one"
    machine.run(f"{COMPILE} {kind} -o program main.c {own} $PWD/mover")
    assert share(record_running(machine, "./program 60000"), "one_spin") > 0.7
    # A library's code is told from what follows a dlclose only while its process lives.
    interval = "20" if "PWD" in own else "1m"
    assert share(profile(machine, f"-I {interval} -- ./program 150"), "one_spin") > 0.7


def test_code_made_where_a_library_was_takes_none_of_its_names(machine):
    build(machine, "one", "-shared -fPIC")
    machine.write("user.c", """
        #include <dlfcn.h>
        #include <string.h>
        #include <sys/mman.h>
        #include "pattern.h"
        int main(void)
        {
            void *library = dlopen("./one", RTLD_NOW), *code = dlsym(library, "one_spin");

            ((void (*)(long))code)(5);
            dlclose(library);
            mmap((void *)((size_t)code & -4096), 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
            run_copy(memcpy(code, __start_pattern, PATTERN_BYTES), 100);
        }""")
    machine.run(f"{COMPILE} -o user user.c -ldl")
    assert share(profile(machine, "-I 20 -- ./user"), "[unknown]", binary="[anon]") > 0.7


@pytest.mark.parametrize("target", ["", "-p $!"], ids=["stranger", "target"])
def test_a_process_that_maps_and_forks_a_great_deal_costs_little(machine, target):
    """Its children's copies of its mappings would take 12 MiB."""
    machine.write("watch", """peak() { awk '/VmHWM/ { print $2 }' /proc/$PPID/status; }
        peak; echo >go; read line <over; sleep 0.1; peak""")
    before, after = map(int, machine.run(f"""mkfifo go over
        (read line <go; map_and_fork 5000 100; echo >over; sleep 60) &
        bpfpmu record -I 1m {target} -- sh watch""").stdout.split())
    assert after - before < 8 * 1024


def test_a_library_whose_record_was_lost_takes_no_other_name(machine):
    """bpfpmu is stopped while the ring fills, and while the second library is loaded and starts."""
    machine.write("flood", """recorder=$(awk '/PPid/ { print $2 }' /proc/$PPID/status)
        sleep 0.1; kill -STOP $recorder; map_and_fork 6000 0
        (until grep -q /two /proc/$PPID/maps; do :; done; three_to_one 50; kill -CONT $recorder) &
        """)
    lines = open_in_turn(machine, "./one one_spin 20 '. ./flood >/dev/null' ./two two_spin 400 ''",
                         "-I 50", "taskset 1")
    assert lines.one("profile")["lost"]["mappings"] > 0
    assert share(lines, "one_spin", "samples") <= 3 * 40 < share(lines, "two_spin", "samples")


def test_forked_children_that_are_gone(machine):
    build(machine, "one", main="""
        #include <sys/wait.h>
        #include <unistd.h>
        int main(void) { for (int i = 0; i < 50; i++) if (fork()) wait(0); else NAME(3), _exit(0); }
        """)
    lines = profile(machine, "-I 1m -- ./one")
    assert share(lines, "one_spin") > 0.5
    assert share(lines, "[unknown]", binary="[unknown]") == 0


def test_a_binary_replaced_while_it_runs(machine):
    build(machine, "old", main="""
        #include <stdio.h>
        int main(void) { rename("new", "old"); NAME(60000); }""")
    build(machine, "new")
    running = build_id(machine, "old")
    machine.run("./old &\nwhile [ -e new ]; do sleep 0.01; done\n"
                "bpfpmu record -p $! -- three_to_one 200")
    hottest = report(machine)["function"][0]
    assert (hottest["function"], hottest["build_id"]) == ("old_spin", running)
    assert hottest["binary"] == f"{machine.workdir}/old"


@pytest.mark.parametrize("replace", ["mv new old", "rm old; cp new old"])
def test_a_binary_replaced_after_it_exits(machine, replace):
    build(machine, "old")
    build(machine, "new")
    lines = profile(machine, f"-I 1m -- sh -c './old; {replace}; ./old'")
    assert share(lines, "old_spin") > 0.3 and share(lines, "new_spin") > 0.3


def test_a_binary_written_over_never_lends_its_names(machine):
    build(machine, "old")
    build(machine, "new")
    lines = profile(machine, "-I 1m -- sh -c './old; cp new old; ./old'")
    assert 0.3 < share(lines, "new_spin") < 0.7


def test_a_mount_namespace_that_is_gone(machine):
    build(machine, "one")
    build(machine, "decoy")
    machine.run("mkdir box; cp decoy box/program")
    lines = profile(machine, "-I 1m -- unshare -m sh -c "
                             "'mount -t tmpfs none box; cp one box/program; exec box/program'")
    assert share(lines, "one_spin", binary=f"{machine.workdir}/box/program") > 0.6


def test_a_separate_debug_file_and_a_mangled_name(machine):
    machine.write("one.c", SPIN + "int main(void) { NAME(100); }")
    machine.run(f"""
        {COMPILE} -g -DNAME=_ZN5space4spinEl -o one one.c
        objcopy --only-keep-debug one one.debug
        objcopy --strip-all --add-gnu-debuglink=one.debug one""")
    assert share(profile(machine, "-- ./one"), "space::spin") > 0.7


@pytest.mark.parametrize("wrapper", ["", "unshare -mpf sh -c 'mount -t tmpfs none /tmp; "
                                         "exec /proc/self/fd/3 150 \"a made method\"'"])
def test_a_perf_map(machine, wrapper):
    command = wrapper or "made_code 150 'a made method' >pid; rm /tmp/perf-$(cat pid).map"
    machine.run(f"exec 3<$(command -v made_code)\nbpfpmu record -F 3000 -I 1m -- {command}")
    assert share(report(machine), "a made method", binary="[anon]") > 0.6


def test_code_mapped_on_a_cpu_that_is_not_watched(machine):
    if machine.cpus < 2:
        pytest.skip("needs two CPUs")
    build(machine, "one", main="""
        #include <sched.h>
        int main(void) { sched_setaffinity(0, 8, (cpu_set_t *)&(long){2}); NAME(150); }""")
    assert share(profile(machine, "-C 1 -- taskset 1 ./one", "--comm '^one$'"), "one_spin") > 0.7


def test_an_exec_on_a_cpu_that_is_not_watched(machine):
    if machine.cpus < 2:
        pytest.skip("needs two CPUs")
    move = """
        #include <sched.h>
        #include <unistd.h>
        #define MOVE(cpu) sched_setaffinity(0, 8, (cpu_set_t *)&(long){1 << cpu})
        """
    build(machine, "one", "-no-pie",
          move + 'int main(void) { MOVE(1); NAME(150); MOVE(0); execl("two", "two", NULL); }')
    build(machine, "two", "-no-pie", move + "int main(void) { MOVE(1); NAME(150); }")
    assert share(profile(machine, "-I 1m -C 1 -- ./one", "--comm '^two$'"), "two_spin") > 0.7
    assert share(report(machine, "--comm '^one$'"), "one_spin") > 0.7
