"""The commands that need no privileges, under valgrind. It sees reads of uninitialised memory,
which the unit tests' sanitizers don't."""

import pytest

from harness import ROOT, Host
from walked import Program, write_recording

pytestmark = [pytest.mark.slow, pytest.mark.tools]

VALGRIND = ("valgrind -q --error-exitcode=99 --leak-check=full --errors-for-leak-kinds=definite "
            "--show-leak-kinds=definite bpfpmu")
SORTED_BY = {"version-1": "instructions", "fresh": "page-faults"}


@pytest.fixture(scope="module")
def recordings(tmp_path_factory):
    host = Host(tmp_path_factory.mktemp("valgrind"))
    host.run("bpfpmu record -g -I 50 -e page-faults -- sh -c 'steps faults=500; annotated 200'")
    return {"version-1": ROOT / "tests/recordings/version-1.jsonl",
            "fresh": host.workdir / "bpfpmu.jsonl"}


def check(machine, arguments, status=0):
    machine.run(f"{VALGRIND} {arguments} >/dev/null", status=status, timeout=300)


@pytest.mark.parametrize("recording", SORTED_BY)
@pytest.mark.parametrize("command", [
    *(f"report FILE --format {form}"
      for form in ("table", "json", "csv --show tasks", "folded", "pprof", "html")),
    "report FILE --sort EVENT",
    "report FILE --show functions,callers,binaries --inline --sort total",
    "report FILE --by thread --sort ipc --limit 1",
    "report FILE --by cgroup --comm . --from +100ms",
    *(f"compare FILE FILE --format {form}" for form in ("table", "json", "csv")),
    "top --replay FILE -b",
    "top --replay FILE -b -j --sort EVENT",
])
def test_reading_a_recording(machine, recordings, recording, command):
    machine.write("in", recordings[recording].read_bytes())
    check(machine, command.replace("FILE", "in").replace("EVENT", SORTED_BY[recording]))


def test_annotating_real_samples(machine, recordings):
    machine.write("bpfpmu.jsonl", recordings["fresh"].read_bytes())
    check(machine, "annotate --function hot_loop")


@pytest.mark.parametrize("command", [
    "annotate", "report --show branches", "report --format bolt", "report --format profgen"])
def test_reading_branch_records(machine, command):
    write_recording(machine, Program(machine))
    check(machine, command)


@pytest.mark.parametrize("command, status", [
    ("--help", 0), ("doctor --help", 0), ("report --help", 0), ("report nowhere", 1),
    ("stat -e cycels --duration 1ms", 2)])
def test_help_and_refusals(machine, command, status):
    check(machine, command, status)
