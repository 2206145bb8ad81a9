"""Every task gets exactly what it did."""

import math

import pytest

from known_calls import CALL, STAT, assert_exact, attached, calls, total_of, wait_for

pytestmark = pytest.mark.serial

FOUR_THREADS = {f"t{n}": 40 * n for n in (1, 7, 30, 111)}


def threads(between):
    return " ".join(f"thread [ name={name} cpu=0 repeat=20 [ calls={due // 40} {between} "
                    f"calls={due // 40} cpu=0 yield ] ]" for name, due in FOUR_THREADS.items())


@pytest.mark.everywhere
@pytest.mark.parametrize("disabled", ["", "read-value,direct-loads"])
def test_threads_that_share_a_cpu_or_migrate_get_their_own_calls(machine, disabled):
    machine.run(f"{STAT} --by thread -- steps {threads('yield')} join {threads('cpu=1')} join",
                env={"BPFPMU_DISABLE": disabled})
    out = machine.json("out")
    assert_exact(out, {name: 2 * due for name, due in FOUR_THREADS.items()})
    if machine.cpus > 1:
        assert out.one("total")["migrations"] >= 4 * 39


@pytest.mark.everywhere
def test_brief_threads_and_an_exec_from_a_thread_keep_their_calls(machine):
    machine.run(f"""
        ln -s "$(command -v steps)" reborn
        {STAT} --by thread -- steps name=leader calls=11 \\
            repeat=100 [ thread [ name=brief calls=3 ] join ] \\
            thread [ name=caller calls=300 exec=./reborn calls=500 ] sleep=60000""")
    out = machine.json("out")
    assert_exact(out, {"leader": 11, "brief": 300, "caller": 300, "reborn": 500})
    assert len(out.where("row", comm="brief")) == 100
    leader, caller, reborn = (out.one("row", comm=name) for name in ("leader", "caller", "reborn"))
    assert caller["tid"] != leader["tid"] == reborn["tid"] == reborn["pid"]


@pytest.mark.everywhere
def test_a_task_that_never_switches_out_is_current_at_each_interval(machine):
    machine.run(attached(
        "-p $(cat pid)",
        f"steps name=spinner cpu=1 touch=pid await=go calls=777 touch=done busy=stop &\n"
        f"{wait_for('pid')}",
        f"""touch go; {wait_for('done')}
            seen=$(grep -c '"total"' out)
            until [ $(grep -c '"total"' out) -ge $((seen + 2)) ]; do sleep 0.05; done
            cp out while_spinning; touch stop"""))
    assert total_of(machine.json("while_spinning"), "row", "unattributed") == 777
    assert_exact(machine.json("out"), {"spinner": 777})


@pytest.mark.everywhere
def test_the_machine_adds_up_to_an_independent_read(machine):
    work = f"steps {threads('cpu=1')} repeat=30 [ fork [ calls=13 ] ] join"
    independent = machine.run(f"cpu_total {machine.tracepoint_id(CALL)} {STAT} -a -I 50 -- {work}")
    out = machine.json("out")
    assert int(independent.stdout) >= sum(FOUR_THREADS.values()) + 30 * 13
    assert total_of(out, "row", "idle", "unattributed") == int(independent.stdout)


def test_cpu_time_on_the_machine_adds_up_to_the_clock_however_slow_the_start(machine):
    machine.run("steps repeat=2000 [ spin=1 sleep=2 ] & "
                "strace -o /dev/null --seccomp-bpf -f -e trace=perf_event_open "
                "-e inject=perf_event_open:delay_exit=200000 "
                "bpfpmu stat -j -o out -e page-faults -I 300 --duration 900ms")
    out = machine.json("out")
    elapsed_ns = sum(total["interval_ns"] for total in out["total"])
    counted_ns = sum(line["cpu_ns"] for line in out["total"] + out["idle"])
    assert counted_ns == pytest.approx(machine.cpus * elapsed_ns, rel=0.03)


@pytest.mark.parametrize("by", ["process", "comm", "pool", "cgroup", "cpu", "thread,cpu"])
def test_every_grouping_has_the_same_total(machine, by):
    machine.run(f"{STAT} --by {by} -- steps {threads('cpu=1')} fork [ calls=9 ] join")
    out = machine.json("out")
    assert total_of(out, "row", "unattributed") == sum(FOUR_THREADS.values()) + 9


def test_rows_by_cpu_have_what_was_done_on_that_cpu(machine):
    if machine.cpus < 2:
        pytest.skip("needs two CPUs")
    for by in "cpu", "process,cpu":
        machine.run(f"{STAT} --by {by} -- steps repeat=9 [ cpu=0 calls=5 cpu=1 calls=70 ]")
        assert_exact(machine.json("out"), {0: 45, 1: 630}, key="cpu")


