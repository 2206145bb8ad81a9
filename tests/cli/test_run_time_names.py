"""Names of the code that a runtime or the kernel makes, and the reasons given where it has none."""

import re

import pytest

from profiled import profile, report, share

WRITE = 'echo "$LINE" >$MAP'
JAVA = """public class Busy {
    static long mix(long x) { for (int i = 0; i < 200000; i++) x = x * 63 + (x >>> 7); return x; }
    public static void main(String[] arguments) throws Exception {
        var clock = java.lang.management.ManagementFactory.getThreadMXBean();
        long x = 1;
        System.out.println(ProcessHandle.current().pid());
        while (clock.getCurrentThreadCpuTime() < Long.parseLong(arguments[0]) * 1000000) x = mix(x);
        System.exit(x == 42 ? 1 : 0);
    }
}"""
NODE = """
function mix(x) { for (let i = 0; i < 200000; i++) x = (x * 63 + (x >>> 7)) | 0; return x; }
console.log(process.pid);
for (let x = 1; process.cpuUsage().user < 1.5e6;) x = mix(x);
"""


def share_like(lines, pattern):
    return sum(line["share"] for line in lines["function"] if re.search(pattern, line["function"]))


def record_made_code(machine, commands, options="-I 20"):
    """Returns what `record` said. Each command is for one made_code, and sees $MAP and $LINE."""
    runs = "".join(f"made_code 100 method_{i} '{command}' >>pids\n"
                   for i, command in enumerate(commands))
    machine.write("runs", runs)
    return machine.run(f"""bpfpmu record -F 3000 {options} -- sh -e runs
        for pid in $(cat pids); do rm -f /tmp/perf-$pid.map; done""").stderr


@pytest.mark.parametrize("command, options", [
    (WRITE, "-I 20 -g"),
    (f"{WRITE}; sleep 0.1", "-I 20 --max-size 100k"),
    ('echo "1 1 other" >$MAP; sleep 0.1; echo "$LINE" >$MAP.new; mv $MAP.new $MAP', "-I 20"),
    ('echo "1 1 other" >$MAP; sleep 0.1; echo "$LINE" >>$MAP', "-I 20"),
], ids=["at exit", "in a later segment", "by rename", "appended"])
def test_a_map_that_comes_late_names_the_earlier_samples(machine, command, options):
    said = record_made_code(machine, [command], options)
    lines = report(machine)
    assert share(lines, "method_0") > 0.6 and share(lines, "[unknown]", binary="[anon]") == 0
    assert "no names" not in said + machine.run("bpfpmu report").stdout
    assert share(report(machine, "--to +60ms"), "[unknown]", binary="[anon]") == 0


def test_a_late_map_names_only_its_own_process(machine):
    record_made_code(machine, [WRITE, "true", WRITE])
    for pid, name in zip(machine.read("pids").split(), ["method_0", "[unknown]", "method_2"]):
        assert share(report(machine, f"-p {int(pid)}"), name, binary="[anon]") > 0.8


@pytest.mark.parametrize("command, cause, words", [
    ("true", "no_perf_map", "wrote no /tmp/perf-PID.map"),
    ('echo "$LINE" >map; ln -s $PWD/map $MAP', "untrusted_perf_map", "must be a regular file"),
    ('echo "$LINE" >$MAP.new; chown 4242 $MAP.new; mv $MAP.new $MAP', "untrusted_perf_map",
     "owned by the process's user"),
    ('echo "$LINE" >$MAP.new; touch -d 2020-01-01 $MAP.new; mv $MAP.new $MAP', "stale_perf_map",
     "older than the process"),
    ('echo "1 1 other" >$MAP', "not_in_perf_map", "doesn't list those addresses"),
], ids=["absent", "link", "owner", "stale", "incomplete"])
def test_says_why_run_time_code_has_no_names(machine, command, cause, words):
    said = record_made_code(machine, [command])
    lines = report(machine)
    unnamed = share(lines, "[unknown]", "samples", binary="[anon]")
    assert unnamed > 100 and lines.one("profile")["unnamed"] == {cause: unnamed}
    note = " ".join(machine.run("bpfpmu report").stdout.split())
    assert words in note and f"made_code (PID {int(machine.read('pids'))})" in note
    assert words in said or cause == "not_in_perf_map"


@pytest.mark.tools
@pytest.mark.slow
@pytest.mark.parametrize("script", [
    "bpfpmu record -- java -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit $JAVA 3000 >pid",
    """java $JAVA 60000 >pid & until [ -s pid ]; do sleep 0.1; done
       bpfpmu record -I 200 -p $! -- sh -c "sleep 2; jcmd $! Compiler.perfmap" """,
], ids=["at exit", "jcmd"])
def test_java(machine, script):
    machine.write("Busy.java", JAVA)
    machine.run(f"javac Busy.java; JAVA='-XX:-Inline Busy'\n{script}\nrm /tmp/perf-$(cat pid).map")
    assert share_like(report(machine), r"Busy\.mix") > 0.75


@pytest.mark.tools
@pytest.mark.slow
def test_node(machine):
    machine.write("busy.js", NODE)
    lines = profile(machine, "-- node --perf-basic-prof --no-turbo-inlining busy.js >pid\n"
                             "rm /tmp/perf-$(cat pid).map")
    assert share_like(lines, r"mix .*busy\.js") > 0.75
    assert "--perf-basic-prof" in machine.run("bpfpmu record -- node busy.js").stderr


@pytest.mark.machines("host", "x86_64-5.10", "arm64")
def test_bpf_programs_that_come_and_go(machine):
    lines = profile(machine, "--sample cpu-clock -I 1m -- "
                             "sh -c 'bpf_work first 100; sleep 0.1; bpf_work second 400'")
    first, second = (share_like(lines, f"^bpf_prog_[0-9a-f]{{16}}_{name}$")
                     for name in ("first", "second"))
    assert second > 2 * first > 0.1
    assert lines["function"][0]["binary"] == "[bpf]"


def test_a_bpf_program_that_was_there_before(machine):
    machine.run("""bpf_work early 60000 >loaded & until [ -s loaded ]; do sleep 0.01; done
        bpfpmu record -F 3000 -p $! -- three_to_one 100""")
    assert share_like(report(machine), "^bpf_prog_.*_early$") > 0.7


@pytest.mark.machines("x86_64-6.12")
@pytest.mark.parametrize("setting, wrapper, cause, words", [
    (2, "", "kptr_restrict", "kernel.kptr_restrict"),
    (1, "setpriv --bounding-set=-syslog", "no_cap_syslog", "CAP_SYSLOG"),
])
def test_says_why_the_kernel_has_no_names(machine, setting, wrapper, cause, words):
    said = machine.run(f"""
        knob=/proc/sys/kernel/kptr_restrict; before=$(cat $knob); trap 'echo $before >$knob' EXIT
        echo {setting} >$knob
        {wrapper} bpfpmu record -- sh -c 'echo 5000 | fault_on_request'""").stderr
    lines = report(machine)
    unnamed = share(lines, "[unknown]", "samples", binary="[kernel]")
    assert unnamed and lines.one("profile")["unnamed"] == {cause: unnamed}
    assert words in said and words in machine.run("bpfpmu report").stdout
