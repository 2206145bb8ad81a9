"""bpfpmu doctor --verify. tests/unit/verdict_test.c has the cases that no guest can show."""

import re

import pytest


SCHEDULER = {"cpu_ns", "switches"}
COUNTS = {"each_counter", "known_instructions", "instructions", "cycles", "ipc", "short_turns",
          "long_turns"}
BOTTLENECKS = {"retiring", "backend_bound", "bad_speculation", "frontend_bound"}
CHECKS = SCHEDULER | COUNTS | BOTTLENECKS | {"topdown_sum"}


def verify(machine, before="", status=0):
    """The report, whose every pass has the numbers for it and every gap a reason."""
    report = machine.run(f"{before} bpfpmu doctor --verify -j", status=status).json()
    for core in report["core"]:
        assert sorted(line["name"] for line in report.where("verdict", pmu=core["pmu"])) == sorted(
            CHECKS)
    for line in report.where("verdict", result="pass"):
        assert line["expected"] > 0 and line["measured"] > 0, line
    assert all(line["note"] for line in report.where("verdict", result="not_checked"))
    for result in "pass", "fail", "not_checked":
        assert report.one("summary")[result] == len(report.where("verdict", result=result))
    return report


def names(report, result, **fields):
    return {line["name"] for line in report.where("verdict", result=result, **fields)}


@pytest.mark.machines("host", "x86_64-5.10", "mips64el")
def test_without_a_pmu_only_the_scheduler_is_checked(machine):
    if machine.has_pmu:
        pytest.skip("this machine has a PMU")
    report = verify(machine)
    # A kernel that hides switches can leave either unchecked.
    assert set() < names(report, "pass") <= SCHEDULER
    assert report.one("verdict", name="known_instructions")["note"].endswith("no PMU")


@pytest.mark.machines("x86_64-5.10")
def test_cpu_time_is_compared_over_the_same_span_and_by_the_same_clock(machine):
    verdict = verify(machine).one("verdict", name="cpu_ns")
    assert verdict["measured"] == pytest.approx(verdict["expected"], rel=0.01)


def test_the_text_can_be_pasted_into_a_bug_report(machine):
    text = machine.run("bpfpmu doctor --verify").stdout
    assert text.isascii() and "\x1b" not in text
    assert machine.run("uname -r").stdout.strip() in text
    for heading in "bpfpmu", "Kernel", "Hypervisor", "NMI watchdog", "CPU", "Topdown":
        assert re.search(rf"^{heading}: +\S", text, re.M)
    assert set(re.findall(r"^(\w+) .* (?:pass|not checked: )", text, re.M)) >= CHECKS
    assert re.search(r"\n\d+ passed, 0 failed, \d+ not checked\n$", text)


def test_without_privileges_nothing_passes(machine):
    result = machine.run("setpriv --bounding-set=-all --inh-caps=-all bpfpmu doctor --verify",
                         status=1)
    assert not result.stdout and "run as root" in result.stderr


def test_it_does_not_go_with_events(machine):
    assert "not both" in machine.run("bpfpmu doctor --verify --events", status=2).stderr


@pytest.mark.machines("riscv64")
def test_a_pmu_that_counts_each_event_only_once_is_found_out(machine):
    report = verify(machine, status=1)
    assert names(report, "fail") == {"each_counter"}
    assert names(report, "pass") == SCHEDULER | COUNTS - {"each_counter"}


@pytest.mark.machines("arm64")
def test_an_emulated_pmu_passes_the_counts_and_no_more(machine):
    assert names(verify(machine), "pass") == SCHEDULER | COUNTS


@pytest.mark.machines("ppc64le")
def test_a_guest_on_the_hosts_clock_passes_what_does_not_go_with_time(machine):
    """A busy host stretches this guest's times and cycles, and adds ticks to its instructions."""
    passed = names(verify(machine, status=None), "pass")
    assert {"switches", "instructions", "short_turns", "long_turns"} <= passed <= SCHEDULER | COUNTS


@pytest.mark.chips
def test_a_chip_passes_all_that_the_model_can_show(machine, watchdog):
    report = verify(machine)
    assert report.one("machine")["nmi_watchdog"] == watchdog
    assert len(report["core"]) == (2 if machine.chip == "adl" and machine.kernel_knows_chip else 1)
    has_slots = machine.chip != "zen3" and machine.kernel_knows_chip
    for core in report["core"]:
        assert names(report, "pass", pmu=core["pmu"]) == SCHEDULER | COUNTS | (
            {"topdown_sum"} if has_slots else set())
        for name in BOTTLENECKS if has_slots else ():
            assert "emulated" in report.one("verdict", name=name, pmu=core["pmu"])["note"]


@pytest.mark.machines("arm64")
def test_with_two_counters_the_two_ways_take_turns(machine):
    report = verify(machine, "hold_counters 1")
    assert names(report, "pass") == SCHEDULER | COUNTS
    assert report.one("verdict", name="ipc")["source"] == "plain, other run"


@pytest.mark.machines("zen4")
def test_held_counters_are_neither_a_pass_nor_a_failure(machine):
    report = verify(machine, "hold_counters 0")
    assert "no counter is free" in report.one("verdict", name="each_counter")["note"]
    assert not names(report, "pass") & {"known_instructions", "short_turns", "long_turns"}


@pytest.mark.machines("zen4")
def test_a_frozen_counter_fails(machine, freeze):
    freeze(3)
    verdict = verify(machine, status=1).one("verdict", name="each_counter")
    assert (verdict["result"], verdict["measured"]) == ("fail", 0)
    assert "1 of 5" in verdict["note"]


@pytest.mark.slow
@pytest.mark.machines("adl")
def test_a_kind_of_core_that_is_out_of_reach_is_not_checked(machine):
    report = verify(machine, "taskset 2")
    assert names(report, "not_checked", pmu="cpu_core") == CHECKS
    assert names(report, "pass", pmu="cpu_atom") >= COUNTS
