"""Each way to say what to count."""

import os
import re
from pathlib import Path

import pytest

from known_calls import CALL, STAT, assert_exact, attached, total_of, wait_for

pytestmark = pytest.mark.serial

BYSTANDER = "steps name=bystander await=go calls=999 &\n"


@pytest.mark.everywhere
def test_pid_covers_a_thousand_short_children_and_nobody_else(machine):
    children = 200 if machine.is_guest else 1000
    machine.run(attached(
        "-p $(cat pid)",
        f"{BYSTANDER} steps name=parent touch=pid await=go "
        f"repeat={children // 10} [ repeat=10 [ fork [ name=child calls=7 spin=1 ] ] join ] &\n"
        + wait_for("pid")))
    out = machine.json("out")
    assert_exact(out, {"child": 7 * children}, beside=999)
    assert {row["comm"] for row in out["row"]} <= {"parent", "child"}
    assert len({row["id"] for row in out["row"]}) == children + 1


def test_pid_covers_earlier_descendants_and_orphans_until_the_last_ends(machine):
    machine.run(attached(
        "-p $(cat pid)",
        "steps name=root fork [ name=child fork [ name=grandchild touch=ready await=go calls=3 "
        "fork [ name=orphan sleep=400 calls=40 ] ] await=go calls=2 ] touch=pid await=go &\n"
        + wait_for("pid", "ready")))
    assert_exact(machine.json("out"), {"child": 2, "grandchild": 3, "orphan": 40})


def test_no_inherit_keeps_threads_and_leaves_out_children(machine):
    machine.run(attached(
        "-p $(cat pid) --no-inherit --by thread",
        "steps fork [ await=go calls=50 ] touch=pid await=go thread [ name=new calls=6 ] "
        "fork [ calls=70 ] join &\n" + wait_for("pid")))
    assert_exact(machine.json("out"), {"new": 6}, beside=120)


def test_tid_covers_only_that_thread_even_through_an_exec(machine):
    machine.run(attached(
        "-t $(cat tid) --by thread",
        "ln -s $(command -v steps) reborn\n"
        "steps thread [ name=chosen touch=tid await=go calls=21 thread [ calls=500 ] join "
        "await=done exec=./reborn calls=4 sleep=100 ] await=go calls=900 touch=done sleep=60000 &\n"
        + wait_for("tid")))
    assert_exact(machine.json("out"), {"chosen": 21, "reborn": 4}, beside=1400)


def test_a_command_counts_from_its_exec_and_an_exec_starts_a_new_row(machine):
    machine.run(f"ln -s $(command -v steps) second; touch go; {BYSTANDER}"
                f"{STAT} -- steps calls=30 exec=./second calls=400")
    out = machine.json("out")
    assert_exact(out, {"steps": 30, "second": 400}, beside=999)
    assert {row["comm"] for row in out["row"]} == {"steps", "second"}
    assert len({row["pid"] for row in out["row"]}) == 1
    assert not out["idle"]


def test_beside_another_target_a_command_only_sets_the_duration(machine):
    machine.run(f"steps name=chosen touch=pid await=go calls=8 touch=done sleep=60000 &\n"
                f"{wait_for('pid')} {STAT} -p $(cat pid) -- steps calls=100 touch=go await=done")
    assert_exact(machine.json("out"), {"chosen": 8}, beside=100)


@pytest.fixture(params=["unified", "pids", "systemd"])
def cgroup(request, machine):
    """A new cgroup with the children a, b and b/deep, in each kind of hierarchy."""
    root = Path("/sys/fs/cgroup")
    if request.param != "unified" or not (root / "cgroup.controllers").exists():
        root /= request.param
    if not (root / "cgroup.procs").exists():
        pytest.skip(f"this machine has no {root}")
    top = root / f"bpfpmu-test-{os.getpid()}"
    folders = [top, top / "a", top / "b", top / "b/deep"]
    for folder in folders:
        folder.mkdir()
    yield top
    for folder in reversed(folders):
        folder.rmdir()


def test_a_task_that_changes_cgroup_leaves_its_counts_in_the_earlier_one(machine, cgroup):
    machine.run(f"{STAT} -G {cgroup} --by cgroup -- steps calls=1000 enter={cgroup}/a calls=10 "
                f"enter={cgroup}/b/deep calls=200 fork [ calls=3 ] join "
                f"enter={cgroup.parent} calls=5000")
    assert_exact(machine.json("out"), {f"/{cgroup.name}/a": 10, f"/{cgroup.name}/b/deep": 203},
                 key="cgroup", beside=6000)


def test_a_sleeping_task_that_is_moved_counts_in_its_new_cgroup(machine, cgroup):
    machine.run(attached(
        f"-G {cgroup.name}/b --by cgroup -- steps await=done",
        f"steps enter={cgroup}/a touch=pid await=go calls=60 touch=done & task=$!\n"
        + wait_for("pid"),
        f"echo $task > {cgroup}/b/cgroup.procs; sleep 0.1; touch go; wait $task"))
    assert_exact(machine.json("out"), {f"/{cgroup.name}/b": 60}, key="cgroup")


