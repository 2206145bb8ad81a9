"""The screen of `top`, driven in tmux over recordings with known figures."""

import os
import random
import re
import shutil
import tempfile
from pathlib import Path

import pytest

import top_recording as made
from harness import BPFPMU
from tmux import PROMPT, Terminal
from top_recording import thread

MEMORY = {"ipc": 0.4, "retiring": 0.1, "bad_speculation": 0.05, "frontend_bound": 0.1,
          "memory_bound": 0.7}
BRANCHY = {"ipc": 1.2, "retiring": 0.3, "bad_speculation": 0.5, "frontend_bound": 0.1,
           "branch_mispredicts": 0.45}
TUNED = {"ipc": 3.2, "retiring": 0.8, "bad_speculation": 0.02, "frontend_bound": 0.08}
WEB = {"cgroup": "/web", "container_id": "ab" * 32, "container": "shop"}


def interval(chaser, parser, brief=None, hot=(70, 30)):
    return [
        thread("chaser", 101, chaser, MEMORY),
        thread("parser", 102, parser, BRANCHY),
        *(thread(f"worker-{n}", 103, 20, TUNED, tid=103 + n, process_comm="server", **WEB)
          for n in (1, 2)),
        *([thread("brief", 110, 5, **brief)] if brief is not None else []),
        *made.profile(102, "parser", {"scan": hot[0], "emit": hot[1]},
                      [("scan", "emit", 400, 100), ("emit", "scan", 900, 9)])]


STORY = [interval(90, 60, {}), interval(30, 60, {"ended": made.START + 1.5}),
         interval(10, 80, hot=(10, 90))]


@pytest.fixture
def terminal(tmp_path):
    with Terminal(tmp_path) as opened:
        yield opened


@pytest.fixture
def replay(terminal, tmp_path):
    def start(intervals=STORY, options="", before="", size=None, **header):
        made.write(tmp_path / "made.jsonl", intervals, **header)
        if size:
            terminal.resize(*size)
        terminal.enter(f"{before} bpfpmu top --replay made.jsonl {options}")
        terminal.wait("REPLAY", "quit")
        return terminal

    return start


def in_order(*names):
    return r"[\s\S]*".join(rf"\d {name}" for name in names)


def line_of(screen, text):
    return next(line for line in screen.splitlines() if text in line)


def test_80_columns_hold_the_whole_answer(replay):
    screen = replay().wait(
        r"MadeUp-1, 4 CPUs .* 1/3 .* 03:12:01$", r"^CPU .* 195\.0% .* IPC 1\.24",
        r"^Slots \[█+▚+▒+░+\]",
        r"█ retiring 31% +▚ bad speculation 18% +▒ frontend 10% +░ backend 41%",
        r"Counting the machine by process +Own cost 0\.3% CPU, 5 MB",
        r"PID NAME +%CPU▼ +WAIT +IPC +HIST +TOPDOWN +RET BAD +FE +BE +BOTTLENECK",
        r"101 chaser +90\.0 9\.00ms 0\.40 +▂ █▒░{6} +10 +5 +10 +75 +memory$",
        r"102 parser +60\.0 .* 1\.20 .* 30 +50 +10 +10 +mispredicts$",
        r"103 server +40\.0 .* 3\.20 .* retiring$")
    assert "PLAYING" not in screen


def test_long_pids_leave_room_for_the_answer(replay):
    replay([[thread("chaser", 4194303, 90, MEMORY)]]).wait(
        r"4194303 chaser +90\.0 9\.00ms 0\.40 +▂ █▒░{6} +10 +5 +10 +75 +memory$")


def test_250_columns_add_more(replay):
    replay(size=(250, 40)).wait(
        r"%RETIRE %BADSPEC %FRONT +%BACK +BOTTLENECK .*%HEAVY .*%MEMORY %CORE .*CGROUP",
        r"chaser .* ██▒▒░{12} +10\.0 +5\.0 +10\.0 +75\.0 +memory .* 70\.0 ",
        r"server .* /web$", "2026-12-25 03:12:01")


