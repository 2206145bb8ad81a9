"""What must hold whatever switches the kernel hides. Here one in so many is hidden on purpose."""

from collections import Counter

import pytest

from known_calls import CALL, STAT, assert_total, attached, calls, total_of, wait_for

pytestmark = pytest.mark.serial

ANY_HIDDEN = pytest.mark.parametrize("one_in", [0, 2, 20])
UNLIKE_TASKS = ("steps fork [ cpu=0 repeat=500 [ sleep=0 faults=3 ] spin=60 ] "
                "fork [ cpu=0 repeat=100 [ spin=1 sleep=1 sleep=0 sleep=0 sleep=0 faults=20 ] ] "
                "fork [ repeat=250 [ cpu=0 faults=9 sleep=0 cpu=1 ] thread [ spin=80 ] ] reap")


def hiding(one_in):
    return {"BPFPMU_HIDE_SWITCHES": str(one_in)}


def assert_usage_is_the_kernels(machine, options, one_in, tasks=UNLIKE_TASKS):
    reaped = machine.run(f"bpfpmu stat -j -o out {options} -- {tasks}", env=hiding(one_in))
    out = machine.json("out")
    assert out.one("end")["lost"]["hidden_switches"] >= (20 if one_in else 0)
    assert len(reaped.stdout.splitlines()) == 3
    for pid, *used in (map(int, line.split()) for line in reaped.stdout.splitlines()):
        rows = out.where("row", pid=pid)
        assert "cpu" in options or not any("missed" in row for row in rows)
        found = [sum(row[key] for row in rows) for key in ("cpu_ns", "switches", "faults")]
        assert found == pytest.approx(used, rel=0.005)


@ANY_HIDDEN
@pytest.mark.parametrize("options", ["-e cs --by thread", "-a -I 20 --accuracy auto -e cs",
                                     "--by process,cpu"])
def test_times_switches_and_faults_are_those_of_getrusage(machine, options, one_in):
    assert_usage_is_the_kernels(machine, options, one_in)


@pytest.mark.machines("x86_64-5.10", "arm64")
def test_other_kernels_agree_with_getrusage_too(machine):
    """With no second thread: getrusage lacks the end of a thread's exit, and a busy host can hold
    up an emulated CPU for milliseconds just then."""
    tasks = UNLIKE_TASKS.replace("thread [ spin=80 ]", "spin=80")
    assert_usage_is_the_kernels(machine, "-e cs -I 100", 5, tasks)


@pytest.mark.machines("host", "x86_64-6.12")
def test_idle_time_is_never_work(machine):
    reaped = machine.run("bpfpmu top -j --output out -a -e cpu-clock -d 0.2 -- "
                         "steps fork [ name=sleeper repeat=200 [ sleep=5 ] ] reap", env=hiding(3))
    out = machine.json("out")
    elapsed_ns = sum(total["interval_ns"] for total in out["total"])
    assert sum(line["cpu_ns"] for line in out["unattributed"]) < 0.01 * elapsed_ns
    rows = out.where("row", comm="sleeper")
    used_ns = int(reaped.stdout.split()[1])
    assert sum(row["cpu_ns"] for row in rows) == pytest.approx(used_ns, rel=0.05)
    assert sum(row["counts"]["cpu-clock"] or 0 for row in rows) < 0.2 * elapsed_ns
    if machine.is_guest:  # where nothing else runs
        assert sum(idle["cpu_ns"] for idle in out["idle"]) > 1.2 * elapsed_ns
        assert out.count("cpu-clock", "total") < 0.8 * elapsed_ns


@pytest.mark.parametrize("one_in", [0, 2, 20, 500])
@pytest.mark.parametrize("options", ["", "--by thread --accuracy auto"])
def test_a_busy_stranger_adds_nothing_to_a_total(machine, options, one_in):
    machine.run(f"""steps cpu=0 repeat=100000000 [ calls=50 yield ] &
        {STAT} {options} -- steps cpu=0 repeat=200 [ calls=10 sleep=0 ]""", env=hiding(one_in))
    out = machine.json("out")
    if "estimated" not in out.one("total")["flags"]:
        assert_total(out, total_of(out, "row"), 2000)
    else:
        assert calls(out.one("total")) <= 2000 * (1 + out.one("total")["error"][CALL])


@pytest.mark.parametrize("by", ["thread", "process"])
def test_a_row_that_lacks_a_call_is_flagged_and_none_has_too_many(machine, by):
    machine.run(f"{STAT} --by {by} -I 50 -- steps repeat=60 [ "
                "fork [ name=child cpu=0 repeat=5 [ calls=20 sleep=1 ] ] sleep=2 ] join",
                env=hiding(30))
    found, flagged = Counter(), set()
    for row in machine.json("out").where("row", comm="child"):
        found[row["pid"]] += calls(row)
        flagged |= {row["pid"]} if "partial" in row["flags"] else set()
    assert len(found) == 60 and 0 < len(flagged) < 60
    assert all(count <= 100 if pid in flagged else count == 100 for pid, count in found.items())


def test_a_table_marks_the_counts_and_not_the_times_and_says_by_how_much(machine):
    table = machine.run(f"bpfpmu stat -e {CALL} -- steps repeat=200 [ calls=10 sleep=0 ]",
                        env=hiding(5)).stderr
    cells = next(line for line in table.splitlines() if "steps  (partial by " in line).split()
    assert [cell for cell in cells if cell.endswith("+")] == [cells[cells.index("steps") - 1]]
    assert "The kernel hid " in table


@pytest.mark.parametrize("missed_ns, shouts", [(999_000, False), (1_001_000, True)])
def test_a_doubt_under_a_thousandth_is_flagged_for_programs_alone(machine, missed_ns, shouts):
    machine.run("bpfpmu stat -j -o out -e page-faults -- true")
    lines = machine.json("out")
    for line in lines["row"] + lines["total"]:
        for pmu in line["pmus"].values():
            pmu.update(enabled_ns=10**9, running_ns=10**9 - missed_ns)
    machine.write("out", f"{lines}\n")
    assert ("partial" in machine.run("bpfpmu report out").stdout) == shouts
    assert machine.run("bpfpmu report -j out").json().one("total")["flags"] == ["partial"]
    assert "partial" in machine.run("bpfpmu report --format csv out").stdout


def test_a_task_that_runs_wholly_unseen_has_its_times_and_its_counts_are_flagged(machine):
    machine.run(attached("-p $(cat pid) -e page-faults --duration 1s",
                         "steps name=unseen touch=pid await=go faults=5000 sleep=60000 &\n"
                         + wait_for("pid")), env=hiding(1))
    out = machine.json("out")
    assert 5000 <= sum(total["faults"] for total in out["total"]) < 5050
    for total in out["total"]:
        counted = total["counts"]["page-faults"] or 0
        assert counted == total["faults"] or "partial" in total["flags"]


@pytest.mark.parametrize("options", ["--by cpu", "-C 0"])
@pytest.mark.parametrize("one_in", [2, 6])
def test_faults_under_the_wrong_cpu_are_flagged(machine, options, one_in):
    if machine.cpus < 2:
        pytest.skip("needs two CPUs")
    machine.run(attached(f"-p $(cat pid) {options}",
                         "steps cpu=0 touch=pid await=go "
                         "repeat=20 [ cpu=1 faults=500 cpu=0 sleep=20 ] &\n" + wait_for("pid")),
                env=hiding(one_in))
    rows = [row for row in machine.json("out")["row"] if row.get("cpu", 0) == 0]
    assert rows and all(row["faults"] < 100 or row.get("missed") for row in rows)
