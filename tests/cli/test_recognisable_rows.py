"""Users and command lines, and the limits on cgroups."""

import csv
import io
import subprocess

import pytest

from harness import ROOT
from known_calls import STAT, assert_exact
from serving import App, Cgroups, serve

AS_1234 = "setpriv --reuid 1234 --regid 1234 --clear-groups"
SECRET = "sh -c 'sleep 0.05' hunter2"


@pytest.mark.everywhere
def test_short_lived_processes_have_their_users_and_arguments(machine):
    machine.run(f"""bpfpmu stat --cmdline -j -o out -- sh -c '
        /bin/sh -c : one "t w o"; {AS_1234} /bin/sh -c : three; (:)' outer""")
    rows = {(row["user"], row["uid"], row["cmdline"]) for row in machine.json("out")["row"]}
    assert {("root", 0, "/bin/sh -c : one t w o"), ("1234", 1234, "/bin/sh -c : three")} <= rows
    assert sum(line.endswith("(:) outer") for _, _, line in rows) == 1
    assert "command_lines" not in machine.json("out").one("total")["lost"]


def test_a_process_that_retitles_itself_and_drops_root_is_shown_as_it_is_now(machine):
    machine.write("server.pl", "$| = 1; print qq(ready\\n); <STDIN>; $0 = 'postgres: checkpointer';"
                               "$> = 65534; select undef, undef, undef, 0.01 while 1;")
    machine.run("""mkfifo go ready; perl server.pl <>go >ready & read line <ready
        bpfpmu stat --cmdline -j -o out -p $! -- sh -c "echo >go
            until grep -q 'Uid:.0.65534' /proc/$!/status; do sleep 0.01; done; sleep 0.1" """)
    row = machine.json("out").one("row")
    assert (row["cmdline"], row["user"]) == ("postgres: checkpointer", "nobody")


def test_a_long_command_line_is_cut_and_marked(machine):
    machine.run(f"bpfpmu stat --cmdline -j -o out -- true {'x' * 5000}")
    assert machine.json("out").one("row")["cmdline"] == "true " + "x" * 4091 + "..."


def test_command_lines_that_find_no_room_are_reported_and_cost_no_row(machine):
    # While bpfpmu is stopped nothing empties its ring, half of which holds eight such lines.
    machine.write("storm", f"""kill -STOP $PPID
        for number in $(seq 30); do /bin/true $number {'x' * 4000}; done
        kill -CONT $PPID""")
    warned = machine.run("bpfpmu record --no-samples --cmdline --max-tasks 512 -- sh storm").stderr
    lines = machine.run("bpfpmu report --limit 100 -j").json()
    rows, lost = lines.where("row", comm="true"), lines.one("total")["lost"]
    named = [row["cmdline"].split()[1] for row in rows if "cmdline" in row]
    assert len(rows) == 30 and lost["tasks"] == 0 and 1 <= len(set(named)) == len(named) <= 9
    assert lost["command_lines"] >= 30 - len(named)
    assert "no room for a command line" in warned
    assert "no room for a command line" in machine.run("bpfpmu report").stdout


def test_rows_by_user_live_and_from_a_recording(machine):
    work = f"sh -c '{AS_1234} sh -c \"/bin/true; /bin/true\"; /bin/true'"
    machine.run(f"bpfpmu stat --by User -j -o out -- {work}; bpfpmu record --no-samples -- {work}")
    for lines in machine.json("out"), machine.run("bpfpmu report --by user -j").json():
        assert {row["user"]: row["uid"] for row in lines["row"]} == {"root": 0, "1234": 1234}
        assert sum(row["cpu_ns"] for row in lines["row"]) == lines.one("total")["cpu_ns"]
    assert "true of 1234" in machine.run("bpfpmu report --by comm,user").stdout
    old = ROOT / "tests/recordings/version-1.jsonl"
    assert "has no users" in machine.run(f"bpfpmu report --by user {old}", status=1).stderr


def test_threads_of_one_process_count_for_their_own_users(machine):
    machine.run(f"{STAT} --by user --accuracy exact -- ping_pong -u 1234 -a 3 -b 5 1000")
    assert_exact(machine.json("out"), {"root": 3000, "1234": 5000}, key="user")


def test_sorting_by_user_still_means_user_time(machine):
    table = machine.run("COLUMNS=80 bpfpmu stat --sort user --require user -- true").stderr
    assert " USER " in table
    machine.run("bpfpmu stat --sort owner -- true")


def test_arguments_reach_a_file_only_when_asked_for(machine):
    for command in "record", "stat -j", "top --format csv":
        machine.run(f"bpfpmu {command} --output out -- {SECRET}")
        assert b"hunter2" not in machine.read("out")
        machine.run(f"bpfpmu {command} --cmdline --output asked -- {SECRET}")
        assert b"sh -c sleep 0.05 hunter2" in machine.read("asked")