def test_resizing_lays_every_screen_out_again(replay):
    top = replay()
    top.press("Down")
    for key, text in [("x", "BOTTLENECK"), ("Enter", "BRANCH FROM"), ("?", "KEYS")]:
        top.press(key)
        for size in [(2, 2), (20, 5), (250, 60), (80, 24)]:
            top.resize(*size)
            top.until(lambda screen: screen.count("\n") == size[1] and (
                size[0] < 80 or text in screen and re.search("quit|back", screen.splitlines()[-1])))


def test_stepping(replay):
    top = replay()
    top.press("Right")
    top.wait("2/3", r"chaser +30\.0", in_order("parser", "server", "chaser"))
    top.type("}")
    top.wait("3/3", r"chaser +10\.0 .* ▂▂▂ ")
    top.press("Right")
    top.wait("This is the last interval")
    top.press("Left")
    top.wait("2/3", r"chaser +30\.0 .*  ▂▂ ")
    top.type("{")
    top.wait("1/3")
    top.tmux("send-keys", "Right", "Right", "Left")
    top.wait("2/3")
    top.enter("@03:12:03")
    top.wait("3/3")
    top.enter("@soon")
    top.wait("'soon' isn't a time")


def test_playing_stops_at_the_end(replay):
    top = replay(options="-d 50ms", size=(120, 24))
    top.wait("Space play")
    top.press("Space")
    top.wait("REPLAY  3/3")


def test_from_and_to(replay):
    replay(options="--from 03:12:01.5 --to 03:12:01.9").wait("1/1", r"chaser +30\.0")


def test_the_selection_stays_on_its_task(replay):
    top = replay()
    top.press("Down", "Up", "Right")
    top.wait("2/3", in_order("parser", "server", "chaser"))
    top.wait_selected("chaser")
    top.type("r")
    top.wait(in_order("chaser", "server", "parser"))
    top.wait_selected("chaser")
    top.press("Down", "H")
    top.wait_selected("worker-")


def test_a_task_that_ends_is_marked_and_keeps_the_selection(replay):
    top = replay(size=(120, 24))
    top.press("End")
    assert "†" not in top.wait_selected("brief")
    top.press("Right")
    top.wait(r"^† +110 brief \(ended\) +5\.0")
    top.press("Right")
    top.wait("3/3", r"^† +110 brief \(ended\) +0\.0")
    top.wait_selected("brief")
    top.press("Up")
    top.wait(without="brief")
    top.wait_selected("chaser")


def test_sorting(replay):
    top = replay(options="--sort ipc")
    top.wait("IPC▼", in_order("server", "parser", "brief", "chaser"))
    top.type(">>")
    top.wait("BAD▼", in_order("parser", "chaser", "server"))
    top.type(">>>")
    top.wait("BOTTLENECK▲", in_order("brief", "chaser", "parser", "server"))
    top.type("s")
    top.wait("SORT BY")
    top.press("Home", "Down", "Enter")
    top.wait("PPID▲")  # which 80 columns have no room for otherwise


def test_an_unknown_sort_column_is_refused(terminal, tmp_path):
    made.write(tmp_path / "made.jsonl", STORY)
    terminal.enter("bpfpmu top --replay made.jsonl --sort speed; echo status $?")
    terminal.wait("no column 'speed'", "status 2")


def test_filtering(replay):
    top = replay()
    top.type("/ PARx")
    top.wait("Nothing that ran matches")
    top.press("BSpace")
    top.wait("parser", "1 of 4 match 'PAR'", without="chaser|server")
    top.press("C-u")
    top.enter("shop")
    top.wait("server", "quit", without="chaser|parser")
    top.press("Escape")
    top.wait("chaser", "parser", without="match")
    top.enter("/101")
    top.wait("chaser", without="parser")


def test_comm_sums_the_rest_as_other(replay):
    replay(options="--comm ^cha").wait(r"chaser +90\.0", r"\[other\] +105\.0", without="parser")


