"""Samples and branch records from Intel's and AMD's own drivers, on the PMU model."""

import pytest

from chips import E_CORE, PROFILES
from harness import ROOT
from profiled import report, share
from tmux import Terminal

CYCLES = 60  # millions, for each task
WITHOUT_BRANCH_RECORDS = ("spr-guest", "zen3")
# Reading the kernel's symbols takes half of a run.
QUICK = "--all-user"


def three_equal_tasks(cpu):
    spins = "".join(f"bottleneck spin {name} {round(CYCLES / PROFILES[name].cpi)} & "
                    for name in ("fast", "memory", "branchy"))
    return f"taskset -c {cpu} sh -c '{spins} wait'"


def general_events(count):
    """Cycles, instructions, and that many events that only a general counter can count."""
    return "-e cycles,instructions," + ",".join(count * ["branches"])


def assert_equal_shares(machine, options="", cpu=0):
    machine.run(f"bpfpmu record {options} -- {three_equal_tasks(cpu)}")
    lines = report(machine)
    shares = [share(lines, "spin_fast"), share(lines, "spin_memory"),
              share(lines, "spin_branchy") + share(lines, "leaf")]
    assert [part / sum(shares) for part in shares] == pytest.approx(3 * [1 / 3], abs=0.04)
    assert sum(shares) > 0.8
    assert "stopped_ms" not in lines.one("profile")["lost"]
    return lines


@pytest.mark.chips
def test_equal_tasks_get_equal_shares(machine, watchdog):
    lines = assert_equal_shares(machine)
    assert lines.one("profile")["event"] in ("cycles", "ref-cycles")
    assert lines.one("total")["coverage"]["cycles"] == 1


@pytest.mark.machines("adl", "adl-6.1")
@pytest.mark.parametrize("level, cpu", [(1, E_CORE), (2, E_CORE),
                                        pytest.param(2, 0, marks=pytest.mark.slow)])
def test_equal_shares_on_each_kind_of_core(machine, watchdog, level, cpu):
    lines = assert_equal_shares(machine, f"{QUICK} --td-level {level}", cpu)
    assert lines.one("profile")["event"] != "cpu-clock"


@pytest.mark.machines("zen4", "skl")
def test_equal_shares_beside_groups_that_take_turns(machine):
    lines = assert_equal_shares(machine, f"{QUICK} {general_events(8)}")
    assert lines.one("profile")["event"] != "cpu-clock"
    coverage = lines.one("total")["coverage"]
    assert coverage["cycles"] == 1 > min(coverage.values()) > 0


@pytest.mark.machines("spr")
@pytest.mark.parametrize("others, event", [(6, "cycles"), (7, "ref-cycles")])
def test_ref_cycles_saves_the_counted_events_from_taking_turns(machine, others, event):
    """The watchdog has the fixed counter of cycles, so the counted ones take one of the eight."""
    lines = assert_equal_shares(machine, f"{QUICK} {general_events(others)}")
    assert lines.one("profile")["event"] == event
    assert set(lines.one("total")["coverage"].values()) == {1}


@pytest.mark.machines("zen4")
def test_cpu_clock_stands_in_when_only_ipc_fits(machine):
    result = machine.run(f"hold_counters 2 bpfpmu record {QUICK} -e cycles,instructions -- "
                         "bottleneck spin fast 100")
    lines = report(machine)
    assert lines.one("profile", event="cpu-clock")["no_counter"]
    assert share(lines, "spin_fast") > 0.8
    assert lines.one("row")["ipc"] == pytest.approx(2, rel=0.05)
    assert "no counter is free for sampling" in result.stderr
    assert "no counter is free for sampling" in machine.run("bpfpmu report").stdout


@pytest.mark.machines("zen4")
def test_a_sampler_that_loses_its_counter_says_so_and_resumes(machine):
    result = machine.run(f"""seize_counters bpfpmu record {QUICK} -e cs -I 20 -- sh -c '
        bottleneck spin fast 100; touch seize; sleep 0.01
        bottleneck spin memory 25; rm seize; sleep 0.05
        bottleneck spin branchy 40'""")
    lines = report(machine)
    assert share(lines, "spin_fast", "samples") > 50
    assert share(lines, "spin_memory", "samples") == 0
    assert share(lines, "spin_branchy", "samples") + share(lines, "leaf", "samples") > 50
    assert 200 < lines.one("profile")["lost"]["stopped_ms"] < 300
    assert "sampling was stopped" in result.stderr
    assert "sampler was stopped" in machine.run("bpfpmu report").stdout


@pytest.mark.slow
@pytest.mark.parametrize("width, event", [(2, "cycles"), (3, "cpu-clock")])
def test_top_samples_only_with_a_counter_that_no_group_needs(tmp_path, width, event):
    """Zen 4 has three counters left beside the watchdog, cycles and instructions. The filter
    keeps those two off APERF and IRPERF, which would free more."""
    group = "{" + ",".join(width * ["branches"]) + "}"
    events = f"cycles:u,instructions:u,{group},{group}"
    with Terminal(tmp_path) as terminal:
        terminal.enter(f"{ROOT}/tests/lab/run -t --chip zen4 x86_64 'bpfpmu top -d 0.2 "
                       f"-e {events} -- bottleneck spin fast 900000'")
        terminal.wait(r"\d fast |\d\*? +fast", patience=500)
        terminal.press("Enter")
        terminal.wait(rf"samples of {event}\b", "spin_fast", patience=200)


@pytest.mark.chips
def test_branch_records_give_the_known_edges(machine, watchdog):
    command = f"bpfpmu record -b {'' if watchdog else QUICK} -- bottleneck spin branchy 40"
    if machine.chip in WITHOUT_BRANCH_RECORDS or (machine.chip, machine.kernel) == ("zen4", "5.10"):
        assert "can't record branches" in machine.run(command, status=125).stderr
        return
    machine.run(command)
    lines = report(machine)
    call, back, loop = (
        max(lines.where("branch", from_function=start, to_function=end), key=lambda e: e["count"])
        for start, end in [("spin_branchy", "leaf"), ("leaf", "spin_branchy"),
                           ("spin_branchy", "spin_branchy")])
    total = call["count"] + back["count"] + loop["count"]
    assert total > 1000
    for edge in call, back, loop:
        assert edge["count"] / total == pytest.approx(1 / 3, abs=0.04)
    assert call["mispredicts"] == back["mispredicts"] == 0
    assert loop["mispredicts"] / loop["count"] == pytest.approx(0.25, abs=0.04)


@pytest.mark.machines("spr", "zen4")
def test_says_when_there_are_no_precise_samples(machine):
    """The model has neither PEBS nor IBS."""
    result = machine.run("bpfpmu record --sample cycles:p -- true", status=125)
    assert "no precise samples" in result.stderr
