"""-M and the vendors' events, on made-up lists whose events are known system calls."""

import csv
import io
import shlex

import pytest
from pytest import approx

from event_lists import MADE_UP_CPU, write_tree
from known_calls import CALL
from made_up import IPC_EVENTS, MadeUpSysfs

WORK = {"a": {"cpu-cycles": 400, "instructions": 800, "loads": 200, "misses": 50},
        "b": {"cpu-cycles": 1600, "instructions": 400, "loads": 1000, "misses": 10}}


def metric(name, expression, **more):
    return {"MetricName": name, "MetricExpr": expression, **more}


METRICS = [
    metric("miss_rate", "TOY.MISSES / cpu@TOY.LOADS@", ScaleUnit="100%", MetricGroup="Mem;Cache",
           BriefDescription="Loads that miss"),
    metric("hit_rate", "1 - miss_rate", MetricGroup="Cache"),
    metric("toy_cpi", "TOY.CLOCKS / instructions if has_event(TOY.CLOCKS) else TOY.ABSENT"),
    metric("bandwidth", "64 * UNC_TOY.READS / duration_time", MetricGroup="Mem"),
    metric("power", "power@energy\\-pkg@"), metric("loop", "1 + loop"), metric("broken", "1 +"),
    metric("tsc_hz", "msr@tsc\\,cpu=cpu_core@ / duration_time"), metric("cpus", "cpu_ns / TSC")]


@pytest.fixture
def toy(machine):
    sysfs = MadeUpSysfs(machine, IPC_EVENTS)
    events = [{"EventName": f"TOY.{name}", "EventCode": hex(sysfs.tracepoint_for(event)),
               "BriefDescription": f"Counts {event} \x1b[2J"}
              for name, event in [("LOADS", "loads"), ("MISSES", "misses"),
                                  ("CLOCKS", "cpu-cycles")]]
    shared = {"EventName": "UNC_TOY.READS", "EventCode": "0x1", "Unit": "iMC"}
    tree = write_tree(machine.workdir / "linux", [*events, shared, *METRICS])
    sysfs.env.update(MADE_UP_CPU)
    sysfs.option += f" --event-lists {tree}"
    sysfs.work = sysfs.workload(**WORK)
    return sysfs


def test_a_vendors_event_is_counted_by_its_name(toy):
    out = toy.stat(toy.work, "-e 'Toy.Loads, cpu/toy.misses/, toy.clocks, instructions'")
    row = out.one("row", comm="a")
    assert row["counts"] == {"toy.loads": 200, "cpu/toy.misses/": 50, "toy.clocks": 400,
                             "instructions": 800}
    assert row["ipc"] == 2
    assert "whole package" in toy.run("stat", "-e unc_toy.reads true", status=2).stderr
    assert "did you mean toy.loads?" in toy.run("stat", "-e toy.lods true", status=2).stderr


def test_metrics_and_groups_are_columns_of_every_row(toy):
    out = toy.stat(toy.work, "-M 'cache, TOY_CPI' -M 'own = max(toy.misses, 20) + Miss_Rate'")
    assert out.one("row", comm="a")["metrics"] == {
        "miss_rate": 25, "hit_rate": 0.75, "toy_cpi": 0.5, "own": 75}
    assert out.one("row", comm="b")["metrics"] == {
        "miss_rate": 1, "hit_rate": 0.99, "toy_cpi": 4, "own": 21}
    # The vendor's name for cycles takes no second counter.
    assert out.one("header")["events"] == ["cycles", "instructions", "toy.misses", "toy.loads"]


def test_counts_are_summed_before_they_are_divided(toy):
    toy.run("stat", f"-M miss_rate -j -o out -- {toy.work}")
    assert toy.machine.json("out").one("row")["metrics"]["miss_rate"] == approx(100 * 60 / 1200)


def test_a_metric_that_cannot_be_had_says_why(toy):
    out = toy.stat(toy.work, "-M bandwidth,power,loop,broken,'zero=1/(cycles-cycles)'")
    row = out.one("row", comm="a")
    assert set(row["metrics"].values()) == {None}
    for name, words in [("bandwidth", "no task can be charged"), ("loop", "by itself"),
                        ("power", "no task can be charged"), ("broken", "position 4"),
                        ("zero", "divides by zero")]:
        assert words in row["missing"][name]
    refused = toy.run("stat", "-M Mem --require bandwidth true", status=125)
    assert "no task can be charged" in refused.stderr


def test_a_vendors_time_stamp_counter_runs_while_the_task_sleeps(toy):
    if toy.machine.run("test -e /sys/bus/event_source/devices/msr", status=None).status:
        pytest.skip("this machine has no msr PMU")
    out = toy.stat("steps spin=20 sleep=200", "-M 'tsc_hz, cpus, own = msr@tsc@ / cpu_ns'")
    total = out.one("total")
    assert total["metrics"]["tsc_hz"] == approx(1e9 * total["metrics"]["own"])
    assert total["metrics"]["cpus"] * total["metrics"]["own"] == approx(
        total["cpu_ns"] / total["interval_ns"])


def test_the_users_own_name_hides_an_event_or_a_column(machine):
    machine.run("bpfpmu record --no-samples -M 'cs=2, faults=3, a=cs*faults' -- true")
    total = machine.run("bpfpmu report -j -M b=cs+faults").json().one("total")
    assert total["metrics"] == {"cs": 2, "faults": 3, "a": 6, "b": 5}


