"""Kernels that bpfpmu can't use, imitated by what uname(2), BTF and sysfs say of them."""

import pytest

from made_up import MadeUpSysfs

UNAME = """
#include <sys/utsname.h>

int uname(struct utsname *system)
{
    *system = (struct utsname){.sysname = "Linux", .release = RELEASE, .version = VERSION};
    return 0;
}
"""
REAL_TIME, ORDINARY = "#1 SMP PREEMPT_RT Debian", "#1 SMP PREEMPT_DYNAMIC Debian"


def refusal(machine, release="5.10.0-9-amd64", version=ORDINARY, lock="spinlock_t", options=""):
    """The BTF has only the ring buffer, so a load that is tried fails."""
    machine.write("uname.c", f'#define RELEASE "{release}"\n#define VERSION "{version}"\n{UNAME}')
    machine.write("ring.c", f"typedef struct {{ int word; }} {lock};\n"
                            f"struct bpf_ringbuf {{ long mask; {lock} spinlock; }} ring;\n")
    machine.run("cc -shared -fPIC -o uname.so uname.c && clang -target bpf -g -c ring.c")
    lines = machine.run(f"LD_PRELOAD=./uname.so bpfpmu stat --btf ring.o {options} --duration 10ms",
                        status=1).stderr.splitlines()
    assert len(lines) == 1, lines
    return lines[0]


def test_a_real_time_kernel_whose_ring_can_sleep_is_refused(machine):
    line = refusal(machine, version=REAL_TIME)
    assert "can sleep" in line and "without PREEMPT_RT" in line


@pytest.mark.parametrize("version, lock", [
    (REAL_TIME, "raw_spinlock_t"), (REAL_TIME, "rqspinlock_t"), (ORDINARY, "spinlock_t")])
def test_a_lock_that_spins_lets_the_load_be_tried(machine, version, lock):
    line = refusal(machine, version=version, lock=lock)
    assert "can't load the BPF programs with 'ring.o'" in line


@pytest.mark.parametrize("release, named", [
    ("4.18.0-553.el8_10.x86_64", True), ("5.15.0-200.131.27.el8uek.x86_64", False)])
def test_rhel_8_is_named(machine, release, named):
    assert ("RHEL 8" in refusal(machine, release)) == named


@pytest.mark.parametrize("modes, named", [
    ("none integrity [confidentiality]", True), ("none [integrity] confidentiality", False)])
def test_lockdown_is_named(machine, modes, named):
    sysfs = MadeUpSysfs(machine, None)
    machine.run("rm sysfs/kernel")  # the link to the real one
    sysfs.write({"kernel/security/lockdown": modes})
    assert ("lockdown=integrity" in refusal(machine, options=sysfs.option)) == named
