"""The screen of `top` on the running machine, and its care for the terminal, driven in tmux."""

import os
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest

import top_recording as made
from event_lists import CHASER, toy_topdown
from harness import BPFPMU, ROOT, WORKLOADS
from made_up import MadeUpSysfs, slot_mix
from serving import Cgroups
from tmux import PROMPT, Terminal


@pytest.fixture
def terminal(tmp_path):
    with Terminal(tmp_path) as opened:
        yield opened


@pytest.fixture
def cgroups():
    with Cgroups() as made_cgroups:
        yield made_cgroups


@pytest.fixture
def background():
    started = []

    def start(command):
        started.append(subprocess.Popen(
            ["sh", "-c", f"exec {command}"], start_new_session=True,
            env={**os.environ, "PATH": f"{WORKLOADS}:{os.environ['PATH']}"}))
        return started[-1].pid

    yield start
    for process in started:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def spinner(name, cpu=0):
    return f"event_mix -r 0 -b 5 -s 5 {name}@{cpu}:getppid=1"


def bpf_programs(pid):
    """The ones that the process holds."""
    found = set()
    for info in Path(f"/proc/{pid}/fdinfo").iterdir():
        try:
            found |= set(re.findall(r"^prog_id:\s+(\d+)", info.read_text(), re.M))
        except FileNotFoundError:
            pass
    return found


def test_topdown_of_running_threads(machine, terminal, background):
    sysfs = MadeUpSysfs(machine)
    pid = background(sysfs.workload(
        "-r 0 -s 5", tuned=slot_mix(ipc=3, retiring=0.8, slots=4000),
        chaser=slot_mix(ipc=0.5, retiring=0.1, memory_bound=0.7, slots=4000)))
    terminal.enter(f"bpfpmu top {sysfs.option} -p {pid} -H -d 0.2 --td-level 2 --accuracy exact")
    terminal.wait("Slots", r"tuned", r"chaser")
    # In totals, the round that an interval cuts in two soon stops mattering. A busy kernel may hide
    # a switch, which marks the figures as partial.
    terminal.type("t")
    screen = terminal.wait(
        r"tuned .* (2\.9\d|3\.0\d)\+? .* █{6}.* retiring$",
        r"chaser .* 0\.(49|50|51)\+? .* 10\+? +5\+? +10\+? +75\+? +memory$", r"Own cost \d")
    # The command line has both names, so only the TID picks out one thread.
    terminal.enter("/" + re.search(r"(\d+) chaser ", screen)[1])
    terminal.press("Enter")
    terminal.wait(f"of process {pid}", r"backend 7\d\.\d%\+? +memory (69|70)\.\d%\+? +core")


def test_the_tree_of_a_task_goes_down_a_level_at_a_time(machine, terminal, background):
    sysfs, tree = toy_topdown(machine)
    pid = background(sysfs.workload("-r 0 -s 5", chaser=CHASER))
    terminal.resize(130, 30)
    terminal.enter(f"BPFPMU_CPUID=Toy-6-1 bpfpmu top {sysfs.option} --event-lists {tree} -p {pid} "
                   "-H -d 0.2 --accuracy exact --comm chaser")
    terminal.wait(r"chaser .* 75\.\d")
    terminal.type("o")
    terminal.wait_selected(r"memory_bound +(69|70|71)\.")
    terminal.press("Enter")
    terminal.wait_selected(r"dram_bound +(59|60|61)\.")
    terminal.wait(r"l2_bound +(9|10)\.", rf"--sample toy.loads:p -p {pid}")
    terminal.press("Enter")
    terminal.wait_selected(r"mem_latency +(39|40|41)\.")
    terminal.press("End", "Enter", "Enter")
    terminal.wait(r"divider +[12]\.", without="dram_bound")
    terminal.press("Escape")
    terminal.wait(r"chaser .* 0\.(49|50|51)\+? .* 7[45]\.\d")


def test_without_a_pmu_one_line_says_why_and_the_rest_fills_the_screen(machine, terminal,
                                                                       background):
    pid = background(spinner("spin"))
    terminal.enter(f"bpfpmu top {MadeUpSysfs(machine, None).option} -p {pid} -d 0.1")
    screen = terminal.wait(r"^No IPC: \w+.*\n +PID NAME +%CPU▼ +HISTORY +WAIT .* TIME .* COMMAND",
                           rf"{pid} event_mix +[1-9][\d.]+ +[▁-▇]{{3,}} ")
    assert not re.search("TOPDOWN|Slots| - ", screen)


