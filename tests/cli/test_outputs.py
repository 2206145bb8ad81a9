"""What becomes of the file at -o, and of a run whose reader stalls or goes."""

import pytest

from harness import ROOT

RECORDING = ROOT / "tests/recordings/version-1.jsonl"
WRITERS = ["stat --duration 10ms", "stat -r 1 --all-user -o {0} true #", f"report {RECORDING}",
           f"compare {RECORDING} {RECORDING}", "compare -q --max-runs 1 true true",
           "record --no-samples --duration 10ms"]
FLOOD = "-j -I 1"


def test_a_wrapper_that_runs_nothing_costs_neither_recording(machine):
    machine.run("echo new >out; echo old >out.old")
    for command, status in ("taskset 1 ./typo", 127), ("sh -c ./typo", 127), ("env ./out", 126):
        said = machine.run(f"bpfpmu record -I 1h -o out -- {command}", status=status).stderr
        assert "out is left as it was" in said
    assert machine.run("ls -A; cat out out.old").stdout.split() == ["out", "out.old", "new", "old"]


@pytest.mark.parametrize("before, work", [(":", ":"), ("echo old >out", "three_to_one 200")])
def test_status_127_is_recorded_after_work_or_with_nothing_to_lose(machine, before, work):
    machine.run(f"{before}; bpfpmu record -I 1h -o out -- sh -c '{work}; ./typo'", status=127)
    assert machine.json("out").where("row", comm="sh")


def test_a_mistyped_command_costs_neither_recording(machine):
    machine.run("echo new >out; echo old >out.old")
    for _ in range(2):
        machine.run("bpfpmu record --no-samples -o out -- ./typo", status=127)
    machine.run("bpfpmu record --no-samples -o fresh -- ./typo", status=127)
    assert machine.run("ls -A; cat out out.old").stdout.split() == ["out", "out.old", "new", "old"]


def test_a_full_disk_costs_neither_recording(machine):
    result = machine.run("""mkdir disk; unshare -m sh -c '
        mount -t tmpfs -o size=8k none disk; cd disk; echo new >out; echo old >out.old
        for try in 1 2; do bpfpmu record --no-samples --duration 10ms -o out; echo $?; done
        ls -A; cat out out.old'""")
    assert result.stdout.split() == ["1", "1", "out", "out.old", "new", "old"]
    assert result.stderr.count("No space left") == 2


def test_results_stay_until_there_are_new_ones(machine):
    machine.run("seq 9999 >out; cp out before; bpfpmu stat -o out -- ./typo", status=127)
    assert machine.read("out") == machine.read("before")
    machine.run("bpfpmu stat -j -o out -- true")
    assert machine.json("out").all[-1]["type"] == "end"


@pytest.mark.parametrize("command", WRITERS, ids=range(len(WRITERS)))
def test_another_users_link_is_not_followed(machine, command):
    machine.run("mkdir etc; echo precious >etc/file; ln -s etc/file link; ln -s etc folder; "
                "ln -s link mine; chown -h 1234 link folder")
    for path in "link", "folder/file", "mine":
        result = machine.run(f"bpfpmu {command.format(path)} -o {path}", status=None)
        assert result.status in (1, 125) and "symbolic link" in result.stderr
    assert machine.run("ls -A etc; cat etc/file").stdout == "file\nprecious\n"


def test_results_follow_the_users_own_links(machine):
    machine.run("mkdir real; ln -s real folder; ln -s ../folder/out real/link; "
                "chown -h 1234 folder")
    machine.run(f"SUDO_UID=1234 bpfpmu report -j {RECORDING} -o folder/link")
    assert machine.json("real/out").one("total")
    for path in "/dev/stderr", "/proc/self/fd/2":
        assert machine.run(f"bpfpmu report -j {RECORDING} -o {path}").json("stderr").one("total")


def stalled(run, then=""):
    """The pipe is full from the start, and its reader holds it open."""
    return f"""mkfifo pipe; exec 3<>pipe; dd if=/dev/zero of=pipe bs=1k oflag=nonblock 2>/dev/null
        {run} -- sh -c 'echo $$ >pid; exec sleep 100' &
        until [ -s pid ]; do sleep 0.01; done
        {then}
        wait $!; echo $?; kill -0 $(cat pid) 2>/dev/null || echo ended"""


@pytest.mark.parametrize("options, then", [("--duration 100ms", ""), ("", "kill -TERM $!"),
                                           ("", "kill -HUP $!")], ids=["duration", "TERM", "HUP"])
def test_a_stalled_reader_does_not_hold_up_the_end(machine, options, then):
    result = machine.run(stalled(f"bpfpmu stat {FLOOD} {options} -o - >pipe", then))
    assert result.stdout.split() == ["125", "ended"]
    assert "the reader of standard output has stalled" in result.stderr


def test_nor_does_one_that_has_the_messages_too(machine):
    result = machine.run(stalled(f"bpfpmu stat {FLOOD} --duration 100ms 2>pipe"))
    assert result.stdout.split() == ["125", "ended"]


def test_nor_does_a_warning_that_nobody_reads(machine):
    result = machine.run(stalled("bpfpmu record -o out -e page-faults --duration 100ms 2>pipe"))
    assert result.stdout.split() == ["0", "ended"] and machine.json("out").one("end")


@pytest.mark.long
@pytest.mark.parametrize("run", ["stat -j --duration 10ms", "record -o - --duration 10ms",
                                 "stat -j -o - -- sh -c 'kill -INT $PPID'"],
                         ids=["totals", "recording", "interrupted"])
def test_a_pager_may_take_its_time_over_totals_or_a_recording(machine, run):
    out = machine.run(f"{{ head -c 65536 /dev/zero; bpfpmu {run}; }} | "
                      "{ sleep 2.5; tr -d '\\0'; }").json()
    assert out.all[-1]["type"] == "end"


@pytest.mark.parametrize("run, words", [("record -o out", "can't keep out as out.old"),
                                        ("stat -o /dev/fd/6", "Bad file descriptor")])
def test_an_output_that_cannot_work_is_refused_before_the_command_runs(machine, run, words):
    result = machine.run(f"touch out; mkdir out.old; bpfpmu {run} -- echo ran", status=125)
    assert words in result.stderr and not result.stdout


def test_results_that_cannot_be_written_leave_the_old_ones(machine):
    machine.run("echo old >out; trap '' XFSZ; "
                f"(ulimit -f 0; bpfpmu report {RECORDING} -o out) | cat")
    assert machine.read("out") == b"old\n"


@pytest.mark.parametrize("run", ["stat -j", "record --no-samples"])
def test_a_reader_that_closes_ends_the_run_and_its_command(machine, run):
    result = machine.run(f"""
        {{ bpfpmu {run} -I 10 -o - -- sh -c 'echo $$ >pid; exec sleep 100'; echo $? >status; }} |
            {{ until [ -s pid ]; do sleep 0.01; done; }}
        cat status; kill -0 $(cat pid) 2>/dev/null || echo ended""")
    assert result.stdout.split() == ["125", "ended"]
    assert "has closed it" in result.stderr


def test_a_command_still_gets_sigpipe(machine):
    machine.run("bpfpmu stat -o out -- sh -c 'kill -PIPE $$'", status=141)
