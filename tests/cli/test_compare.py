"""compare, on commands and on recordings, and stat -r."""

import csv
import io
import json
import statistics

import pytest

from made_up import MadeUpSysfs, slot_mix

pytestmark = pytest.mark.serial

COMPARE = "bpfpmu compare --warmup 0"


def calls(count):
    return f"'steps calls={count}'"


@pytest.fixture
def known(machine):
    """Options under which `calls(N)` runs exactly N instructions."""
    sysfs = MadeUpSysfs(machine, None)
    # A total takes in what other tasks did during a hidden switch, and none makes this call.
    sysfs.calls["instructions"] = "sched_rr_get_interval"
    sysfs.add_pmu("cpu", ["instructions"])
    return f"{sysfs.option} -e instructions --no-shell"


@pytest.mark.machines("arm64")
def test_one_percent_more_instructions_trips_a_half_percent_gate(machine):
    result = machine.run("bpfpmu compare -j --all-user --fail-above instructions=0.5 "
                         "'two_loops 0 4000' 'two_loops 0 4040'", status=1, timeout=240)
    change = result.json().one("change", metric="instructions")
    assert change["verdict"] == "higher" and 0.009 < change["low"] <= change["high"] < 0.0101
    assert "gate tripped: instructions +" in result.stderr


def test_a_gate_trips_past_its_limit(machine, known):
    result = machine.run(f"{COMPARE} {known} -j --fail-above ' Instructions = 0.5% ' "
                         f"{calls(1000)} {calls(1010)}", status=1)
    out = result.json()
    change = out.one("change", metric="instructions")
    assert (change["old"], change["new"]) == (1000, 1010)
    assert [change[key] for key in ("low", "change", "high")] == pytest.approx([0.01] * 3)
    assert out.one("gate")["state"] == "tripped" and out.one("comparison")["stopped"] == "clear"
    runs = out.one("comparison")["runs"]
    for side, count in ("old", 1000), ("new", 1010):
        counts = [run["metrics"]["instructions"] for run in out.where("run", side=side)]
        assert len(counts) == runs and set(counts) - {None} == {count}
    assert [run["run"] for run in out["run"]] == sorted(2 * list(range(1, runs + 1)))


def test_equal_work_passes_and_shows_no_difference(machine, known):
    result = machine.run(f"{COMPARE} {known} --fail-above instructions=0 {calls(50)} {calls(50)}")
    line, = [line for line in result.stdout.splitlines() if line.startswith("instructions")]
    assert line.endswith("no difference found") and "gate passed" in result.stderr


def test_ipc_and_topdown_are_compared_and_a_fall_can_be_gated(machine):
    sysfs = MadeUpSysfs(machine)
    old = sysfs.workload(t=slot_mix(ipc=2, retiring=0.5))
    new = sysfs.workload(t=slot_mix(ipc=1, retiring=0.25))
    result = machine.run(f'{COMPARE} {sysfs.option} --no-shell --format csv '
                         f'--fail-below ipc=10 "{old}" "{new}"', status=1)
    rows = {row["metric"]: row for row in csv.DictReader(io.StringIO(result.stdout))}
    expected = {"ipc": -0.5, "instructions": -0.5, "cycles": 0, "retiring": -0.25,
                "backend_bound": 0.25, "frontend_bound": 0}
    assert {name: float(rows[name]["change"]) for name in expected} == pytest.approx(expected)
    assert (rows["ipc"]["kind"], rows["retiring"]["kind"]) == ("relative", "absolute")


def test_the_slower_command_is_named(machine):
    result = machine.run("bpfpmu compare --max-runs 12 --confidence 50 true 'sleep 0.25'")
    assert "New is slower." in result.stdout and "run 2" in result.stderr


