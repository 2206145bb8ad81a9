"""Time off the CPU: in rows, and by stack, cause and waker."""

import csv
import gzip
import io
import re

import pytest

from harness import ROOT
from profiled import report
from tmux import Terminal

UNWINDING = ("host", "arm64", "riscv64", "x86_64-5.10", "x86_64-6.1", "x86_64-6.12")
RECORDED = ROOT / "tests/recordings/off-cpu.jsonl"
DEADLOCK = "waits deadlock & pid=$!\n" \
           "until [ $(grep -l sleeping /proc/$pid/task/*/status | wc -l) = 2 ]\n" \
           "do sleep 0.1; done\n"
STEAL = "awk '$1 == \"cpu\" { print $9 * 1e7 }' /proc/stat"


def printed(result):
    return {name: int(ns) for name, ns in map(str.split, result.stdout.splitlines())}


def time_under(machine, function, options=""):
    folded = machine.run(f"bpfpmu report --off-cpu --format folded {options}").stdout
    return sum(int(line.rsplit(" ", 1)[1]) for line in folded.splitlines()
               if function in line.rsplit(" ", 1)[0].split(";"))


def four_times(row):
    return row["cpu_ns"] + row["wait_ns"] + row["sleep_ns"] + row["blocked_ns"]


def assert_lives_add_up(machine, prefix=""):
    """No time of a thread's holds what the hypervisor stole, which /proc gives in steps of 10 ms,
    nor the rest of the call that creates the thread, in which an emulated CPU can be held up."""
    # A busy host stops a guest's CPUs at different moments, and their clocks are read apart.
    pinned = "taskset -c 0" if machine.is_guest else ""
    result = machine.run(f"{STEAL}; {prefix} bpfpmu stat -j -o out --by thread --off-cpu "
                         f"-- {pinned} waits lives 400; {STEAL}")
    before, starting_ns, after = map(float, result.stdout.split())
    in_none = after - before + (starting_ns if machine.is_guest else 1e7)
    out = machine.json("out")
    rows = {row["comm"]: row for row in out["row"] if row["tid"] != row["pid"]}
    assert set(rows) == {"spinner", "sleeper", "blocker", "caller", "echo"}
    for row in rows.values():
        # If its last switch was hidden, a thread's end is that of its exit call, or unknown.
        hidden = out.one("end")["lost"]["hidden_switches"]
        assert "ended" in row or hidden
        shortest = (row["ended"] - row["started"]) * 1e9 if "ended" in row else 0.39e9
        longest = (row["time" if hidden else "ended"] - row["started"]) * 1e9
        assert 0.99 * shortest - in_none <= four_times(row) <= 1.01 * longest, row
    return rows


@pytest.mark.everywhere
def test_a_threads_four_times_add_up_to_its_life(machine):
    rows = assert_lives_add_up(machine)
    assert rows["sleeper"]["sleep_ns"] > 25e6 * (rows["sleeper"]["voluntary_switches"] - 4) > 0
    assert rows["blocker"]["blocked_ns"] > 20e6
    assert rows["blocker"]["blocked_ns"] > 3 * rows["blocker"]["sleep_ns"]
    assert rows["spinner"]["sleep_ns"] == 0


@pytest.mark.machines("x86_64-6.12")
@pytest.mark.parametrize("variable", ["BPFPMU_HIDE_SWITCHES=3", "BPFPMU_DISABLE=direct-loads"])
def test_they_add_up_with_hidden_switches_and_without_direct_loads(machine, variable):
    assert_lives_add_up(machine, variable)


@pytest.mark.machines("host", "x86_64-5.10")
def test_threads_that_never_run_have_each_interval_asleep(machine):
    machine.run(f"{DEADLOCK} bpfpmu stat -j -o out --by thread --off-cpu -I 200 "
                "--duration 0.6 -p $pid")
    out = machine.json("out")
    assert len(out["row"]) == 2 * len(out["total"])
    for row in out["row"]:
        assert row["sleep_ns"] == pytest.approx(row["interval_ns"], rel=0.01)
        assert row["cpu_ns"] == row["blocked_ns"] == 0