def test_processes_keep_their_calls_though_reads_between_their_threads_are_skipped(machine):
    machine.run(f"""
        ln -s "$(command -v steps)" other
        {STAT} -- sh -c './other cpu=0 repeat=200 [ calls=2 sleep=0 ] &
                         ping_pong -a 1 -b 2 20000; wait'""")
    out = machine.json("out")
    assert_exact(out, {"ping": 60000, "other": 400})
    assert out.one("end")["cost"]["counter_reads"] < out.one("total")["switches"] / 2


def test_a_sleeper_and_a_spinner_on_one_cpu_each_get_their_own_time(machine):
    steal = "awk '$1 == \"cpu0\" { print $9 }' /proc/stat"
    before, after = machine.run(f"""{steal}
        bpfpmu stat -j -o out -e cpu-clock --by thread -- steps cpu=0 \\
            thread [ name=sleeper repeat=20 [ spin=5 sleep=10 ] ] \\
            thread [ name=spinner spin=400 ] join
        {steal}""").stdout.split()
    most_stolen_ns = (int(after) - int(before) + 1) * 10e6
    out = machine.json("out")
    for name, due_ns in ("sleeper", 100e6), ("spinner", 400e6):
        row = out.one("row", comm=name)
        assert due_ns <= row["cpu_ns"] < 1.05 * due_ns
        # The kernel's own figure leaves out the time that a hypervisor stole; the clock doesn't.
        clock_ns = row["counts"]["cpu-clock"] / row["coverage"]["cpu-clock"]
        assert 0.98 * due_ns < clock_ns < 1.2 * due_ns + most_stolen_ns
    assert sum(line["cpu_ns"] for line in out["row"]) == out.one("total")["cpu_ns"]


@pytest.mark.machines("x86_64-5.10", "x86_64-6.12")
def test_switches_faults_and_waits_come_with_every_row(machine):
    machine.run("bpfpmu stat -j -o out -e context-switches,page-faults --by thread -- steps cpu=0 "
                "thread [ name=sleeper repeat=50 [ sleep=2 ] ] thread [ name=toucher faults=3000 ] "
                "join thread [ name=a spin=150 ] thread [ name=b spin=150 ] join")
    out = machine.json("out")
    sleeper, toucher, hog = (out.one("row", comm=name) for name in ("sleeper", "toucher", "a"))
    # On a loaded host, a guest's short sleep can be over before the task has left the CPU.
    assert (25 if machine.is_guest else 50) <= sleeper["voluntary_switches"] <= 55
    assert 3000 <= toucher["faults"] <= 3030
    assert toucher["faults"] == pytest.approx(toucher["counts"]["page-faults"], abs=5)
    assert hog["involuntary_switches"] > 3
    assert hog["switches"] == hog["counts"]["context-switches"]
    assert hog["wait_ns"] > 0.5 * hog["cpu_ns"]
    assert hog["user_ns"] + hog["system_ns"] == hog["cpu_ns"]
    assert hog["time"] - hog["interval_ns"] / 1e9 < hog["started"] < hog["ended"] <= hog["time"]
    total = out.one("total")
    assert total["faults"] == pytest.approx(total["counts"]["page-faults"], abs=25)


@pytest.mark.machines("host", "x86_64-6.12")
def test_a_task_that_is_still_in_its_exit_when_the_run_ends_has_ended(machine):
    """The first task of a PID namespace stays in its exit until the others there are reaped."""
    machine.write("parent", "cat go & sleep 60 & echo $! >unreaped; : >go; exec sleep 60")
    machine.write("command", """mkfifo go; unshare -p sh parent &
        until [ -s unreaped ] && grep -q zombie /proc/$(head -1 unreaped)/status
        do sleep 0.05; done""")
    machine.run("bpfpmu stat -j -o out -e cs --by thread -- sh command")
    out = machine.json("out")
    stuck = out.one("row", comm="cat")
    assert stuck["started"] < stuck["ended"] <= stuck["time"]
    parent = next(row for row in out.where("row", comm="unshare"))["pid"]
    assert not any("ended" in row for row in out.where("row", pid=parent))


SLOW_BPF_CALLS = "strace -o /dev/null -e trace=bpf -e inject=bpf:delay_exit=3000"