def test_arguments_reach_prometheus_only_when_asked_for():
    app = App(subprocess.Popen([App.PROGRAM, "hunter2"], **App.PIPES))
    for options, shown in ([], False), (["--cmdline"], True):
        with serve("-p", app.process.pid, "--by=process,user", *options) as exporter:
            app.fault(1)
            page = exporter.scrape()
        assert ("hunter2" in page.text) == shown
        assert page.values("user") == {"root"}
    app.end()


def test_arguments_stay_text(machine):
    run = """bpfpmu stat --cmdline -o - {} -- bash -c 'exec -a "=1+\x1b[2J,\n" true'"""
    assert "=1+\\x1b[2J,\\x0a" in machine.run(run.format("")).stdout
    rows = list(csv.DictReader(io.StringIO(machine.run(run.format("--format csv")).stdout)))
    assert list(rows[0])[-4:] == ["missing", "user", "uid", "cmdline"]
    assert not any(row["cmdline"].startswith("=") or "\x1b" in row["cmdline"] for row in rows)


def test_a_recording_has_states_and_memory(machine):
    machine.run("""bpfpmu record --no-samples -I 60000 -- sh -c '
        perl -e "\\$x = q(x) x 50e6; open F, q(>ready); 1 while 1" &
        sleep 100 & sleeper=$!; cat /dev/zero >/dev/null & stopped=$!
        until [ -e ready ] && grep -q "(sleep) S" /proc/$sleeper/stat &&
            grep -q cat /proc/$stopped/comm; do :; done
        kill -STOP $stopped; until grep -q ") T" /proc/$stopped/stat; do :; done'""")
    lines = machine.run("bpfpmu report -j").json()
    states = [lines.one("row", comm=name)["state"] for name in ("perl", "sleep", "cat")]
    assert states == list("RST")
    assert 50e6 < lines.one("row", comm="perl")["resident_bytes"] < 120e6
    assert "resident_bytes" not in lines.where("row", comm="grep")[0]


DEEP = "/".join(["d"] * 40)


@pytest.mark.machines("x86_64-5.10", "x86_64-6.12")
def test_a_cgroup_counts_at_any_depth(machine):
    top = "/sys/fs/cgroup/top"
    machine.run(f"""mkdir -p {top}/{DEEP}/a {top}/{DEEP}/b {top}-other
        echo 'for leaf in top/{DEEP}/a top/{DEEP}/b top-other; do
            sh -c "echo \\$\\$ >/sys/fs/cgroup/$leaf/cgroup.procs; exec steps calls=7"; done' >work
        for below in top/{DEEP}/a top/d/d/d top; do
            bpfpmu stat -j -e syscalls:sys_enter_sched_rr_get_interval --by cgroup -G $below -o - \\
                -- sh work; done >out
        find {top} {top}-other -depth -type d | xargs rmdir""")
    out = machine.json("out")
    assert [sum(total["counts"].values()) for total in out["total"]] == [7, 14, 14]
    assert len({row["cgroup"] for row in out["row"]}) == 2
    assert all(end["lost"]["cgroups"] for end in out["end"])


@pytest.mark.long
def test_cgroups_that_find_no_room_stay_apart_and_are_reported(machine):
    with Cgroups() as cgroups:
        machine.write("work", "".join(
            f"mkdir {root}/c{number}; sh -c 'echo $$ >{root}/c{number}/cgroup.procs; /bin/true'\n"
            for number in range(80) for root in cgroups.roots))
        machine.run("bpfpmu record --no-samples --max-tasks 16 -I 60000 -- sh work")
    lines = machine.run("bpfpmu report --by cgroup -j").json()
    assert len(lines["row"]) >= 80 and lines.one("total")["lost"]["cgroups"] >= 80 - 69
    assert "no room for it" in machine.run("bpfpmu report").stdout


def test_two_containers_of_an_ecs_task_are_two_rows(machine):
    task = "5d1c0a7e9b3f4c62a8e0f1d2c3b4a596"
    names = [f"{task}-2741093856", f"{task}-98160423"]
    with Cgroups() as cgroups:
        apps = [cgroups.start(f"ecs/{task}/{name}") for name in names]
        pids = ",".join(str(app.process.pid) for app in apps)
        wake = "; ".join(f"echo 1 >/proc/{app.process.pid}/fd/0" for app in apps)
        table = machine.run(f"bpfpmu stat -p {pids} --by container -- sh -c '{wake}; sleep 0.2'")
    assert all(name in table.stderr for name in names) and "[host]" not in table.stderr


def test_the_row_before_an_exec_has_no_state_or_memory(machine):
    machine.run("bpfpmu record --no-samples -I 200 -- sh -c 'exec sh -c \"exec sleep 0.3\"'")
    rows = machine.json("bpfpmu.jsonl").where("row", comm="sh")
    last = max(row.get("image", 0) for row in rows)
    ends = [row for row in rows if row.get("image", 0) == last][-1:]
    assert ends and not any("state" in row or "resident_bytes" in row for row in ends)


def test_a_line_that_is_cut_between_two_arguments_says_so(machine):
    machine.run(f"bpfpmu stat -j -o out --cmdline -- /bin/true {'x' * 4085} tail")
    assert machine.json("out").one("row", comm="true")["cmdline"].endswith("x...")