def test_limit_sums_the_rest_as_other_but_spares_the_selected_task(replay):
    top = replay(options="--limit 1")
    top.wait(r"chaser +90\.0", r"\[other\] +105\.0", without="parser")
    top.press("Up", "Right")
    top.wait("2/3", r"parser +60\.0.*\n.*chaser +30\.0.*\n.*\[other\] +45\.0")
    top.enter("/server")
    top.wait(r"server +40\.0", without="other")


def test_a_thread_in_several_of_the_cut_rows_is_not_more_than_all_threads(replay):
    rows = [thread(name, 7, cpu, id=7, process_id=7, image=image)
            for image, (name, cpu) in enumerate([("cc", 30), ("env", 20), ("sh", 10)])]
    replay([rows], options="--limit 1 --sort tasks").wait(
        r"threads 1 ", r"\[other\] +30\.0 .* 1$")


def test_threads_and_groupings(replay):
    top = replay()
    top.type("H")
    top.wait("by thread", r"104 worker-1 +20\.0", r"105 worker-2 +20\.0")
    top.type("H")
    top.wait("by process", r"server +40\.0")
    for name, row in [("pool", r"worker-\* +40\.0"), ("comm", r"^ worker-2 +20\.0"),
                      ("cgroup", r"^ /web +40\.0"), ("container", r"^ shop +40\.0"),
                      ("process", r"server +40\.0")]:
        top.type("g")
        top.wait(f"by {name}", row)


def test_running_totals(replay):
    top = replay()
    top.type("}t")
    top.wait(r"totals of 3\.00s", r"chaser +43\.3 13\.0ms", r"^† +110 brief")
    top.press("Left")
    top.wait(r"totals of 2\.00s", r"chaser +60\.0 12\.0ms")
    top.press("z", "Right")
    top.wait("3/3", r"totals of 2\.00s", r"chaser +20\.0")
    top.type("t")
    top.wait(r"chaser +10\.0", without="totals of")


def test_help_explains_every_column_on_the_screen(replay):
    top = replay(size=(250, 100))
    headings = line_of(top.wait("BOTTLENECK"), "BOTTLENECK").replace("▼", " ").split()
    top.type("?")
    screen = top.wait("KEYS OF A REPLAY", "~ estimated", "RET %RETIRE +slots that did useful")
    assert len(headings) > 20
    for heading in headings:
        assert re.search(rf"^ (\S+ \S+ )?{heading} +\w+", screen, re.M), heading
    top.type("q")
    top.wait("chaser")


def test_a_task_shows_level_2_functions_branches_and_threads(replay):
    top = replay()
    top.press("Down", "Enter")
    top.wait(r"^parser +process 102", r"bad speculation 50\.0% +branch mispredicts 45\.0% +machine",
             "45% of slots are lost to mispredicted branches", r"100 samples of cycles",
             r"70\.0 +70 scan +parser\n +30\.0 +30 emit",
             r"100 +25\.0 +400 scan 1010 +emit 1020\n +9 +1\.0 +900 emit", r"102 parser +60\.0")
    top.press("Down", "Up", "}")
    top.wait(r"90 emit .*\n.* 10 scan")
    top.wait_selected("10 scan")
    top.type("t")
    top.wait("300 samples", r"50\.0 +150 scan")
    top.press("Enter")
    top.wait("/gone/parser")
    top.press("Escape")
    top.wait("chaser")


def test_a_task_without_samples_opens_on_its_threads(replay):
    top = replay(options="--comm worker --sort name")
    top.press("Enter")
    top.wait("FUNCTIONS: no samples")
    top.wait_selected("worker-1")


def test_an_annotation_does_not_step_the_replay_unseen(terminal):
    terminal.enter("bpfpmu record -I 20 -- known_loop 100 && bpfpmu top --replay bpfpmu.jsonl")
    terminal.wait("REPLAY")
    terminal.type("}t")
    place = re.search(r"\d+/\d+", terminal.wait("totals of", r"REPLAY +(\d+)/\1 "))[0]
    terminal.press("Enter", "Enter")
    terminal.wait("INSTRUCTION", without="step")
    terminal.press("Left", "Escape")
    terminal.wait("FUNCTION", f"REPLAY +{place} ")