def test_runs_alternate_after_a_warm_up_and_their_output_is_dropped(machine):
    result = machine.run("bpfpmu compare -j --warmup 2 --max-runs 3 "
                         "'echo old | tee -a log' 'echo new | tee -a log'")
    out, log = result.json(), machine.read("log").decode().split()
    assert sorted(log[:4]) == ["new", "new", "old", "old"]
    assert log[4:] == [run["side"] for run in out["run"]] and len(log) == 10
    time = out.one("change", metric="elapsed_ns")
    assert (time["verdict"], time["low"], time["high"]) == ("too_few_runs", None, None)
    assert out.one("comparison")["stopped"] == "run_limit"


def test_an_interruption_keeps_the_runs_so_far(machine):
    out = machine.run(f"""touch log
        {COMPARE} -j true 'echo >>log; [ $(wc -l <log) -lt 3 ] || kill -TERM $PPID'""",
                      status=143).json()
    assert out.one("comparison", stopped="interrupted")["runs"] == 2


@pytest.mark.parametrize("arguments, status, words", [
    ("true 'exit 3'", 125, "the new command failed with status 3"),
    ("--no-shell no-such-program true", 125, "no-such-program"),
    ("--fail-above time=1 --max-runs 3 true true", 125, "runs of each"),
    ("--fail-above nonsense=1 true true", 2, "nonsense"),
    ("--fail-above time true true", 2, "METRIC=PERCENT"),
    ("--fail-above time=nan true true", 2, "METRIC=PERCENT"),
    ("--confidence 100 true true", 2, "--confidence"),
    ("--by thread true true", 2, "recordings"),
    ("true", 2, "two"),
    ("' ' true", 2, "empty"),
    ("gone.jsonl other.jsonl", 1, "gone.jsonl"),
    ("--fail-above time=1 a.jsonl b.jsonl", 2, "recordings"),
])
def test_failures_are_loud(machine, arguments, status, words):
    assert words in machine.run(f"bpfpmu compare {arguments}", status=status).stderr


def test_a_gate_that_cannot_be_measured_fails_before_any_run(machine):
    sysfs = MadeUpSysfs(machine, events=None)
    if machine.has_pmu:
        pytest.skip("this machine counts instructions")
    result = machine.run(f"bpfpmu compare {sysfs.option} --fail-above instructions=1 "
                         "'touch ran' true; echo $?; ls")
    assert result.stdout.startswith("125\n") and "ran" not in result.stdout
    assert "gate on instructions can't be checked" in result.stderr


def test_recordings_show_the_task_and_the_function_that_grew(machine):
    out = machine.run("""
        bpfpmu record -F 2000 -o old.jsonl -- sh -c 'two_loops 100000 10000; sleep 0'
        bpfpmu record -F 2000 -o new -- sh -c 'two_loops 100000 400000; env true'
        bpfpmu compare -o table old.jsonl new; bpfpmu compare -j old.jsonl new""").json()
    assert not out.one("recordings")["per_second"]
    task, function = out["task_change"][0], out["function_change"][0]
    assert task["name"] == "two_loops" and task["new_cpu_ns"] > 2 * task["old_cpu_ns"]
    assert out.one("task_change", name="sleep")["new_cpu_ns"] == 0
    assert (function["name"], function["verdict"]) == ("growing", "higher")
    assert all(word in machine.read("table").decode() for word in ("growing", "gone", "[total]"))


def test_recordings_of_a_running_task_are_compared_per_second(machine):
    out = machine.run("""pid=$(contender -b spinner 30000)
        bpfpmu stat -j -p $pid --duration 0.2 -o short
        bpfpmu stat -j -p $pid --duration 0.5 -o long
        bpfpmu compare -j short long""").json()
    row = machine.json("long").one("row")
    assert out.one("task_change", name="spinner")["new_cpu_ns"] \
        == pytest.approx(row["cpu_ns"] / row["interval_ns"] * 1e9)
    assert "no samples" in out.one("recordings", per_second=True)["functions_missing"]


def write_counts(machine, path, target, seconds, flags=(), total_flags=()):
    usage = {"time": 1_800_000_000, "interval_ns": seconds * 10**9, "cpu_ns": seconds * 10**8}
    lines = [{"type": "header", "version": 1, "arch": "x86_64", "events": [], "target": target},
             {"type": "row", "pid": 7, "comm": "server", "flags": list(flags), **usage},
             {"type": "total", "flags": list(total_flags), **usage}, {"type": "end"}]
    machine.write(path, "".join(json.dumps(line) + "\n" for line in lines))


