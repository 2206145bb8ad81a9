"""Groups that take turns, on the x86 PMU model."""

import pytest

from chips import PROFILES, known, worst_points
from serving import Page

# Millions of instructions that take each profile 120 ms.
WORK = {"fast": 120, "memory": 15, "branchy": 48}
CPU_1_ONLINE = "/sys/devices/system/cpu/cpu1/online"


def copies(count):
    """Each is another way to write "instructions", so the pinned count is its known answer."""
    return [f"r{'0' * zeros}c0" for zeros in range(count)]


def crowd(count):
    return ",".join(["cycles", "instructions", *copies(count)])


def busy(*names, scale=1):
    return "sh -c '" + "".join(f"bottleneck spin {name} {WORK[name] * scale} & "
                               for name in names) + "wait'"


def busy_rows(out):
    return [row for row in out["row"] if row["comm"] in PROFILES]


def misses(row, events):
    """For each event, its distance from the truth and its stated error, both relative."""
    assert all(row["counts"][event] for event in events), row
    return [(abs(row["counts"]["instructions"] / row["counts"][event] - 1), row["error"][event])
            for event in events]


def assert_right(row, events, within):
    """The model's steady work is well inside its error, so every one must cover it."""
    for miss, error in misses(row, events):
        assert miss <= min(error, within), row


@pytest.mark.machines("zen4", "skl")
@pytest.mark.parametrize("names", [
    ("fast", "memory"), ("fast", "memory", "branchy"), ("fast", "memory", "branchy", "fast"),
], ids=["2", "3", "4"])
def test_busy_tasks_on_one_cpu_each_get_their_topdown(machine, names):
    machine.run(f"bpfpmu stat -j -o out --td-level 2 -- {busy(*names, scale=2)}")
    rows = busy_rows(machine.json("out"))
    assert len(rows) == len(names)
    for row in rows:
        truth = known(row["comm"], WORK[row["comm"]] * 2e6, row["counts"]["instructions"])
        assert row["flags"] == ["scaled"] and row["topdown"], row
        assert worst_points(row["topdown"], truth) < 3, row
        for part, share in row["topdown"].items():
            assert abs(share - truth.topdown[part]) <= row["margin"][part] + 0.001, (part, row)
        assert row["error"]["topdown"] == max(row["margin"].values())


@pytest.mark.machines("zen4", "zen4-6.1", "zen4-5.10")
@pytest.mark.parametrize("env", [{}, {"BPFPMU_DISABLE": "read-value"}], ids=["helper", "fallback"])
def test_two_tasks_do_not_lock_step_with_two_groups(machine, env):
    machine.run(f"bpfpmu stat -j -o out -e {crowd(6)} -- {busy('fast', 'memory')}", env=env)
    fast, memory = busy_rows(machine.json("out"))
    for row in fast, memory:
        assert_right(row, copies(6), within=0.05)
        # One group is on at a time, with hardly a gap.
        assert 0.98 < row["coverage"]["rc0"] + row["coverage"][copies(6)[-1]] <= 1.001


@pytest.mark.machines("zen4")
def test_phases_widen_the_error_and_a_recording_keeps_it(machine):
    machine.run(f"bpfpmu record -o run.jsonl --no-samples -I 50ms -e {crowd(6)} -- "
                "sh -c 'bottleneck mix 50; exec bottleneck spin fast 575'")
    out = machine.run("bpfpmu report -j run.jsonl").json()
    phased = max(out.where("row", comm="bottleneck"), key=lambda row: row["cpu_ns"])
    (miss, error), *_ = misses(phased, copies(6))
    (_, steady_error), *_ = misses(out.one("row", comm="fast"), copies(6))
    # Twice the error is four standard deviations.
    assert miss < 2 * error and 3 * steady_error < error < 0.5


@pytest.mark.machines("zen4")
def test_short_tasks_are_not_measured_alone_but_are_together(machine):
    machine.run(f"bpfpmu record -o run.jsonl --no-samples -e {crowd(6)} -- "
                "bottleneck short 90 500000")
    rows = busy_rows(machine.run("bpfpmu report -j run.jsonl").json())
    assert len(rows) == 90
    for row in rows:
        for event in copies(6):
            if row["counts"][event] is None:
                assert "too few turns" in row["missing"][event]
            else:
                assert row["coverage"][event] >= 0.95
    assert all(None in row["counts"].values() for row in rows)

    pooled = machine.run("bpfpmu report -j --by comm run.jsonl").json()
    assert_right(pooled.one("row", comm="memory"), copies(6), within=0.15)
    assert all(miss < 2 * error for miss, error in misses(pooled.one("total"), copies(6)))


