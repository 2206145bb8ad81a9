"""The process tree, the CPUs' bars, and a list that stays where it is."""

import re

import pytest

from tmux import Terminal
from top_recording import thread, write

EXTRAS = {"extras": {"user": True, "cmdline": True, "status": True}}


def process(name, pid, parent, cpu, **fields):
    return thread(name, pid, cpu, ppid=parent, user="root", resident_bytes=2**20, **fields)


def rows_of(screen):
    return re.findall(r"^ +\d+ (\S.*?|\s+\S.*?) +([\d.]+) +\d", screen, re.M)


def test_a_tree_sums_children_under_parents_that_did_not_run(tmp_path):
    build = [process("make", 10, 1, 1), process("sh", 11, 10, 2), process("cc1", 12, 11, 40),
             process("as", 13, 10, 30), process("nginx", 20, 1, 50)]
    write(tmp_path / "tree", [build, build[2:]], **EXTRAS)
    with Terminal(tmp_path, columns=160) as terminal:
        terminal.enter("bpfpmu top --replay tree")
        terminal.wait("REPLAY")
        terminal.press("T")
        screen = terminal.wait("as a tree", r"make .* 4\.00M")
        assert rows_of(screen) == [("make", "73.0"), ("├ sh", "42.0"), ("│ └ cc1", "40.0"),
                                   ("└ as", "30.0"), ("nginx", "50.0")]
        terminal.press("Right")
        assert rows_of(terminal.wait("2/2"))[:2] == [("make", "70.0"), ("├ sh", "40.0")]
        terminal.press("T")
        assert [name for name, _ in rows_of(terminal.wait("cc1", without="make"))] == [
            "nginx", "cc1", "as"]


def test_the_filter_takes_a_user(tmp_path):
    write(tmp_path / "users", [[process("make", 10, 1, 1),
                                thread("nginx", 20, 50, user="www-data", uid=33)]], **EXTRAS)
    with Terminal(tmp_path) as terminal:
        terminal.enter("bpfpmu top --replay users")
        terminal.wait("make", "nginx")
        terminal.enter("/WWW")
        terminal.wait("1 of 2 match", "nginx", without="make")


def test_parents_in_a_loop_are_each_shown_once(tmp_path):
    write(tmp_path / "loop",
          [[process("a", 1, 2, 1), process("b", 2, 1, 2), process("c", 3, 3, 4)]])
    with Terminal(tmp_path) as terminal:
        terminal.enter("bpfpmu top --replay loop")
        terminal.wait("REPLAY")
        terminal.press("T")
        assert rows_of(terminal.wait("as a tree")) == [("c", "4.0"), ("b", "3.0"), ("└ a", "1.0")]


def test_the_live_screen_has_ancestors_users_and_command_lines(tmp_path, request):
    request.addfinalizer((tmp_path / "stop").touch)
    (tmp_path / "outer").write_text("sh spin needle & wait")
    (tmp_path / "spin").write_text("while [ ! -e stop ]; do :; done")
    with Terminal(tmp_path, columns=200, lines=40) as terminal:
        terminal.enter("bpfpmu top -d 0.2 -- sh -c 'sh outer & sleep 100'")
        terminal.wait(r"OWNER +S +COMMAND", r" RES ", r"root +R +sh spin needle", r"^Each +0\[")
        terminal.press("T")
        terminal.wait(r"└ sh .* sh outer", r"└ sh .* needle")
        terminal.enter("/NEEDLE")
        terminal.wait(r"^1 of \d+ match")
        terminal.press("q")


def ticks(cpus, busy):
    return "cpu  1 1 1 1 1 1 1\n" + "".join(
        f"cpu{cpu} {1 + 100 * (cpu in busy)} 0 0 {1 + 100 * (cpu not in busy)} 0 0 0\n"
        if busy else f"cpu{cpu} 1 0 0 1 0 0 0\n" for cpu in range(cpus))


def test_400_cpus_leave_room_for_the_list_and_hide_no_busy_one(tmp_path):
    (tmp_path / "proc").mkdir()
    for name in "self", "sys", "cpuinfo":
        (tmp_path / "proc" / name).symlink_to(f"/proc/{name}")
    (tmp_path / "proc/stat").write_text(ticks(400, []))
    with Terminal(tmp_path) as terminal:
        terminal.enter("bpfpmu top --procfs proc -d 1000")
        terminal.wait("max of 3")
        (tmp_path / "proc/stat").write_text(ticks(400, [7, 399]))
        terminal.enter("d2")
        screen = terminal.wait("^CPU 0 ▁▁▇")
        assert "".join(screen.splitlines()[2:5]).count("▇") == 2
        assert "PID" in "".join(screen.splitlines()[:13])
        terminal.press("Space", "1")
        screen = terminal.wait(r"^CPU 0 ▁{7}▇", r"^  360 (▁{10} ){3}▁{9}▇", "PID", without="max of")
        assert screen.count("▇") + screen.count("▁") >= 400
        terminal.press("q")


@pytest.mark.parametrize("columns", [80, 160])
def test_notes_that_come_and_go_leave_the_list_in_place(tmp_path, columns):
    never_counted = thread("stuck", 5, 10, counts={"cycles": 10**8, "instructions": 10**8})
    write(tmp_path / "notes", [[never_counted], [thread("plain", 6, 10)], [],
                               [thread("marked", 7, 10, flags=["estimated"])]])
    with Terminal(tmp_path, columns=columns) as terminal:
        terminal.enter("bpfpmu top --replay notes")
        places = set()
        for number in range(1, 5):
            lines = terminal.wait(f"{number}/4").splitlines()
            places.add(next(y for y, line in enumerate(lines) if " PID " in line))
            terminal.press("Right")
        assert len(places) == 1