def test_sleep_before_an_exec_belongs_to_the_old_program(machine):
    machine.run("bpfpmu stat -j -o out --off-cpu "
                "-- sh -c 'sleep 0.2; exec waits causes'")
    rows = machine.json("out")["row"]
    shell = next(row for row in rows if row["comm"] == "sh" and "ended" not in row
                 and "started" not in row)
    program = next(row for row in rows if row["comm"] == "waits")
    assert shell["sleep_ns"] + shell["blocked_ns"] >= 0.2e9
    assert 0.14e9 <= program["sleep_ns"] + program["wait_ns"]
    assert four_times(shell) + four_times(program) <= 1.01 * rows[0]["interval_ns"]


def test_without_the_option_rows_are_as_they_were(machine):
    plain = machine.run("bpfpmu stat -j -o - -- true; bpfpmu stat -x, -o - -- true").stdout
    assert "sleep_ns" not in plain
    text = machine.run("bpfpmu stat --off-cpu -x, -o - --sort sleep -- sleep 0.1").stdout
    assert float(next(csv.DictReader(io.StringIO(text)))["sleep_ns"]) > 0.09e9
    assert re.search(r"SLEEP +BLOCKED", machine.run("bpfpmu top -b -n 1 -d 0.1 --off-cpu").stdout)


@pytest.mark.machines(*UNWINDING)
def test_sleeps_of_three_to_one_in_a_lock_and_a_read(machine):
    timed = printed(machine.run("bpfpmu record --off-cpu -I 300 -- waits three-to-one 40"))
    lines = report(machine, "--off-cpu --by thread")
    waiter = lines.one("row", comm="waiter")
    # The program's own timing of a wait includes running, and waiting for a CPU after it. Its clock
    # isn't the scheduler's, which a guest calibrates only roughly when it boots on a busy host.
    awake = waiter["cpu_ns"] + waiter["wait_ns"]
    for function, ns in timed.items():
        assert 0.97 * ns - awake <= time_under(machine, function) <= 1.01 * ns
    asleep = waiter["sleep_ns"] + waiter["blocked_ns"]
    assert time_under(machine, "waiter") == pytest.approx(asleep, rel=0.01)
    if machine.name in ("arm64", "riscv64"):
        ratio = time_under(machine, "wait_for_lock") / time_under(machine, "wait_for_byte")
        assert ratio == pytest.approx(3, rel=0.03)
    longest = {line["cause"]: line for line in reversed(lines.where("sleep", comm="waiter"))}
    assert longest["lock"]["functions"][1] == "wait_for_lock"
    assert longest["pipe"]["functions"][1] == "wait_for_byte"
    assert longest["lock"]["wakers"][0]["comm"] == longest["pipe"]["wakers"][0]["comm"] == "holder"
    assert lines.where("sleep", comm="holder")[0]["wakers"][0]["kind"] == "timer"
    assert lines.one("profile")["whole_share"] > 0.98


@pytest.mark.machines("ppc64le", "mips64el")
def test_causes_and_wakers_need_no_user_stack(machine):
    machine.run("bpfpmu record --off-cpu -- waits three-to-one 10")
    lines = report(machine, "--off-cpu")
    assert {"lock", "pipe"} <= {line["cause"] for line in lines.where("sleep", comm="waiter")}


def test_a_lock_held_across_fdatasync_names_the_waiters_and_the_holder(machine):
    if machine.run("stat -fc %T .").stdout.strip() == "tmpfs":
        pytest.skip("the scratch folder is in memory, so fdatasync doesn't wait")
    machine.run("bpfpmu record --off-cpu -- waits queue 60")
    lines = report(machine, "--off-cpu")
    lock, disk = lines.where("sleep", cause="lock")[0], lines.where("sleep", cause="disk")[0]
    assert lock["functions"][1:] == ["wait_for_lock", "writer"] and lock["woken_by"] == "writer"
    assert disk["functions"] == ["fdatasync", "commit", "writer"]
    assert disk["blocked_ns"] == disk["ns"]
    table = machine.run("bpfpmu report --off-cpu").stdout
    assert re.search(r"lock +writer +writer +\S*pthread_mutex_lock\S* <- wait_for_lock", table)
    assert re.search(r"disk +writer .* fdatasync <- commit", table)


@pytest.mark.machines("host", "arm64", "x86_64-5.10")
def test_each_cause_has_its_word_and_its_waker(machine):
    machine.run("bpfpmu record --off-cpu -- waits causes")
    lines = report(machine, "--off-cpu --comm waits")
    wakers = {line["cause"]: line["wakers"][0] for line in reversed(lines["sleep"])}
    assert {cause: waker["comm"] or waker["kind"] for cause, waker in wakers.items()}.items() >= {
        "timer": "timer", "poll": "timer", "pipe": "helper", "network": "helper",
        "child": "helper"}.items()
    assert sum(line["ns"] for line in lines["cause"]) == sum(line["ns"] for line in lines["sleep"])