def test_tasks_that_came_and_went_appear(terminal):
    terminal.resize(120, 24)
    terminal.enter("ln -s /bin/true mayfly; "
                   "bpfpmu top -d 0.2 --comm mayfly -- sh -c 'while ./mayfly; do sleep 0.1; done'")
    terminal.wait(r"^† *\d+ mayfly \(ended\)")


def test_pause_freezes_the_screen_but_not_the_totals(terminal, background):
    terminal.enter(f"bpfpmu top -p {background(spinner('spin'))} -d 0.05")
    terminal.wait("event_mix")
    terminal.type("tz ")
    frozen = terminal.wait("PAUSED", "totals of")
    time.sleep(1.1)
    assert terminal.screen() == frozen
    terminal.type(" ")
    # The first screen with a later clock already has the second that was missed.
    resumed = terminal.wait(without=re.search(r"\d\d:\d\d:\d\d", frozen)[0])
    assert re.search(r"totals of [\d.]+s", resumed)


def test_changing_the_interval(terminal, background):
    terminal.enter(f"bpfpmu top -p {background(spinner('spin'))} -d 1h")
    terminal.wait("event_mix", "every 60.0min")
    terminal.enter("d 100 MS")
    terminal.wait("every 100ms", r"event_mix .*[▁-▇]{3}")
    terminal.type("++-")
    terminal.wait("every 200ms")
    terminal.enter("d0")
    terminal.wait("'0' isn't a time", "every 200ms")


def test_a_task_is_sampled_only_while_it_is_open(terminal, background):
    pid = background("known_loop 1000000000000")
    terminal.enter(f"bpfpmu top -p {pid} -d 0.1")
    terminal.wait("known_loop")
    top = terminal.child_pid()
    counting = bpf_programs(top)
    assert counting

    terminal.press("Enter")
    terminal.wait(r"FUNCTION \(\d{2,} samples", r"^ +\d+\.\d +\d+ .*\w+ +known_loop$", "BRANCH")
    assert bpf_programs(top) > counting
    terminal.press("Enter")
    terminal.wait("INSTRUCTION", r"\d+ samples, [\d.]+% of the task's")
    terminal.wait_selected(r"^ +[1-9]\d+\.\d +\d+ +[0-9a-f]+ .*[a-z]")
    terminal.press("Escape")
    terminal.wait("FUNCTION")
    terminal.press("Escape")
    terminal.wait("Counting")
    assert bpf_programs(top) == counting


def test_the_samples_of_one_cpus_row_are_said_to_be_of_all(terminal, background):
    terminal.enter(f"bpfpmu top --by cpu -p {background('known_loop 1000000000000')} -d 0.1")
    terminal.wait(r"\d cpu\d")
    terminal.press("Enter")
    terminal.wait(r"FUNCTION \(all CPUs: \d+ samples")


def test_the_task_view_names_who_is_in_the_way(terminal, cgroups, background):
    cpu = min(os.sched_getaffinity(0))
    hog = background(f"taskset -c {cpu} known_loop 1000000000000")
    cgroups.move(hog, "batch")
    terminal.resize(100, 50)
    terminal.enter(f"bpfpmu top -p {background(spinner('victim', cpu))} -d 0.1")
    terminal.wait("event_mix")
    terminal.press("Enter")
    terminal.wait("NEIGHBOUR", rf"[\d.]+m?s +{hog} known_loop in \S*/batch$", "Waited .* longest")


def open_in_guest(terminal, arch):
    terminal.enter(f"{ROOT}/tests/lab/run -t {arch} 'bpfpmu top -- three_to_one 900000'; "
                   "echo status $?")
    screen = terminal.wait(r"\d three_to_one |status \d", patience=500)
    assert "status" not in screen


@pytest.mark.slow
def test_ipc_of_the_emulated_arm64(terminal):
    open_in_guest(terminal, "arm64")
    terminal.wait(r"three_to_one .* 0\.50 ", "No topdown")


@pytest.mark.slow
def test_functions_appear_even_if_the_emulated_power10_gives_no_branches(terminal):
    open_in_guest(terminal, "ppc64le")
    terminal.press("Enter")
    terminal.wait(r"heavy +three_to_one$",
                  "BRANCH FROM|BRANCHES: (this PMU gave no samples|can't sample cycles)",
                  patience=60)


