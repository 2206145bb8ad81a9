"""tests/lab/run, and the harness's watch over a guest."""

import shlex
import sys

import pytest

import emulator
from guests import GUESTS
from harness import ROOT

RUN = shlex.quote(str(ROOT / "tests/lab/run"))
BOOT_AND_RUN = 400


@pytest.fixture
def prepared(require_lab):
    with require_lab():
        emulator.prepare(GUESTS["arm64"])


@pytest.mark.tools
def test_run_returns_the_output_and_status_of_a_guest_with_no_network(machine, prepared):
    machine.write("probe", "#!/bin/sh\nuname -m; nproc; ls /sys/class/net; echo oops >&2; exit 7")
    result = machine.run(f"{RUN} --cpus 2 --copy probe arm64 'bpfpmu --version && probe'",
                         status=7, timeout=BOOT_AND_RUN)
    version, *facts = result.stdout.splitlines()
    assert version.startswith("bpfpmu ")
    assert facts == ["aarch64", "2", "lo"]
    assert result.stderr == "oops\n"


@pytest.mark.tools
def test_the_shell_has_a_terminal_that_curses_can_use(machine, prepared):
    machine.write("keys", "stty size; ls /usr/share/terminfo/*/$TERM; exit 5\n")
    result = machine.run(f"{RUN} --no-icount arm64 <keys", status=5, timeout=BOOT_AND_RUN,
                         env={"TERM": "unheard-of", "LINES": 31, "COLUMNS": 97})
    assert "31 97" in result.stdout
    assert "/usr/share/terminfo/x/xterm" in result.stdout


@pytest.mark.parametrize("arguments, complaint", [
    ("vax", "riscv64"),
    ("--kernel 2.6 x86_64", "6.12, 6.1, 5.10"),
    ("--cpus 2 mips64el", "from 1 to 1"),
    ("--chip 486 x86_64", "zen4"),
    ("--chip zen4 arm64", "--chip is for x86_64"),
    ("--copy nowhere arm64", "cannot copy nowhere"),
    ("arm64 --cpus 2", "options go before ARCH"),
])
def test_run_names_what_is_wrong_with_its_arguments(machine, arguments, complaint):
    assert complaint in machine.run(f"{RUN} {arguments} true", status=2).stderr


@pytest.mark.parametrize("arch", ["", "vax", "arm64 riscv64"])
def test_a_cross_build_lists_the_architectures(machine, arch):
    refusal = machine.run(f"make -n -C {shlex.quote(str(ROOT))} ARCH='{arch}'", status=2).stderr
    assert "ARCH must be one of arm64, " in refusal


@pytest.mark.tools
def test_a_cache_that_cannot_be_written_is_named(machine):
    refusal = machine.run(f"touch file; BPFPMU_LAB_CACHE=$PWD/file {RUN} arm64 true", status=125)
    assert "BPFPMU_LAB_CACHE" in refusal.stderr


@pytest.mark.parametrize("ci, status, outcome", [("true", 1, "1 error"), ("", 0, "1 skipped")])
@pytest.mark.tools
def test_a_guest_without_a_mirror_fails_only_in_ci(machine, ci, status, outcome):
    result = machine.run(
        f"{sys.executable} -B -m pytest -q --basetemp=inner {shlex.quote(__file__)} -k kernel_log",
        status=status, env={"CI": ci, "BPFPMU_LAB_CACHE": machine.workdir / "cache",
                            "BPFPMU_LAB_MIRROR": "file:/no/such/mirror"})
    assert outcome in result.stdout and "/no/such/mirror" in result.stdout


@pytest.mark.machines("arm64")
def test_a_warning_in_the_kernel_log_fails_the_test(machine):
    machine.run("echo 'WARNING: written by a test' >/dev/kmsg")
    with pytest.raises(pytest.fail.Exception, match="written by a test"):
        machine.finish_test()