@pytest.mark.parametrize("wrapper, error", [
    (SLOW_BPF_CALLS, 50e-6), ("unshare --time --fork --monotonic 86400", 0.02),
], ids=["delayed", "time namespace"])
def test_a_task_starts_and_ends_around_its_own_look_at_the_clock(machine, wrapper, error):
    """Tasks come and go while each interval is being ended. Times are written to 10 µs."""
    machine.write("dates", "for n in $(seq 100); do sh -c 'exec date \"+$$ %s.%N\"'; done")
    looks = machine.run(f"{wrapper} bpfpmu stat -j -o out -e cs --by thread -I 10 -- sh dates")
    out = machine.json("out")
    for row in out["row"]:
        assert max(row.get("started", 0), row.get("ended", 0)) <= row["time"], row
    checked = 0
    for pid, seen in map(str.split, looks.stdout.splitlines()):
        for row in out.where("row", pid=int(pid)):
            assert row["started"] - error <= float(seen) <= row.get("ended", math.inf) + error
            checked += "ended" in row
    # A task whose last switch is hidden has no last row.
    assert checked >= 100 - out.one("end")["lost"]["hidden_switches"]


@pytest.mark.machines("host", "x86_64-6.12")
def test_privilege_filters_split_the_faults(machine):
    def faults(option):
        machine.run(f"bpfpmu stat -j -o out -e page-faults {option} -- "
                    "sh -c 'steps faults=9000; dd if=/dev/zero of=/dev/null bs=1M count=1'")
        out = machine.json("out")
        return [*(out.one("row", comm=name)["counts"]["page-faults"] or 0
                  for name in ("steps", "dd")), out.unattributed("page-faults")]

    touched, _, unattributed = faults("--all-user")
    assert 9000 - unattributed <= touched < 9300
    touched, filled, unattributed = faults("--all-kernel")
    assert touched < 50
    assert filled + unattributed > 0


def test_a_full_map_sends_counts_to_unattributed_and_says_so(machine):
    work = "steps repeat=40 [ thread [ calls=25 sleep=200 calls=25 ] ] join"
    machine.run(f"{STAT} --max-tasks 8 --by thread -- {work}")
    out = machine.json("out")
    assert total_of(out, "row", "unattributed") == 2000
    assert total_of(out, "total") == 2000 or out.one("total")["flags"] == ["partial"]
    assert total_of(out, "unattributed") >= 32 * 25
    total = out.one("total")
    assert total["user_ns"] + total["system_ns"] == total["cpu_ns"]
    assert out.one("end")["lost"]["tasks"] > 0
    table = machine.run(f"bpfpmu stat --max-tasks 8 -- {work}").stderr
    assert "unattributed" in table and "--max-tasks" in table


def test_a_full_ring_loses_no_count(machine):
    machine.run(attached(
        "-p $(cat pid) --max-tasks 1000",
        "steps touch=pid await=go repeat=4000 [ thread [ calls=2 ] join ] touch=done &\n"
        + wait_for("pid"),
        f"kill -STOP $counter; touch go; {wait_for('done')} kill -CONT $counter"))
    out = machine.json("out")
    assert out.one("end")["lost"]["tasks"] > 0
    assert 0 < total_of(out, "row") < 8000
    assert total_of(out, "row", "unattributed") == 8000


@pytest.mark.long
def test_19000_threads_that_exit_together_lose_nothing(machine):
    machine.run(f"{STAT} --by thread -- crowd 19000 0 1 1", timeout=120)
    out = machine.json("out")
    assert out.one("end")["lost"]["tasks"] == 0
    assert len(out["row"]) == out.one("total")["tasks"] == 19001
    assert all(calls(row) <= 1 for row in out["row"])
    assert total_of(out, "row", "unattributed") == 19000
    assert sum(not calls(row) and not row["flags"] for row in out["row"]) <= 1


def test_a_cpu_whose_read_fails_makes_the_total_partial_until_it_is_reopened(machine):
    machine.run(attached(
        "-p $(cat pid)",
        "steps name=caller cpu=0 touch=pid await=go calls=100 touch=done await=again calls=5 &\n"
        + wait_for("pid"),
        f"""kill -STOP $counter
            stop_event $counter $(ls -lv /proc/$counter/fd | awk '/perf_event/ {{print $9; exit}}')
            touch go; {wait_for('done')}
            kill -CONT $counter
            seen=$(grep -c '"total"' out)
            until [ $(grep -c '"total"' out) -ge $((seen + 3)) ]; do sleep 0.05; done
            touch again"""))
    out = machine.json("out")
    assert any("partial" in total["flags"] for total in out["total"])
    assert "partial" not in out["total"][-1]["flags"]
    assert total_of(out, "total") == 5
