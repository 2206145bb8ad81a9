"""Known answers from real PMU drivers, on counters that QEMU emulates."""

import re
import statistics

import pytest

from known_calls import CALL, STAT

LOOP = 9 * 2**20
# With the two pinned ones, more than the seven counters of the arm64 guest. Each is another way
# to write "instructions in user mode", so each has the same known answer.
ROTATING = [f"r{'0' * zeros}8:u" for zeros in range(10)]
TOO_MANY_EVENTS = ",".join(["cycles:u", "instructions:u", *ROTATING])

with_and_without_read_value = pytest.mark.parametrize(
    "env", [{}, {"BPFPMU_DISABLE": "read-value"}], ids=["helper", "fallback"])


def count_loop(machine, events, wrapper="", mode="reference"):
    """The row of the child that ran the loop, and perf_event_open's count of the same task."""
    loop = machine.run(f"{wrapper} bpfpmu stat -j -o out -e {events} -- known_loop {mode}"
                       ).json().one("loop")
    return machine.json("out").one("row", pid=loop["pid"]), loop["instructions"]


@pytest.mark.machines("arm64", "arm64-6.12")
@pytest.mark.parametrize("events", ["instructions:u", TOO_MANY_EVENTS], ids=["alone", "crowded"])
def test_arm64_counts_the_loop_as_perf_event_open_does(machine, events):
    row, reference = count_loop(machine, events)
    assert row["counts"]["instructions:u"] >= LOOP
    assert row["counts"]["instructions:u"] == pytest.approx(reference, rel=1e-4)
    assert row["coverage"]["instructions:u"] == 1


@pytest.mark.machines("riscv64")
def test_riscv64_counts_the_loop(machine):
    # QEMU gives an event only one counter, so the reference can't run at the same time.
    row, _ = count_loop(machine, "instructions:u", mode="child")
    assert LOOP <= row["counts"]["instructions:u"] <= LOOP * 1.0001


@pytest.mark.machines("ppc64le")
def test_ppc64le_counts_the_loop_as_perf_event_open_does(machine):
    runs = [count_loop(machine, "instructions:u", wrapper="taskset -c 1") for _ in range(5)]
    ratios = [row["counts"]["instructions:u"] / reference for row, reference in runs]
    assert min(reference for _, reference in runs) >= LOOP
    # The emulation counts the kernel too, and only our count has the child's start and end, with
    # any interrupt that falls there.
    assert min(ratios) >= 1
    assert statistics.median(ratios) < 1.03


@pytest.mark.machines("arm64")
def test_top_shows_the_ipc_of_the_loop(machine):
    table = machine.run("known_loop 1000000 & bpfpmu top -b -n 1 -d 100ms").stdout
    heading = re.search(r"^.*\bPID\b.*\bIPC\b", table, re.MULTILINE).group()
    row = next(line for line in table.splitlines() if "known_loop" in line)
    assert row[:len(heading) + 1].split()[-1] == "0.50", table


@pytest.mark.machines("arm64", "arm64-6.12")
@with_and_without_read_value
def test_rotating_events_are_scaled_and_show_their_coverage(machine, env):
    rounds = 20
    machine.run(f"bpfpmu stat -j -o out -e {TOO_MANY_EVENTS} -- known_loop {rounds}", env=env)
    row = machine.json("out").one("row")
    exact = row["counts"]["instructions:u"]
    assert rounds * LOOP <= exact <= rounds * LOOP * 1.001
    assert row["coverage"]["cycles:u"] == row["coverage"]["instructions:u"] == 1
    assert "scaled" in row["flags"]
    for event in ROTATING:
        assert 0.1 < row["coverage"][event] < 0.9
        assert row["counts"][event] == pytest.approx(exact, rel=0.03)
    # Five counters are left for them, and one of those is in use at any time.
    assert sum(row["coverage"][event] for event in ROTATING) == pytest.approx(5, rel=0.05)