@pytest.mark.machines("x86_64-6.12")
def test_a_packet_from_this_machine_is_its_senders_and_a_tick_is_no_tasks(machine):
    machine.run("ip link set lo up; taskset -c 0 bpfpmu record --off-cpu -- sh -c "
                "'waits lives 200 & waits loopback; wait'")
    lines = report(machine, "--off-cpu")
    assert lines.where("sleep", cause="network")[0]["wakers"][0]["comm"] == "helper"
    assert lines.where("sleep", comm="sleeper")[0]["woken_by"] == "[timer]"


@pytest.mark.machines("host", "arm64", "x86_64-5.10")
@pytest.mark.parametrize("script", [
    f"{DEADLOCK} bpfpmu record --off-cpu -I 200 --duration 0.6 -p $pid",
    "bpfpmu record --off-cpu -I 200 --duration 0.6 -- waits deadlock",
], ids=["before", "during"])
def test_a_deadlock_shows_whether_it_began_before_the_run_or_during_it(machine, script):
    machine.run(script)
    lines = report(machine, "--off-cpu --by thread")
    for comm, caller in ("waits", "deadlock"), ("reverse", "lock_in_reverse"):
        line, row = lines.where("sleep", comm=comm)[0], lines.one("row", comm=comm)
        assert (line["cause"], line["functions"][1:]) == ("lock", ["wait_for_lock", caller])
        assert (line["sleeps"], line["idle"], line["woken_by"]) == (0, False, "[still asleep]")
        # Stacks and rows begin a moment apart, which emulation stretches to milliseconds.
        assert sum(each["ns"] for each in lines.where("sleep", comm=comm)) == pytest.approx(
            row["sleep_ns"] + row["blocked_ns"], rel=0.03 if machine.is_guest else 0.01)


def test_a_waker_gets_all_of_a_sleep_that_spans_intervals_and_the_rest_is_still_asleep(machine):
    machine.run("""mkfifo pipe; exec 3<>pipe; sh -c 'read a; read b' <&3 & pid=$!
        bpfpmu record --off-cpu -I 50 -p $pid -o out & recorder=$!
        until grep -qs '"total"' out; do sleep 0.05; done
        sleep 0.5; echo >&3; sleep 0.5; kill $recorder; wait $recorder""")
    (line,) = report(machine, "--off-cpu out").where("sleep", cause="pipe")
    assert line["sleeps"] == 1 and 0.4e9 < line["wakers"][0]["ns"] < line["ns"]
    assert re.match(r"\[still asleep\] \d+%, sh", line["woken_by"])


def test_a_lock_stays_a_lock_without_unwinding(machine):
    machine.run("bpfpmu record --off-cpu --call-graph fp -- waits three-to-one 5")
    causes = {line["cause"] for line in report(machine, "--off-cpu").where("sleep", comm="waiter")}
    assert "lock" in causes and "condition" not in causes


@pytest.mark.machines("host", "x86_64-6.12")
@pytest.mark.long
def test_a_fast_switcher_keeps_every_long_sleep_and_samples_the_rest_without_bias(machine):
    rounds = 10_000 if machine.is_guest else 200_000
    # Not on CPU 0, where each of its switches would add a read to those that other tests count.
    timed = printed(machine.run(
        f"taskset -c {machine.cpus - 1} bpfpmu record --off-cpu -- waits hurry {rounds}"))
    lines = report(machine, "--off-cpu --by thread")
    naps = lines.where("sleep", cause="timer")
    # A sleep whose wake-up the host hides keeps its time, but has no stack and so no cause.
    unseen = [] if machine.is_guest else lines.where("sleep", comm="waits", cause="other",
                                                     woken_by="[unknown]")
    count = sum(line["sleeps"] for line in naps)
    assert 45 <= count <= 50 <= count + sum(line["sleeps"] for line in unseen)
    assert not any(line["error"] for line in naps)
    assert count * 4.9e6 <= sum(line["ns"] for line in naps) <= timed["nap"]
    assert 50 * 4.9e6 <= sum(line["ns"] for line in naps + unseen)
    # A nap that ends just as an interval does has a cut stack.
    intervals = len(machine.json("bpfpmu.jsonl")["total"])
    assert naps[0]["functions"][1] == "nap" and naps[0]["sleeps"] >= count - (intervals - 1)
    assert len(naps) == 1 or lines.one("profile")["cut_stacks"]
    echo, row = lines.where("sleep", comm="echo")[0], lines.one("row", comm="echo")
    assert echo["error"] > 0 and echo["functions"][1] == "echo"
    assert echo["ns"] == pytest.approx(row["sleep_ns"], rel=0.01 + 2.5 * echo["error"])
    assert lines.one("profile")["whole_share"] > 0.95