@pytest.mark.parametrize("options, status", [("-n 2 -d 0.05", 0), ("--duration 0.2", 0),
                                             ("-- sh -c 'exit 7'", 7), ("-p $!", 0)])
def test_the_screen_closes_when_the_run_is_over(terminal, options, status):
    target = "mkfifo gate; cat gate & " if "-p" in options else ""
    terminal.enter(f"{target}bpfpmu top {options}; echo status $?")
    if target:
        terminal.wait("quit")
        (terminal.workdir / "gate").write_text("")
    screen = terminal.wait(f"status {status}")
    assert ("has ended" in screen) == bool(target)
    assert terminal.state("alternate_on") == "0"


def test_a_command_gets_no_keys_and_its_output_follows_the_screen(terminal):
    terminal.enter("mkfifo gate; bpfpmu top -d 0.1 -- sh -c "
                   "'cat; echo out$((1 + 1)); echo err$((1 + 2)) >&2; cat gate'; echo status $?")
    terminal.wait("Counting")
    with open(terminal.workdir / "gate", "w"):
        terminal.type("H")
        assert not re.search("out2|err3", terminal.wait("by thread"))
    terminal.wait(r"^out2\nerr3\nstatus 0$")


def test_the_end_of_a_long_output_is_kept_and_a_redirected_stream_is_left_alone(terminal):
    terminal.enter("bpfpmu top -- sh -c 'seq 200000; echo aside >&2' 2>errors; echo status $?")
    terminal.wait(r"^199999\n200000\nstatus 0$")
    assert re.fullmatch(r"aside\n.*only the last 64 KiB.*\n",
                        (terminal.workdir / "errors").read_text())


class TestTerminalIsRestored:
    @pytest.fixture
    def top(self, terminal, tmp_path):
        made.write(tmp_path / "made.jsonl", [[made.thread("chaser", 101, 90)]])
        terminal.enter("ulimit -c 0; stty -g >before; bpfpmu top --replay made.jsonl")
        terminal.wait("chaser")
        assert terminal.state("alternate_on") == "1"
        return terminal

    @staticmethod
    def check(top, status=r"\d+"):
        top.wait(f"^.*{PROMPT} *$", without="chaser")
        top.enter("echo status $?; stty -g | cmp - before && echo modes $((1 + 1))")
        top.wait(f"^status {status}$", "^modes 2$")
        assert [top.state(name) for name in ["alternate_on", "cursor_flag", "keypad_cursor_flag"]] \
            == ["0", "1", "0"]

    @pytest.mark.parametrize("key", ["q", "F10", "C-c"])
    def test_by_a_key(self, top, key):
        top.press(key)
        self.check(top, 0)

    @pytest.mark.parametrize("name, ends_cleanly", [
        ("SIGTERM", True), ("SIGHUP", True), ("SIGQUIT", False), ("SIGSEGV", False),
        ("SIGABRT", False), ("SIGPIPE", False), ("SIGUSR1", False), ("SIGRTMIN", False)])
    def test_by_a_signal(self, top, name, ends_cleanly):
        os.kill(top.child_pid(), signal.Signals[name])
        self.check(top, 0 if ends_cleanly else 128 + signal.Signals[name])

    def test_around_ctrl_z(self, top):
        top.press("C-z")
        self.check(top)
        top.resize(120, 30)
        top.enter("fg")
        top.wait("chaser", "%RETIRE")
        top.press("F6")
        top.wait("SORT BY")
        top.type("qq")
        self.check(top, 0)


def test_it_ends_when_its_terminal_goes_even_if_sighup_never_comes(tmp_path):
    made.write(tmp_path / "made.jsonl", [[made.thread("chaser", 101, 90)]])
    ours, theirs = os.openpty()
    with subprocess.Popen([BPFPMU, "top", "--replay", tmp_path / "made.jsonl"],
                          stdin=theirs, stdout=theirs, env={"TERM": "xterm"}) as top:
        os.close(theirs)
        while b"quit" not in os.read(ours, 65536):
            pass
        os.close(ours)
        assert top.wait(20) == 0


@pytest.mark.parametrize("kind", ["dumb", "no-such-terminal"])
def test_a_terminal_that_cannot_be_drawn_on_is_refused(terminal, tmp_path, kind):
    made.write(tmp_path / "made.jsonl", [[]])
    terminal.resize(200, 24)
    terminal.enter(f"TERM={kind} bpfpmu top --replay made.jsonl; echo status $?")
    terminal.wait(f"terminal of type '{kind}'.* -b", "status 1")
