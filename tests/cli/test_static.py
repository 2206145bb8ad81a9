"""make static: one file that needs nothing of the machine but its kernel."""

import pytest

from emulator import Emulator
from guests import GUESTS, STANDARD_GUESTS
from harness import ROOT, JsonLines
from known_calls import CALL
from rootfs import build

# The only files are the program, a user, and an nsswitch.conf that names a missing module.
IN_EMPTY_ROOT = """set -e; mkdir -p root/proc root/sys root/etc; cp {program} root/bpfpmu
    echo 'passwd: absent files' >root/etc/nsswitch.conf
    echo 'boss:x:0:0::/:' >root/etc/passwd
    unshare -m sh -ec 'mount -t proc proc root/proc; mount --rbind /sys root/sys
        chroot root /bpfpmu record -g -F 5000 -o /out -- /bpfpmu list >/dev/null
        chroot root /bpfpmu report -j /out'"""


def assert_recorded(lines):
    assert {(row["comm"], row["user"]) for row in lines["row"]} == {("bpfpmu", "boss")}
    assert lines.one("total")["cpu_ns"] > 0 and lines.one("profile")["samples"] > 0


def test_it_records_and_reports_in_an_empty_root(machine):
    program = ROOT / "build/bpfpmu-static"
    assert "no dynamic section" in machine.run(f"readelf -d {program}").stdout
    assert_recorded(machine.run(IN_EMPTY_ROOT.format(program=program)).json())


def test_it_loads_no_library_of_the_machine(machine):
    machine.run(f"""cp {ROOT}/build/workloads/three_to_one .; strip three_to_one
        bpfpmu record -- ./three_to_one 50
        DEBUGINFOD_URLS=file:///absent strace -f -o calls -e trace=openat \\
            sh -c 'exec 2>said; {ROOT}/build/bpfpmu-static stat -u nobody-has-this-name ||
                   exec {ROOT}/build/bpfpmu-static report'""")
    opened = machine.read("calls").decode()
    assert "/etc/passwd" in opened and "libnss" not in opened and "libdebuginfod" not in opened
    assert "isn't static" in machine.read("said").decode()


@pytest.mark.tools
@pytest.mark.parametrize("name", [
    name if name == "x86_64-5.10" else pytest.param(name, marks=pytest.mark.slow)
    for name, guest in STANDARD_GUESTS.items() if guest.kernel in (None, "5.10")])
def test_each_architectures_own_counts_in_its_guest(name, require_lab):
    with require_lab():
        program = build(GUESTS[name].arch, "static") / "bpfpmu-static"
        guest = Emulator(GUESTS[name], [program])
    try:
        counted = guest.run(f"bpfpmu-static stat -j -o - -e {CALL} -- steps calls=7", 240)
        recorded = guest.run("mkdir -p root; cp -R /boot root 2>/dev/null; " +
                             IN_EMPTY_ROOT.format(program="/usr/local/bin/bpfpmu-static"), 240)
    finally:
        guest.close()
    assert (counted[0], recorded[0]) == (0, 0), (counted, recorded)
    assert JsonLines(counted[1].decode()).count(CALL) == 7
    assert_recorded(JsonLines(recorded[1].decode()))