@pytest.mark.slow
@pytest.mark.machines("zen4")
def test_scrapes_add_up_when_each_has_too_few_turns(machine):
    machine.run(f"""
        bpfpmu serve --listen 127.0.0.1:9100 --by comm -e {crowd(12)} 2>log &
        until grep -q serving log; do sleep 0.05; done
        bottleneck naps fast 100000 20000 &
        sleep 0.05
        for scrape in $(seq 12); do sleep 0.11; wget -q -O page http://127.0.0.1:9100/metrics; done
    """)
    page = Page(machine.read("page").decode())
    truth = page.one("bpfpmu_instructions_total", comm="fast")
    for event in copies(12):
        # The last scrapes may still be waiting for turns.
        assert 0.7 < page.one("bpfpmu_events_total", comm="fast", event=event) / truth < 1.05


@pytest.mark.machines("zen4")
def test_another_user_of_the_counters_makes_no_value_wrong(machine):
    """Once stopped, the other bpfpmu leaves one group on for the kernel to rotate with ours."""
    machine.run(f"""
        bpfpmu stat -j -o other -I 10ms -e {",".join(copies(3))},{{{",".join(["r76"] * 7)}}} &
        until [ -s other ]; do sleep 0.01; done
        kill -STOP $!
        bpfpmu stat -j -o out -e {crowd(6)} -- {busy('fast', 'memory', scale=2)}
    """)
    out = machine.json("out")
    assert sum(out.one("total")["coverage"][event] for event in copies(6)) < 2.7
    measured = 0
    for row in busy_rows(out):
        events = [event for event in copies(6) if row["counts"][event] is not None]
        assert_right(row, events, within=0.1)
        measured += len(events)
    assert measured


@pytest.mark.machines("zen4")
def test_a_lone_group_takes_no_turns(machine):
    too_large = ",".join(["r76"] * 7)
    machine.run(f"bpfpmu stat -j -o out -e {crowd(1)},{{{too_large}}} -- bottleneck spin fast 150")
    out = machine.json("out")
    assert out.one("header")["pmus"][0]["counters"][2]["rotates"]
    row = out.one("row", comm="fast")
    assert row["counts"]["rc0"] == pytest.approx(row["counts"]["instructions"], rel=0.001)
    # Turns would preempt it about 35 times.
    assert row["involuntary_switches"] < 15


@pytest.mark.machines("adl")
def test_an_idle_cpu_is_left_alone(machine):
    machine.write("watch", """
        count() { awk '/LOC|CAL|RES/ {n += $3} END {print n}' /proc/interrupts; }
        before=$(count); sleep 1; echo $(($(count) - before))
    """)
    interrupts = machine.run(f"taskset 1 bpfpmu stat -j -o out -e {crowd(16)} -- sh watch")
    for kind in machine.json("out").one("header")["pmus"]:
        assert kind["counters"][-1]["rotates"]
    # About 25 come anyway. The kernel's own rotation adds 250, and turns there would add 120.
    assert int(interrupts.stdout) < 80


@pytest.mark.slow
@pytest.mark.machines("adl", "adl-6.1")
@pytest.mark.parametrize("pinned", [["cycles", "instructions"], []], ids=["pinned", "none pinned"])
def test_turns_resume_on_a_cpu_that_returns(machine, pinned):
    events = [f"{event}:u" for event in copies(10)]
    # `stat` repairs once a second. Two emulated CPUs make turns costly, and so 20 ms long.
    machine.run(f"""
        trap 'echo 1 >{CPU_1_ONLINE}' EXIT
        bpfpmu stat -j -o out -e {",".join(pinned + events)} -- sh -c '
            echo 0 >{CPU_1_ONLINE}; echo 1 >{CPU_1_ONLINE}
            sleep 1.2; taskset 2 bottleneck spin fast 500'
    """)
    row = machine.json("out").one("row", comm="fast")
    for event in events:
        assert row["counts"][event] == pytest.approx(500e6, rel=0.05), row


@pytest.mark.slow
@pytest.mark.machines("zen4", "zen4-5.10", "adl")
@pytest.mark.parametrize("accuracy", ["exact", "auto"])
def test_tasks_that_switch_fast_are_right_with_the_most_events(machine, accuracy):
    machine.run(f"taskset 1 bpfpmu stat -j -o out --accuracy {accuracy} -e {crowd(20)} -- "
                "bottleneck pingpong fast fast 20000 20000")
    rows = busy_rows(machine.json("out"))
    assert len(rows) == 2
    for row in rows:
        assert ("estimated" in row["flags"]) == (accuracy == "auto")
        assert_right(row, copies(20), within=0.15)
