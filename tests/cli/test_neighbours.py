"""stat --neighbours: who held the CPU while the target waited."""

import csv
import io
import os

import pytest

pytestmark = pytest.mark.serial

STAT = "bpfpmu stat --neighbours -j -o out"


def blamed(out, **fields):
    return sum(line["wait_ns"] for line in out.where("neighbour", **fields))


def share(out, **fields):
    return blamed(out, **fields) / blamed(out)


def assert_adds_up(out):
    """The blame, the waits one by one, and the scheduler's own figure are counted apart."""
    waits = out.one("waits")
    # A wait that ends in a hidden switch is blamed, but is in neither of the other figures.
    lost_ns = waits["lost"] * 3 * waits["longest_ns"] if out.may_hide_switches else 0

    def assert_near(other_ns, share):
        error = max(share * other_ns, 20e6)
        assert other_ns - error <= blamed(out) <= other_ns + lost_ns + error

    assert_near(waits["wait_ns"], 0.05)
    if scheduler_ns := out.one("total")["wait_ns"]:
        assert_near(scheduler_ns, 0.1)


def stopped_hogs(**cpus):
    """Leaves their PIDs in $hogs. They wait for SIGCONT, so as not to slow bpfpmu's start."""
    return "".join(f'hogs="$hogs $(contender -b -c {cpu} {name} 300000)"; kill -STOP $hogs\n'
                   for name, cpu in cpus.items()) + "export hogs"


def needs_two_cpus(machine):
    if machine.cpus < 2:
        pytest.skip("needs two CPUs")


@pytest.fixture
def cpu_group(machine):
    """An empty cgroup of the cpu controller."""
    root = machine.run("""
        if [ -e /sys/fs/cgroup/cpu/cpu.cfs_quota_us ]; then echo /sys/fs/cgroup/cpu
        elif grep -qw cpu /sys/fs/cgroup/cgroup.subtree_control; then echo /sys/fs/cgroup
        fi""").stdout.strip()
    if not root and machine.is_guest:
        machine.run("echo +cpu >/sys/fs/cgroup/cgroup.subtree_control")
        root = "/sys/fs/cgroup"
    if not root:
        pytest.skip("the cpu controller isn't enabled")
    path = f"{root}/bpfpmu-limit-{os.getpid()}"
    machine.run(f"mkdir {path}; cd {path}; [ ! -e cpu.max ] || echo +cpu >cgroup.subtree_control")
    yield path
    # The last tasks may still be dying.
    machine.run(f"for group in {path}/*/ {path}; do "
                "while [ -d $group ] && ! rmdir $group; do sleep 0.05; done; done")


@pytest.mark.everywhere
def test_only_the_hog_on_the_targets_cpu_is_blamed(machine, request):
    if machine.name == "armhf":  # as bpfpmu advises there
        machine.run("sysctl net.core.bpf_jit_enable=0")
        request.addfinalizer(lambda: machine.run("sysctl net.core.bpf_jit_enable=1"))
    far = {"far": 1} if machine.cpus > 1 else {}
    # bpfpmu keeps off the target's CPU, where it would be a neighbour too.
    hogs = machine.run(f"""{stopped_hogs(near=0, **far, target=0)}; echo $hogs
        taskset -c {machine.cpus - 1} {STAT} -p ${{hogs##* }} -- \\
            sh -c 'kill -CONT $hogs; sleep 1; kill -STOP $hogs; sleep 0.2'""").stdout.split()
    near, *others = map(int, hogs)
    out = machine.json("out")
    assert out.one("neighbour", pid=near)["comm"] == "near"
    assert not any(out.where("neighbour", pid=pid) for pid in others)
    # The host may have work of its own on that CPU. So has a guest's kernel, slowed by a busy host.
    assert share(out, pid=near) > (0.6 if machine.is_guest else 0.02)
    assert blamed(out) > 0.25e9
    assert_adds_up(out)


def test_a_sleeper_waits_only_once_woken(machine):
    machine.run(f"""contender -b -c 0 near 30000
        taskset -c 0 {STAT} -- contender -n 20000 target 600""")
    out = machine.json("out")
    assert out.one("waits")["count"] >= out.one("total")["switches"] - 5 > 0
    assert_adds_up(out)


def test_own_threads_are_not_neighbours_and_each_waiter_counts(machine):
    machine.run(f"taskset -c 0 {STAT} -- contender -t 4 target 500")
    out = machine.json("out")
    assert blamed(out, cause="self") > 2.5 * out.one("total")["cpu_ns"]
    assert not out.where("neighbour", pid=out.one("row")["pid"])
    assert blamed(out) == pytest.approx(out.one("total")["wait_ns"], rel=0.1)


@pytest.mark.machines("host", "ppc64le")
def test_blame_follows_a_task_that_is_moved_while_it_waits(machine):
    needs_two_cpus(machine)
    machine.write("hop", """
        kill -CONT $hogs
        target=$(contender -b -c 0 target 20000)
        for turn in 1 2 3 4 5 6 7 8 9 10; do
            taskset -p $((1 + turn % 2)) $target >/dev/null; sleep 0.03
        done
        kill $target $hogs; sleep 0.2""")
    machine.run(f"{stopped_hogs(left=0, right=1)}; {STAT} -- sh hop")
    out = machine.json("out")
    assert blamed(out, comm="left") > 0 and blamed(out, comm="right") > 0
    assert_adds_up(out)