def test_a_container_opens_to_its_processes_and_threads(replay):
    top = replay(options="--by container")
    top.press("Down", "Enter")
    top.wait("^shop", "PROCESS", r"103 server +40\.0", "no samples", without="parser|scan")
    top.press("Tab", "Enter")
    top.wait("^server +process 103 in shop", "104 worker-1", "105 worker-2")
    top.press("Tab", "Down", "Enter")
    top.wait("^worker-2 +thread 105 of process 103", without="worker-1")


def test_estimated_and_unmeasured_values_look_different(replay):
    screen = replay([[thread("exact", 1, 50), thread("guessed", 2, 40, flags=["estimated"]),
                      thread("blind", 3, 30, pmus={})]]).wait(
        r"guessed .* 1\.00~ .* 25~ +5~ +10~ +60~", r"blind +30\.0 \S+ +- +- +- +- +-$",
        "~ estimated")
    assert "~" not in line_of(screen, "exact")


def test_the_marks_of_the_rows_in_view_are_explained(replay):
    # Partial rows of a live run can add up to an exact total.
    rows = [thread(f"exact-{n}", n, 50) for n in range(1, 30)]
    top = replay([[*rows, thread("gappy", 99, 1, missed=True)]], total_flags=[])
    top.wait("exact-1 ", without="partial")
    top.press("End")
    top.wait(r"gappy +1\.0\+", r"^\+ partial: a part of the run")


def test_marks_that_would_not_fit_keep_their_names(replay):
    top = replay([[thread("gappy", 1, 5, missed=True),
                   thread("guessed", 2, 5, flags=["estimated"])]])
    top.wait(r"^\+ partial  ~ estimated$")
    top.resize(160, 24)
    top.wait(r"^\+ partial: \w.*  ~ estimated: \w")


def test_each_kind_of_core_has_its_own_bar(replay):
    rows = [thread("big", 1, 50, TUNED, kinds=["cpu_core"]),
            thread("little", 2, 40, MEMORY, kinds=["cpu_atom"])]
    replay([rows], pmus=[made.kind("cpu_core"), made.kind("cpu_atom")]).wait(
        r"^cpu_core \[█{16}.* IPC 3\.20", r"^cpu_atom \[██.*░{15}\] IPC 0\.40",
        "little .* memory$")


def test_topdown_events_that_never_count_give_up_their_columns(replay):
    counts = {"cycles": 2 * 10**9, "instructions": 10**9, "stalled-cycles-frontend": 0,
              "stalled-cycles-backend": 0}
    replay([[thread("guest", 1, 99, counts=counts)]],
           pmus=[made.kind(events=counts, method="stalls", level=1)]).wait(
        r"^No topdown: .*stayed at 0", r"guest +99\.0 \S+ 0\.50 ", "VCSW", without="TOPDOWN")


def test_a_cpi_stack_is_in_cycles(replay):
    counts = {"cycles": 4 * 10**9, "instructions": 2 * 10**9, "pm_disp_stall_cyc": 4 * 10**8,
              "pm_issue_stall": 2 * 10**8, "pm_exec_stall": 2 * 10**9, "pm_cmpl_stall": 0}
    replay([[thread("db", 1, 99, counts=counts)]], size=(100, 24),
           pmus=[made.kind(events=counts, method="power10", level=1)]).wait(
        r"^CPI +\[", r"execution stall 1\.00", r"db .* 0\.20 0\.10 1\.00 .* execution stalls")


@pytest.mark.parametrize("locale, wide, cut", [("C.UTF-8", "数据库服务", "ab\ufffd"),
                                               ("C", "?????", "ab?")])
