"""Bad input, missing privileges, signals and exit statuses of `stat` and `top`."""

import re

import pytest

from known_calls import CALL, STAT, assert_exact, wait_for


def one_line(machine, script, status):
    lines = machine.run(script, status=status).stderr.splitlines()
    assert len(lines) == 1, lines
    return lines[0]


@pytest.mark.parametrize("options, status, words", [
    ("-e page-fault", 2, ["page-fault", "page-faults"]),
    ("-p 4194303", 1, ["no running process 4194303", "ps"]),
    ("-t 4194303", 1, ["no running thread 4194303"]),
    ("-p 12x", 2, ["-p", "12x"]),
    ("-p ''", 2, ["-p", "empty"]),
    ("-p 1 -G /", 2, ["choose one"]),
    ("-G no/such/cgroup", 1, ["no cgroup 'no/such/cgroup'", "/sys/fs/cgroup"]),
    ("-G /tmp", 1, ["no cgroup '/tmp'"]),
    ("-C 8000", 1, ["CPU 8000", "online"]),
    ("-C 3-1", 2, ["-C", "3-1"]),
    ("-I 0", 2, ["-I", "1 ms"]),
    ("--duration soon", 2, ["--duration", "soon"]),
    ("--by colour", 2, ["colour", "thread"]),
    ("--sort colour", 2, ["colour"]),
    ("--comm '('", 2, ["--comm"]),
    ("--format xml", 2, ["xml", "json"]),
    ("--accuracy rough", 2, ["rough", "exact"]),
    ("--all-user --all-kernel", 2, ["--all-user"]),
    ("--max-tasks 0", 2, ["--max-tasks"]),
    ("--btf /no/file", 1, ["/no/file"]),
    ("--btf /etc/passwd", 1, ["/etc/passwd", "BTF"]),
    ("--sysfs /no/folder", 2, ["/no/folder", "--sysfs"]),
    ("--sysfs /etc", 1, ["/etc/devices", "--sysfs"]),
    ("--procfs /etc/passwd", 2, ["/etc/passwd", "--procfs", "directory"]),
    ("--require ' '", 2, ["--require", "empty"]),
    ("-o /no/folder/out", 1, ["/no/folder/out"]),
    ("-o /dev/full", 1, ["No space"]),
    ("-e page-faults --require ipc", 1, ["ipc"]),
])
def test_bad_input_gets_one_line_with_the_cause(machine, options, status, words):
    line = one_line(machine, f"bpfpmu stat --duration 10ms {options}", status)
    assert all(word in line for word in words), line


def test_a_thread_given_as_a_pid_is_pointed_to_the_right_option(machine):
    script = f"steps thread [ touch=tid sleep=60000 ] join &\n{wait_for('tid')}"
    assert "use -t" in one_line(machine, script + "bpfpmu stat -p $(cat tid)", 1)


def test_a_mistake_leaves_the_output_file_and_never_runs_the_command(machine):
    machine.run("echo precious > out; bpfpmu stat -o out --sort colour -- touch ran", status=2)
    assert machine.run("cat out; ls").stdout == "precious\nout\n"


@pytest.mark.serial
def test_options_are_taken_as_people_type_them(machine):
    machine.run(f"bpfpmu STAT -e ' {CALL.upper()} ,' --by ' Thread , CPU ' --format ' JSON' "
                "--accuracy Exact -I '1 MIN' -o out steps calls=3")
    assert_exact(machine.json("out"), {"steps": 3})


@pytest.mark.parametrize("events", ["", "-e page-faults"])
def test_missing_privileges_name_the_capabilities(machine, events):
    line = one_line(machine, "setpriv --bounding-set -all --inh-caps -all "
                             f"bpfpmu stat {events} --duration 10ms", 1)
    assert "CAP_PERFMON" in line


@pytest.mark.serial
def test_missing_btf_names_the_remedy_and_the_remedy_works(machine):
    hidden = "unshare -m sh -c 'mount -t tmpfs none /sys/kernel/btf; {}'"
    line = one_line(machine, hidden.format("bpfpmu stat -- true"), 125)
    assert "CONFIG_DEBUG_INFO_BTF" in line and "--btf" in line
    machine.run("cp /sys/kernel/btf/vmlinux btf; "
                + hidden.format(f"{STAT} --btf btf -- steps calls=9"))
    assert_exact(machine.json("out"), {"steps": 9})


MANY_EVENTS = "bpfpmu stat -o /dev/null -e " + ",".join(["page-faults"] * 30)


def test_a_soft_descriptor_limit_is_raised_but_not_for_the_command(machine):
    assert machine.run(f"ulimit -Sn 24; {MANY_EVENTS} -- sh -c 'ulimit -Sn'").stdout == "24\n"


def test_a_hard_descriptor_limit_fails_once_with_the_number_that_works(machine):
    limited = "ulimit -n {}; setpriv --bounding-set -sys_resource " + MANY_EVENTS + " -- true"
    needed = re.search(r"ulimit -n (\d+)", one_line(machine, limited.format(48), 125)).group(1)
    assert int(needed) > 30 * machine.cpus
    machine.run(limited.format(needed))


@pytest.mark.parametrize("command, status", [
    ("true", 0), ("sh -c 'exit 42'", 42), ("sh -c 'kill -9 $$'", 137),
    ("no-such-program", 127), ("/etc/passwd", 126),
])
def test_the_status_is_the_commands(machine, command, status):
    machine.run(f"bpfpmu stat -- {command}", status=status)


def test_results_go_to_stderr_beside_a_command(machine):
    result = machine.run("bpfpmu stat -j -- echo hello")
    assert result.stdout == "hello\n"
    assert result.json("stderr").one("row")["comm"] == "echo"


@pytest.mark.parametrize("signal, number", [("INT", 2), ("TERM", 15)])
@pytest.mark.serial
def test_a_signal_prints_the_totals_so_far_and_reaches_the_command(machine, signal, number):
    machine.run(f"env --default-signal=INT {STAT} -- steps calls=64 touch=done sleep=60000 &\n"
                f"{wait_for('done')} kill -{signal} $!; wait $!", status=128 + number)
    assert_exact(machine.json("out"), {"steps": 64})


@pytest.mark.serial
def test_a_signal_ends_a_run_without_a_command_well(machine):
    machine.run(f"{STAT} &\nuntil ls -l /proc/$!/fd | grep -q signalfd; do sleep 0.02; done\n"
                "sleep 0.1; steps calls=5; kill $!; wait $!")
    assert machine.json("out").one("total")["counts"][CALL] >= 5


def test_the_duration_ends_the_command(machine):
    machine.run("bpfpmu stat -j -o out --duration 200ms -- steps touch=pid sleep=60000; "
                "! kill -0 $(cat pid)")
    assert machine.json("out").one("row")["comm"] == "steps"


def test_top_off_a_terminal_prints_the_count_of_intervals_asked_for(machine):
    assert len(machine.run("bpfpmu top -n 3 -d 50ms -j").json()["total"]) == 3
    assert machine.run("bpfpmu top -n 2 -d 0.05").stdout.count("[total]") == 2


def test_nothing_is_left_in_the_kernel_after_sigkill(machine):
    result = machine.run("""
        bpfpmu top -b -d 0.05 > out & until [ -s out ]; do sleep 0.02; done
        programs=$(awk '/^prog_id/ {print $2}' /proc/$!/fdinfo/* | sort -u)
        kill -9 $!
        for id in $programs; do
            while /usr/sbin/bpftool prog show id $id > /dev/null; do sleep 0.05; done
            echo gone
        done""")
    assert result.stdout.count("gone") >= 4