def test_idle_threads_are_set_aside_for_people_and_kept_for_programs(machine):
    table = machine.run(f"bpfpmu report --off-cpu {RECORDED}").stdout
    before, after = table.split("Idle, and left out")
    assert "wait_for_lock" in before and "wait_for_work" not in before
    assert re.search(r" 32 +\d+ +condition +pool ", after)
    machine.run(f"bpfpmu report --off-cpu --function wait_for_work {RECORDED}")
    assert "Idle" not in machine.run(f"bpfpmu report --off-cpu --idle {RECORDED}").stdout
    assert "Idle" not in machine.run(f"bpfpmu report --off-cpu --comm pool {RECORDED}").stdout
    lines = report(machine, f"--off-cpu {RECORDED}")
    assert lines["sleep"][0]["idle"] and lines["sleep"][0]["share"] > 0.9
    assert time_under(machine, "wait_for_work", str(RECORDED)) == lines["sleep"][0]["ns"]
    assert time_under(machine, "wait_for_work", f"--no-idle {RECORDED}") == 0


def test_callers_exports_and_csv_are_weighted_by_sleep(machine):
    command = f"bpfpmu report --off-cpu --no-idle {RECORDED}"
    lock = report(machine, f"--off-cpu {RECORDED}").one("cause", cause="lock")["ns"]
    assert time_under(machine, "wait_for_lock", str(RECORDED)) == lock
    callers = machine.run(f"{command} -j --function wait_for_lock").json()
    assert callers.one("caller")["caller"] == "waiter"
    first = next(csv.DictReader(io.StringIO(machine.run(f"{command} -x,").stdout)))
    assert (first["cause"], first["comm"], first["woken_by"]) == ("timer", "holder", "[timer]")
    machine.run(f"{command} --format pprof -o out")
    assert b"off-cpu" in gzip.decompress(machine.read("out"))
    assert "--off-cpu shows where" in machine.run(f"bpfpmu report {RECORDED}").stdout


@pytest.mark.parametrize("script, status, message", [
    (f"bpfpmu report --off-cpu {ROOT}/tests/recordings/version-1.jsonl", 1, "record --off-cpu"),
    (f"bpfpmu report --idle {RECORDED}", 2, "go with --off-cpu"),
    (f"bpfpmu report --off-cpu --format bolt {RECORDED}", 2, "takes no branches"),
    ("bpfpmu stat --off-cpu -C 0 --duration 0.1", 2, "on no CPU"),
    ("bpfpmu record --off-cpu --per-cpu --duration 0.1", 2, "on no CPU"),
    ("bpfpmu stat --require sleep_ns -- true", 2, "no metric 'sleep_ns'"),
    (f"sed 's/\"ns\":\\[/&-/' {RECORDED} | bpfpmu report -", 1, '"ns" of a "off_cpu" line'),
])
def test_says_why_it_cannot(machine, script, status, message):
    assert message in machine.run(script, status=status).stderr


def test_top_shows_where_a_task_waits_on_demand(machine):
    with Terminal(machine.workdir, 120, 30) as terminal:
        terminal.enter("bpfpmu top -d 0.2 -- waits pool 100000 ")
        terminal.wait(r"\d +holder")
        terminal.press("Enter")
        terminal.wait("FUNCTION")
        terminal.press("w")
        terminal.wait("where holder waits", r"lock +waiter +holder +\S+ <- wait_for_lock",
                      r"idle +pool .* <- wait_for_work")
        terminal.press("i")
        terminal.wait(r"condition +pool")
        terminal.press("q")


def test_a_replay_shows_recorded_sleeps(machine):
    with Terminal(machine.workdir, 120, 30) as terminal:
        terminal.enter(f"bpfpmu top --replay {RECORDED}")
        terminal.wait("SLEEP", "BLOCKED")
        terminal.press("Enter", "w")
        terminal.wait(r"lock +waiter +holder")