@pytest.mark.machines("arm64")
def test_calls_are_exact_beside_groups_that_use_the_fallback(machine):
    """Only a group that rotates needs the helper. Without it, each gains a clock."""
    machine.write("work", "ls -l /proc/$PPID/fd | grep -c perf_event; "
                          "steps thread [ name=one calls=1111 ] name=two calls=2222 join")
    descriptors = machine.run(f"{STAT} -e {TOO_MANY_EVENTS} --by thread -- sh work",
                              env={"BPFPMU_DISABLE": "read-value"}).stdout
    out = machine.json("out")
    assert [out.count(CALL, comm=name) for name in ("one", "two")] == [1111, 2222]
    assert int(descriptors) > len(out.one("total")["counts"])


@pytest.mark.machines("arm64")
def test_ipc_is_absent_with_a_reason_when_others_hold_every_counter(machine):
    machine.run("hold_counters 0 bpfpmu stat -j -o out -- known_loop 1")
    row = machine.json("out").one("row")
    assert row["ipc"] is None
    assert row["counts"].get("instructions") is None
    assert "counter" in row["missing"]["ipc"]
    assert row["cpu_ns"] > 0

    refusal = machine.run("hold_counters 0 bpfpmu stat --require ipc -- true", status=125)
    assert "counter" in refusal.stderr


@pytest.mark.machines("arm64")
def test_ipc_survives_when_others_leave_one_counter(machine):
    machine.run("hold_counters 1 bpfpmu stat -j -o out -- known_loop 1")
    row = machine.json("out").one("row")
    assert row["ipc"] == pytest.approx(0.5, abs=0.005)
    assert row["coverage"]["instructions"] == 1


@pytest.mark.machines("arm64", "riscv64", "ppc64le")
def test_stall_events_that_stay_at_zero_are_not_measured(machine):
    machine.run("bpfpmu stat -j -o out --topdown -- known_loop 4")
    out = machine.json("out")
    for line in out.one("row"), out.one("total"):
        assert line["ipc"] > 0
        breakdowns = {"topdown", "stalls", "cpi_stack"}
        for name in breakdowns:
            assert not any(value is not None for value in (line.get(name) or {}).values()), line
        assert breakdowns & line["missing"].keys()


@pytest.mark.machines("ppc64le", "riscv64-smp")
def test_a_task_that_migrates_between_skewed_counters_gets_only_its_own(machine):
    event, calls = "instructions:u", "syscalls:sys_enter_getppid"
    # QEMU's RISC-V has no second counter for an event.
    has_reference = machine.arch == "ppc64le"
    all_calls = int(machine.run(
        f"cpu_total {machine.tracepoint_id(calls)} bpfpmu stat -j -o out -a --by thread,cpu "
        f"-e {event},{calls} -- sh -c 'exec skewed_migration "
        f"{'reference' if has_reference else ''} >run'").stdout)
    out, run = machine.json("out"), machine.json("run").one("run")
    skew = out.count(event, pid=run["pid"], cpu=0)

    # Each CPU is checked alone, because a huge delta and a negative one cancel in a sum.
    for cpu in 0, 1:
        counts = out.one("row", pid=run["migrant"], cpu=cpu)["counts"]
        assert 0 < counts[event] < skew
        assert counts[calls] == 500
    assert out.count(calls) == out.count(calls, "total") == all_calls
    total = out.count(event, "total")
    assert out.count(event, "unattributed") < total / 1000
    if has_reference:
        # The reference starts later and ends sooner.
        whole = total + out.count(event, "idle")
        assert run["instructions"] <= whole <= run["instructions"] * 1.05


@pytest.mark.machines("riscv64-nofilter")
def test_a_run_finds_the_counters_that_the_last_one_used_free(machine):
    """This PMU has only one counter for cycles."""
    machine.run("for run in 1 2 3; do bpfpmu stat -j -o $run -- true; done")
    assert all(machine.json(run).one("total")["ipc"] for run in "123")