@pytest.mark.machines("host", "x86_64-5.10", "arm64")
def test_a_cpu_limit_is_shown_apart(machine, cpu_group):
    """One thread is running when the limit is reached, and two are already waiting."""
    machine.run(f"""cd {cpu_group}; mkdir inner
        if [ -e cpu.max ]; then echo 5000 100000 >cpu.max; else echo 5000 >cpu.cfs_quota_us; fi""")
    machine.run(f"""{stopped_hogs(near=0)}
        taskset -c 0 {STAT} -- sh -c 'kill -CONT $hogs; echo $$ >{cpu_group}/inner/cgroup.procs
                                      exec contender -t 3 target 800'""")
    out = machine.json("out")
    limit = out.one("neighbour", cause="cpu_limit")
    assert limit["cgroup"] == "/" + os.path.basename(cpu_group)
    assert limit["share"] > (0.7 if machine.is_guest else 0.3)
    assert limit["longest_ns"] > 30e6
    assert blamed(out, comm="near") > 0


def test_a_container_is_blamed_for_all_its_processes(machine, cpu_group):
    container = "c0ffee12" * 8
    noisy = f"{cpu_group}/docker-{container}.scope"
    machine.run(f"""mkdir {cpu_group}/web {noisy}
        contender -b -c 0 target 30000 >{cpu_group}/web/cgroup.procs
        for name in one two; do contender -b -c 0 $name 30000 >{noisy}/cgroup.procs; done
        {STAT} -G {cpu_group}/web --by container --duration 0.5""")
    line = machine.json("out").one("neighbour", container_id=container)
    assert line["wait_ns"] > 0 and "comm" not in line


def test_waiting_in_more_groups_than_there_are_queues_is_unattributed(machine, cpu_group):
    machine.run(f"""for group in 1 2 3 4 5 6 7 8 9 10 11 12; do
            mkdir {cpu_group}/$group
            contender -b -c 0 target 30000 >{cpu_group}/$group/cgroup.procs
        done
        {STAT} -G {cpu_group} -I 300 --duration 1.2""")
    out = machine.json("out")
    whole = out["total"][-2]
    assert blamed(out, time=whole["time"], cause="unattributed") > 0
    assert blamed(out, time=whole["time"]) > 10 * whole["interval_ns"]


def test_a_task_that_was_starving_already_is_blamed_in_each_interval(machine):
    machine.run(f"""contender -b -c 0 near 30000
        target=$(chrt -i 0 contender -b -c 0 target 30000)
        {STAT} -I 200 --duration 1 -p $target""")
    out = machine.json("out")
    # It waits whenever it doesn't run. Waits are summed a moment after an interval ends, so a delay
    # there moves some from one interval to the next.
    whole = out["total"][1:-1]
    waits = [blamed(out, time=total["time"]) for total in whole]
    due = [total["interval_ns"] - total["cpu_ns"] for total in whole]
    assert len(whole) >= 2 and waits == pytest.approx(due, rel=0.15)
    assert sum(waits) == pytest.approx(sum(due), rel=0.05)


@pytest.mark.long
def test_neighbours_are_summed_by_the_keys_and_cut_by_the_limit(machine):
    machine.run(f"""for name in twin twin single; do contender -b -c 0 $name 30000; done
        taskset -c 0 {STAT} --by comm -- contender target 500; mv out by_comm
        taskset -c 0 {STAT} --limit 1 -- contender target 300""")
    twins = machine.json("by_comm").one("neighbour", comm="twin")
    assert "pid" not in twins
    assert twins["wait_ns"] > blamed(machine.json("by_comm"), comm="single")
    cut = machine.json("out")
    assert len(cut.where("neighbour", cause="task")) == 1 and blamed(cut, cause="other") > 0
    assert sum(line["share"] for line in cut["neighbour"]) == pytest.approx(1, abs=1e-4)


def test_tasks_beyond_our_pid_namespace_stay_nameless(machine):
    machine.run(f"""contender -b -c 0 near 30000
        taskset -c 0 unshare -pf --mount-proc {STAT} -- contender target 300""")
    out = machine.json("out")
    assert share(out, cause="outside") > 0.9 and not out.where("neighbour", comm="near")


def test_a_neighbours_name_stays_text(machine):
    hog = machine.run("""contender -b -c 0 "$(printf '=a,\\033[2J\\377')" 30000
        for format in table csv json; do
            taskset -c 0 bpfpmu stat --neighbours --limit 0 --format $format -o $format \\
                -- contender target 200
        done""")
    table = machine.read("table").decode()
    assert "=a,\\x1b[2J\ufffd" in table and "over 1ms" in table and "\x1b" not in table
    rows = list(csv.DictReader(io.StringIO(machine.read("csv").decode())))
    assert any(row["comm"].startswith("'=a,") for row in rows) and rows[-1]["type"] == "waits"
    assert machine.json("json").one("neighbour", pid=int(hog.stdout), comm="=a,\x1b[2J\ufffd")


def test_needs_a_target(machine):
    assert "target" in machine.run("bpfpmu stat --neighbours --duration 0.1", status=2).stderr