def test_only_commands_are_compared_by_their_totals(machine):
    for target, new_cpu_ns in ("command server", 3 * 10**8), ("container command-bus", 10**8):
        write_counts(machine, "old", target, 1)
        write_counts(machine, "new", target, 3)
        out = machine.run("bpfpmu compare -j old new").json()
        assert out.one("task_change")["new_cpu_ns"] == new_cpu_ns


@pytest.mark.parametrize("total_flags", [[], ["partial"]])
def test_a_task_that_was_counted_in_part_is_marked(machine, total_flags):
    write_counts(machine, "old", "command server", 1)
    write_counts(machine, "new", "command server", 3, ["partial"], total_flags)
    out = machine.run("bpfpmu compare -j old new").json()
    assert out.one("task_change")["flags"] == ["partial"]
    assert out.one("total_change")["flags"] == total_flags
    assert " 300ms+ " in machine.run("bpfpmu compare old new").stdout


def test_a_gate_takes_the_names_that_the_table_shows(machine):
    out = machine.run(f"{COMPARE} -j --no-shell --confidence 50 "
                      "--fail-above 'CPU Time=1e6, time=1e9' true true").json()
    assert [gate["metric"] for gate in out["gate"]] == ["cpu_ns", "elapsed_ns"]


def test_repeat_gives_every_run_and_their_spread(machine):
    machine.run("""touch log; bpfpmu stat -r 3 -e page-faults -j -o out -- \\
        sh -c 'echo >>log; sleep 0.0$(wc -l <log)'""")
    out = machine.json("out")
    times = [run["metrics"]["elapsed_ns"] for run in out["run"]]
    assert len(times) == 3 and all(ns > 1e7 * (i + 1) for i, ns in enumerate(times))
    summary = out.one("summary", metric="elapsed_ns")
    assert [summary[key] for key in ("mean", "deviation", "median", "min", "max")] == pytest.approx(
        [f(times) for f in (statistics.mean, statistics.stdev, statistics.median, min, max)])
    assert out.one("summary", metric="faults")["min"] > 10
    assert out.one("summary", metric="ipc")["mean"] is None


def test_repeat_stops_at_a_failure_with_its_status(machine):
    result = machine.run("touch log; bpfpmu stat -r 5 -- "
                         "sh -c 'echo >>log; [ $(wc -l <log) -lt 3 ] || exit 7'", status=7)
    assert "2 runs of" in result.stderr and "run 3 " in result.stderr


@pytest.mark.parametrize("arguments", ["-r 2", "-r 0 true", "-r 2 --by thread true"])
def test_repeat_refuses_what_it_cannot_do(machine, arguments):
    machine.run(f"bpfpmu stat {arguments}", status=2)


@pytest.mark.parametrize("words, operator", [("< small", "<"), ("<small", "<"), ("2>&1", ">&"),
                                             ("-v<small", "<"), ("a | b", "|"), ("&& true", "&&")])
def test_without_a_shell_its_operators_are_refused(machine, words, operator):
    result = machine.run(f"bpfpmu compare --no-shell true 'true {words}'", status=2)
    assert f"'{operator}' in" in result.stderr and "needs a shell" in result.stderr


def test_without_a_shell_quoted_operators_pass_and_patterns_are_warned_of(machine):
    result = machine.run("""bpfpmu compare -q --max-runs 1 --warmup 0 --no-shell \\
        'true "<" \\| "a > b"' 'true *.c'""")
    assert result.stderr.count("warning") == 1 and "the '*' in" in result.stderr


def test_without_a_shell_a_second_line_is_warned_of(machine):
    result = machine.run("bpfpmu compare -q --max-runs 1 --warmup 0 --no-shell "
                         "'\ntrue \"a\nb\"\r\n' 'true\nfalse'")
    assert result.stderr.count("warning") == 1 and "make one command" in result.stderr