def test_tables_and_csv_show_and_sort_by_a_metric(toy):
    options = f"--by thread -M miss_rate --sort miss_rate --output - -- {toy.work}"
    lines = toy.run("stat", options).stdout.splitlines()
    assert "miss_rate" in lines[2] and "toy.loads" not in lines[2]
    assert "25.0" in lines[3] and "1.00" in lines[4] and "Units: miss_rate (%)" in lines
    rows = list(csv.DictReader(io.StringIO(toy.run("top", f"-x, -d 60 {options}").stdout)))
    assert [(row["miss_rate"], row["toy.loads"]) for row in rows[:2]] == [("25", "200"),
                                                                          ("1", "1000")]


def test_a_recording_needs_no_lists_and_takes_new_metrics(toy):
    machine = toy.machine
    toy.run("record", f"--no-samples -M Cache -o out -- {toy.work}")
    machine.run("rm -r linux")
    new = "-M 'hit_rate, lpc = TOY.LOADS / cycles + miss_rate'"
    for command in "report out", "top --replay out":
        row = machine.run(f"bpfpmu {command} --by thread -j {new}").json().one("row", comm="a")
        assert row["metrics"] == {"hit_rate": 0.75, "miss_rate": 25, "lpc": 25.5}
    assert "has no metric 'toy_cpi'" in machine.run("bpfpmu report out -M toy_cpi", status=2).stderr
    refused = machine.run("bpfpmu report out -M 'x=1+branches'", status=2).stderr
    assert "position 3" in refused and "toy.loads" in refused
    machine.run("sed -i '1s|\"1 - |\"1 - - * |' out")
    assert "a metric is bad" in machine.run("bpfpmu report out", status=1).stderr


@pytest.mark.serial
@pytest.mark.machines("x86_64-6.12")
def test_a_gate_trips_on_a_metric(machine):
    def compare(formula, status):
        return machine.run(f"bpfpmu compare -q --warmup 0 --max-runs 12 -M 'm={formula}' "
                           "--fail-above m=50 --no-shell 'steps calls=100' 'steps calls=300'",
                           status=status)

    compare(f"{CALL} / 10", 1)
    compare(f"10 / {CALL}", 0)
    assert "can't be checked" in compare(f"0 - {CALL}", 125).stderr


@pytest.mark.parametrize("text, words", [
    ("x = 1 + * 2", "expected a number, a name or '(' at position 5"),
    ("x=cycles / nonesuch", "position 10: unknown event 'nonesuch'"),
    ("x=2*page-faults", "position 3: unknown event 'page'; a hyphen"),
    ("x=#nonesuch", "unknown constant"), ("x=" + "(" * 5000, "too deep"),
    ("x=1,X=2", "two metrics called 'X'"), ("cycles/2", "NAME=EXPRESSION"), (" , ", "empty list"),
    ("mis_rate", "did you mean miss_rate?")], ids=lambda text: text[:20])
def test_a_bad_metric_is_refused_with_its_cause(toy, text, words):
    assert words in toy.run("stat", f"-M {shlex.quote(text)} true", status=2).stderr


def test_list_describes_events_and_metrics_as_text(toy):
    text = toy.run("list", "MISS").stdout
    assert "toy.misses  [cpu]\n    Counts misses \\x1b[2J\n" in text
    assert "miss_rate  [cpu metric in Mem, Cache]\n    Loads that miss\n" in text
    assert "toy.loads" not in text
    assert toy.run("list", "--names events 'TOY.*S'").stdout.split() == [
        "toy.clocks", "toy.loads", "toy.misses"]
    assert {"hit_rate", "Cache"} <= set(toy.run("list", "--names metrics").stdout.split())
    listed = toy.run("list", "-j bandwidth").json().one("metric")
    assert listed["groups"] == ["Mem"] and "no task" in listed["missing"]
    assert "nothing matches" in toy.run("list", "nonesuch", status=1).stderr
    assert toy.run("doctor", "--events -j | grep toy.l").json().one("event")["missing"] is None


def test_lists_that_are_damaged_or_for_other_cpus_are_named(toy):
    toy.machine.run("echo '[{' >linux/tools/perf/pmu-events/arch/x86/toy/all.json")
    assert "all.json' is damaged" in toy.run("stat", "-e toy.loads true", status=2).stderr
    assert toy.run("stat", "true").status == 0
    toy.env["BPFPMU_CPUID"] = "Toy-6-12"
    assert "nothing for this CPU" in toy.run("stat", "-M miss_rate true", status=2).stderr


@pytest.mark.machines("arm64")
def test_a_metric_of_counts_that_take_turns_has_their_flag_and_an_error_that_covers(machine):
    events = ",".join(f"armv8_pmuv3/event=8,name=i{number}/u" for number in range(10))
    pmu = machine.run("ls /sys/bus/event_source/devices | grep armv8").stdout.strip()
    machine.run(f"bpfpmu stat -j -o out -e {events.replace('armv8_pmuv3', pmu)} -M 'one=i0/i9' "
                "-- known_loop 10")
    row = machine.json("out").one("row")
    assert "scaled" in row["flags"]
    assert row["error"]["one"] == approx(row["error"]["i0"] + row["error"]["i9"], rel=0.01)
    assert abs(row["metrics"]["one"] - 1) <= row["error"]["one"] * row["metrics"]["one"]