def test_names_stay_text_and_columns_stay_aligned(replay, locale, wide, cut):
    names = ["plain", "数据库服务", "\x1b[2J", "\x1b]2;x\x07", "a\n%n%s", "\x9b1m", "ab\ufffd"]
    top = replay([[thread(name, pid, 50) for pid, name in enumerate(names, 1)]],
                 before=f"LC_ALL={locale}", size=(100, 24), cpu_model="\x1b[5m")
    screen = top.wait(*map(re.escape, [wide, cut, r"\x1b[2J", r"\x1b]2;x\x07", r"a\x0a%n%s",
                                       r"\x9b1m", r"x86_64 \x1b[5m"]))
    assert top.state("pane_title") != "x"
    rows = re.findall(r"^ +\d .* 50\.0 ", screen, re.M)
    assert len(rows) == len(names)
    assert len({len(row) + 5 * ("数" in row) for row in rows}) == 1


def test_an_ascii_locale_gets_only_ascii(replay):
    top = replay(before="LC_ALL=C")
    for key, pattern in [("Right", r"chaser .* \.\. #=-{6} [\s\S]*^x +110"),
                         ("Enter", "x bad spec"), ("?", "KEYS")]:
        top.press(key)
        assert top.wait(pattern).isascii()


@pytest.mark.parametrize("setting, has_colour", [("NO_COLOR=1", False), ("NO_COLOR=", True),
                                                 ("TERM=vt100", False)])
def test_no_color(replay, setting, has_colour):
    top = replay(before=setting)
    top.wait("chaser .* █▒░{6} ")
    screen = top.screen(colours=True)
    assert bool(re.search(r"\x1b\[(\d+;)*[34][0-8][;m]", screen)) == has_colour
    assert has_colour or re.search(r"7m(\x1b\[\d+m)* +101 chaser", screen)


def test_20000_threads_scroll_sort_and_filter(replay):
    top = replay([[thread(f"t{n}", n, n / 10**5) for n in range(1, 20001)]], options="-H")
    top.wait_selected("20000 t20000")
    top.press("End")
    top.wait_selected(" 1 t1 ")
    top.type("r/t1234")
    top.wait("11 of 20000 match", in_order("t1234 ", "t12340", "t12349"))


def test_a_replay_needs_no_privileges(terminal):
    if os.geteuid():
        pytest.skip("the other tests of replay already run without them")
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        shutil.copy(BPFPMU, folder)
        made.write(Path(folder, "made.jsonl"), STORY)
        terminal.enter(f"cd {folder}; setpriv --reuid 65534 --regid 65534 --clear-groups "
                       "./bpfpmu top --replay made.jsonl")
        terminal.wait("chaser .* memory")
        terminal.type("q")
        terminal.wait(PROMPT)


@pytest.mark.parametrize("seed", range(int(os.environ.get("SEEDS", 1))))
def test_no_run_of_keys_breaks_it(replay, seed):
    keys = ["Up", "Down", "Left", "Right", "Home", "End", "NPage", "PPage", "Enter", "Enter", "Tab",
            "BTab", "BSpace", "Space", "C-u", "数", *"/s<>rHgtzd+-?{}[]@1nN"]
    top = replay(options="-d 10ms")
    for key in random.Random(seed).choices(keys, k=250):
        top.press(key)
    top.press("C-c")
    top.wait(PROMPT)
    top.enter("echo status $?")
    top.wait("status 0")


def test_a_recordings_warnings_take_turns_in_the_message_line(terminal, tmp_path):
    path = tmp_path / "made.jsonl"
    made.write(path, STORY)
    header, _lost_row, *lines, _end = path.read_text().splitlines(keepends=True)
    path.write_text(header + "".join(lines))
    terminal.enter("bpfpmu top --replay made.jsonl 2>stderr")
    terminal.wait("REPLAY", "parser", r"^made.jsonl is cut short; .* at 2026-12-25\s+03:12:03\s*\Z")
    terminal.press("Down")
    terminal.wait(r"^made.jsonl, line \d+: the rows before this total", without="cut short")
    terminal.press("Down")
    terminal.wait("quit", without="made.jsonl")
    terminal.press("q")
    terminal.wait(PROMPT, without="REPLAY")
    assert (tmp_path / "stderr").read_text() == ""