def assert_uring_threads_are_recorded(machine, target):
    """`target` is a script that sets $target from $pid, or empty for a command."""
    if machine.run("uring_threads 0", status=None).status == 77:
        pytest.skip("this kernel has no io_uring")
    counter = "bpfpmu record -I 100 -o out"
    work = "uring_threads 150 go > clock"
    machine.run(f"touch go; {counter} -- {work}" if not target else f"""
        {work} & pid=$!
        {target}
        {counter} $target -- \\
            sh -c 'sleep 0.1; touch go; until [ -s clock ]; do sleep 0.02; done'""")
    out = machine.json("out")
    pid = next(row["pid"] for row in out["row"] if row["comm"] == "uring_threads")
    rows = out.where("row", pid=pid)
    assert sum(row["cpu_ns"] for row in rows) == pytest.approx(int(machine.read("clock")), rel=0.05)
    for name in "iou-wrk", "iou-sqp":
        assert sum(row["cpu_ns"] for row in rows if row["comm"].startswith(name)) > 100e6
        folded = machine.run(f"bpfpmu report -p {pid} --by thread --format folded out").stdout
        assert sum(int(line.split()[-1]) for line in folded.splitlines() if name in line) > 50


@pytest.mark.parametrize("target", ["", "-a", "-p $pid", "-p $pid --no-inherit", "-t $pid"])
def test_the_threads_of_io_uring_are_counted_and_sampled(machine, target):
    assert_uring_threads_are_recorded(machine, target and f'target="{target}"')


@pytest.mark.parametrize("cgroup", ["unified"], indirect=True)
def test_the_threads_of_io_uring_are_counted_and_sampled_in_a_cgroup(machine, cgroup):
    assert_uring_threads_are_recorded(
        machine, f'echo $pid > {cgroup}/a/cgroup.procs; target="-G {cgroup}"')


def opened_cpus(trace):
    return {int(cpu) for cpu in re.findall(r"perf_event_open\(.*, -1, (\d+), ", trace)}


def test_other_cpus_get_no_event_and_no_interrupt(machine):
    if machine.cpus < 2:
        pytest.skip("needs two CPUs")
    machine.run(f"taskset -c 1 strace -o trace -e trace=perf_event_open,bpf {STAT} -C 1 -I 50 -- "
                "steps name=mover calls=5 cpu=0 calls=900 sleep=200 cpu=1 calls=60")
    assert_exact(machine.json("out"), {"mover": 65})
    trace = machine.read("trace").decode()
    assert opened_cpus(trace) == {1}
    assert set(re.findall(r"BPF_F_TEST_RUN_ON_CPU, cpu=(\d+)", trace)
               + re.findall(r"flags=(?:0x)?1, cpu=(\d+)", trace)) == {"1"}


NESTED = ("unshare -pf steps name=inner fork [ name=innermost calls=12 touch=ready await=go ] "
          "calls=30 join")


def test_pids_are_those_of_our_own_namespace_for_a_target_nested_below(machine):
    machine.write("inside", f"""
        {STAT} -a -- sh -c '{NESTED} &
            {wait_for('ready')}
            pgrep -x inner; pgrep -x innermost; touch go; wait'""")
    result = machine.run("steps name=foreign await=ready calls=77 touch=done &\n"
                         "sed -i 's/touch go/steps await=done; &/' inside\n"
                         "unshare -pf --mount-proc sh inside")
    out = machine.json("out")
    inner, innermost = map(int, result.stdout.split())
    assert out.one("row", comm="inner")["pid"] == inner
    assert (out.one("row", comm="innermost")["pid"], out.one("row", comm="innermost")["ppid"]) \
        == (innermost, inner)
    assert_exact(out, {"inner": 30, "innermost": 12}, beside=77)
    assert total_of(out, "row", "outside", "unattributed") == 30 + 12 + 77


def test_pid_is_read_in_our_own_namespace(machine):
    machine.write("inside", attached(
        "-p $(pgrep -x inner)", NESTED.replace("calls=30", "await=go calls=30") + " &\n"
        + wait_for("ready")))
    machine.run("unshare -pf --mount-proc sh inside")
    assert_exact(machine.json("out"), {"inner": 30})


def test_a_namespace_shows_nothing_of_the_tasks_outside_it(machine):
    machine.run(f"steps name=foreign repeat=200 [ calls=1 sleep=2 ] &\n"
                f"unshare -pf --mount-proc bpfpmu top -b -j -n 1 -d 0.3 -e {CALL} --output out")
    out = machine.json("out")
    assert {row["comm"] for row in out["row"]} == {"bpfpmu"}
    assert not out["outside"] and not out["idle"]
