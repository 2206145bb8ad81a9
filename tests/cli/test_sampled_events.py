"""Several sampled events, and topdown for each function."""

import csv
import io

import pytest
from pytest import approx

from chips import PROFILES, set_watchdog, worst_points
from harness import ROOT

# From `record --sample topdown -- bottleneck weave` on the model of spr, not from silicon.
RECORDING = ROOT / "tests/recordings/sampled-topdown.jsonl"
WOVEN = "fast", "memory", "branchy"


def assert_within_errors(report):
    """A right error is exceeded one time in twenty, and twice that hardly ever."""
    for name in WOVEN:
        function, truth = report.one("function", function=f"spin_{name}"), PROFILES[name]
        assert function["ipc"] == approx(1 / truth.cpi, rel=2 * function["error"]["ipc"])
        for part, share in function["topdown"].items():
            due = truth.topdown[part.removesuffix("_or_smt")]
            # The model's raw counts are a point off, for the corrections that sampling leaves out.
            assert abs(share - due) <= 2 * function["margin"][part] + 0.011, (name, part)


@pytest.mark.machines("zen4", "spr")
def test_short_functions_that_alternate_are_told_apart(machine):
    machine.run("bpfpmu record --sample topdown -F 3000 -- bottleneck weave 100 2000")
    assert_within_errors(machine.run("bpfpmu report -j").json())


@pytest.mark.slow
@pytest.mark.machines("zen4", "spr")
def test_with_enough_samples_each_has_its_ipc_and_topdown(machine):
    machine.run("bpfpmu record --sample topdown -- bottleneck weave 3000 2000", timeout=600)
    report = machine.run("bpfpmu report -j").json()
    for name in WOVEN:
        function = report.one("function", function=f"spin_{name}")
        shares = {part.removesuffix("_or_smt"): share
                  for part, share in function["topdown"].items()}
        assert function["ipc"] == approx(1 / PROFILES[name].cpi, rel=0.1)
        assert len(shares) >= 4 and worst_points(shares, PROFILES[name]) <= 5


@pytest.mark.slow
@pytest.mark.machines("skl", "adl")
def test_says_what_it_needs_where_topdown_cannot_be_sampled(machine):
    record = "bpfpmu record --sample topdown {} --duration 0.1"
    refused = machine.run(record.format(""), status=2 if machine.chip == "adl" else 1).stderr
    assert ("one kind with -C" if machine.chip == "adl" else "nmi_watchdog=0") in refused
    set_watchdog(machine, False)
    try:
        machine.run(record.format("-C 1" if machine.chip == "adl" else ""))
    finally:
        set_watchdog(machine, True)


def test_a_recording_gives_each_functions_topdown_in_every_form(machine):
    report = machine.run(f"bpfpmu report -j {RECORDING}").json()
    assert_within_errors(report)
    memory = report.one("function", function="spin_memory")
    assert memory["ipc"] == approx(memory["counts"]["instructions"] / memory["counts"]["cycles"],
                                   rel=1e-4)
    rare = [line for line in report["function"] if line["samples"] < 10]
    assert rare and all(line["topdown"] is None and line["ipc"] is None for line in rare)
    backend = memory["topdown"]["backend_bound"]
    for command in "report", "report --show functions":
        lines = machine.run(f"bpfpmu {command} {RECORDING}").stdout.splitlines()
        assert any(f"{100 * backend:.1f}~" in line and "spin_memory" in line for line in lines)
    rows = csv.DictReader(io.StringIO(
        machine.run(f"bpfpmu report -x, --show functions {RECORDING}").stdout))
    assert float(next(rows)["topdown.backend_bound"]) == backend


@pytest.mark.machines("host", "x86_64-5.10")
@pytest.mark.parametrize("options", ["", "-g"])
def test_each_event_has_its_own_samples(machine, options):
    machine.run("bpfpmu record --sample 'page-faults, minor-faults:u,major-faults' -c 10 "
                f"{options} -- sh -c 'echo 5000 | fault_on_request'")
    function = machine.run("bpfpmu report -j").json()["function"][0]
    assert function["counts"] == approx(
        {"page-faults": 5000, "minor-faults:u": 5000, "major-faults": 0}, rel=0.02)
    assert function["error"]["minor-faults:u"] == approx(2 / 500 ** 0.5, rel=0.02)
    if not machine.is_guest:  # a guest has no disassembler
        assert "major-faults 0 ±100%" in machine.run("bpfpmu annotate").stdout


def test_a_bad_list_is_refused(machine):
    for events, words in ("faults,faults", "twice"), (",".join(["cs"] * 9), "at most 8"), (
            "faults,cpu-clock -c 100", "nanoseconds for cpu-clock"):
        assert words in machine.run(f"bpfpmu record --sample {events} true", status=2).stderr


def test_a_first_event_with_no_samples_leaves_the_order_to_the_next(machine):
    machine.run("bpfpmu record --sample emulation-faults,cpu-clock -- three_to_one 300")
    assert machine.run("bpfpmu report -j").json()["function"][0]["function"] == "heavy"
    for command in "report --format folded", "annotate":
        assert "no samples" in machine.run(f"bpfpmu {command}", status=1).stderr
