"""Stacks unwound by table, beside `perf record --call-graph dwarf`, in Debian's programs."""

import contextlib
import ctypes
import fcntl
import functools
import json
import os
import re
import shlex
import shutil
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from figures import Figure, interleaved, ratio
from loads import percent_with_error, redis
from observers import BPFPMU, LAST_CPU, QUIET, ROOT, ask, serving, timed, watching

OURS = [BPFPMU, "record", "-F", "997", "-g"]
PERF = ["perf", "record", "-F", "997", "--call-graph", "dwarf", "--no-buildid-cache"]
SECONDS = 3
COST_SECONDS = [5, 30]
TURNS = 200
WARM_UP_PIECES = 20
LIBC = ctypes.CDLL(None)
PIDFD_GETFD = 438
EVENT_ENABLE = 0x2400  # PERF_EVENT_IOC_ENABLE, which DISABLE follows
MIB = 1 << 20
# Each line of input is answered with the seconds of a fixed piece of work.
PYTHON = """
import json, re, sys, time
def work():
    start = time.perf_counter()
    text = json.dumps([{"number": i, "name": str(i) * 3} for i in range(5000)])
    sorted(json.loads(text), key=lambda item: item["name"]), re.findall(r"[0-9]+7", text)
    return time.perf_counter() - start
print(flush=True)
while sys.argv[1:] or sys.stdin.readline():
    seconds = work()
    if not sys.argv[1:]:
        print(seconds, flush=True)
"""
# What glibc calls first in a process or a thread, and the dynamic linker's start.
FIRST_FUNCTIONS = re.compile(r" (_start|__libc_start_\S*|_dl_start\S*|start_thread|\S*clone3?)$",
                             re.MULTILINE)


@contextlib.contextmanager
def running(*command, **options):
    with subprocess.Popen(list(map(str, command)), **QUIET, **options) as process:
        try:
            yield process
        finally:
            process.terminate()


def our_stacks(path):
    """The percentage that are whole, and words for the rest."""
    report = subprocess.check_output([BPFPMU, "report", "-j", "--limit", "1", path], text=True)
    line = next(line for line in map(json.loads, report.splitlines()) if line["type"] == "profile")
    return (100 * line["whole_share"],
            f"{line['cut_stacks']} cut and {line['broken_stacks']} broken of {line['samples']:,}")


def perfs_whole_share(path):
    """As in our figure, a sample without a user stack, as at the end of an exit, lacks nothing."""
    stacks = subprocess.check_output(
        ["perf", "script", "-i", path, "-F", "ip,sym", "--no-inline", "--max-stack", "255"],
        text=True, errors="replace", stderr=subprocess.DEVNULL).strip().split("\n\n")
    return 100 * statistics.mean(
        bool(FIRST_FUNCTIONS.search(stack)) or "exit_mm" in stack or "setup_new_exec" in stack
        for stack in stacks)


def whole(case, folder, target, least=99):
    timed([*OURS, "-o", folder / "ours", *target])
    timed([*PERF, "-o", folder / "perf", *target])
    percent, rest = our_stacks(folder / "ours")
    return Figure(f"Whole stacks: {case}", percent,
                  f"{rest}; perf {perfs_whole_share(folder / 'perf'):.1f} %", least=least, unit="%")


def attached(*pids):
    return ["-p", ",".join(map(str, pids)), "--", "sleep", SECONDS]


def whole_in_redis(folder):
    with redis() as (pid, port), running("redis-benchmark", "-h", "127.0.0.1", "-p", port, "-l",
                                         "-t", "set,get,lpush,zadd", "-n", 5000, "-P", 8):
        return whole("Redis", folder, attached(pid))


def whole_in_postgresql(folder):
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"))
    with tempfile.TemporaryDirectory() as home:
        shutil.chown(home, "nobody")
        owner = {"user": "nobody", "cwd": home}
        bench = [programs / "pgbench", "-h", home, "postgres"]
        subprocess.check_call([programs / "initdb", "--no-sync", home], **owner, **QUIET)
        with running(programs / "postgres", "-D", home, "-k", home, "-h", "", "-F",
                     **owner) as server:
            while server.poll() is None and subprocess.call([*bench, "-i"], **owner, **QUIET):
                time.sleep(0.1)
            with running(*bench, "-T", 600, **owner):
                time.sleep(0.5)
                children = Path(f"/proc/{server.pid}/task/{server.pid}/children").read_text()
                return whole("PostgreSQL", folder, attached(*children.split()))


def whole_stacks(folder):
    yield whole_in_redis(folder)
    with running("/usr/bin/python3", "-c", PYTHON, "forever") as python:
        yield whole("Python", folder, attached(python.pid))
    yield whole_in_postgresql(folder)
    yield whole("ripgrep, in Rust", folder, [
        "--", "/usr/bin/rg", "-ic", r"\b\w+_\w{5}\(\w+ \w+\)", *["/usr/include"] * 3])
    sources = " ".join(map(str, sorted(ROOT.glob("arch/*/*.c"))))
    yield whole("a build of short compilers", folder, [
        "--", "sh", "-c", f"cd {ROOT}; echo {sources} | "
        "xargs -n 1 -P 2 /usr/bin/gcc -O1 -D_GNU_SOURCE -I. -Isrc -c -o /dev/null"], least=90)


def costs(folder, seconds, rounds):
    def cost(record, report, path):
        with running("/usr/bin/python3", "-c", PYTHON, "forever") as python:
            _, recording = timed([*record, "-o", path, "-p", python.pid, "--", "sleep", seconds])
        return path.stat().st_size / 1024, 1e3 * (recording + timed([*report, "-i", path])[1])

    samples = interleaved(max(2, rounds // 7), {
        "ours": lambda: cost(OURS, [BPFPMU, "report"], folder / "ours"),
        "perf": lambda: cost(PERF, ["perf", "report", "--stdio", "--no-inline"], folder / "perf"),
    })
    (size, cpu), (perf_size, perf_cpu) = zip(*samples["ours"]), zip(*samples["perf"])
    yield ratio(f"{seconds} s of Python with whole stacks: size", size, perf_size, "perf", "KiB",
                0.01)
    yield ratio("The same: CPU to record and report", cpu, perf_cpu, "perf", "ms", 0.2)


def switch_events(pid, on):
    """Turns a recorder's perf events on or off."""
    pidfd = os.pidfd_open(pid)
    for link in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            if "perf_event" in os.readlink(link) and \
                    (fd := LIBC.syscall(PIDFD_GETFD, pidfd, int(link.name), 0)) >= 0:
                fcntl.ioctl(fd, EVENT_ENABLE if on else EVENT_ENABLE + 1)
                os.close(fd)
    os.close(pidfd)


def slowdowns(python, record, turns):
    """A machine's speed drifts by far more than the cost. So sampling is on for every other piece
    of work, which is compared with the two beside it."""
    with watching([*record, "-p", str(python.pid)]) as recorder:
        for _ in range(WARM_UP_PIECES):
            ask(python)
        times = []
        for turn in range(2 * turns + 1):
            switch_events(recorder.pid, turn % 2)
            times.append(float(ask(python)))
    return [100 * (2 * times[i] / (times[i - 1] + times[i + 1]) - 1)
            for i in range(1, len(times), 2)]


def slowdown(folder, rounds):
    output = ["-o", f"{folder}/out"]
    with serving("taskset", "-c", LAST_CPU, "/usr/bin/python3", "-c", PYTHON) as python:
        samples = interleaved(max(2, rounds // 3), {
            name: functools.partial(slowdowns, python, [*record, *output], TURNS)
            for name, record in {"ours": OURS, "flat": OURS[:-1], "perf": PERF}.items()})
    ours, flat, perfs = (sum(samples[name], []) for name in ["ours", "flat", "perf"])
    detail = (f"{percent_with_error(ours)}; without `-g` {percent_with_error(flat)}; perf "
              f"{percent_with_error(perfs)}; ± is two standard errors, from {len(ours)} turns")
    yield Figure("Python: slowdown under `record -g`", statistics.median(ours), detail, 1, "%")
    yield Figure("The same, to perf's", statistics.median(ours) / statistics.median(perfs), "", 1)


def memory_mib(pid):
    """The most that it has had resident, and its kernel memory now. What is both counts once."""
    process = Path(f"/proc/{pid}")
    peak = int(process.joinpath("status").read_text().split("VmHWM:")[1].split()[0]) * 1024
    maps = {}
    for info in map(Path.read_text, process.glob("fdinfo/*")):
        if "map_id:" in info:
            fields = dict(re.findall(r"(\w+):\s*(\d+)", info))
            maps[fields["map_id"]] = int(fields["memlock"])
    mapped = re.findall(r"anon_inode:bpf-map\n(?:.*\n)*?Rss: *(\d+)",
                        process.joinpath("smaps").read_text())
    # Unwind tables have no descriptor.
    tables = [found["bytes_memlock"] for found in json.loads(subprocess.check_output(
        [shutil.which("bpftool") or "/usr/sbin/bpftool", "-j", "map"]))
        if found.get("name") == "unwind_table"]
    return (peak - 1024 * sum(map(int, mapped)) + sum(maps.values()) + sum(tables)) / MIB


def peak_memory(folder):
    (folder / "a.cc").write_text("#include <regex>\nstd::regex pattern(\"a+\");\n")
    (folder / "A.java").write_text(
        "class A { public static void main(String[] a) { for (int i = 0; i < 3000000; i++) "
        "String.format(\"%d\", i); } }\n")
    (folder / "a.html").write_text(
        "<body><script>for (let i = 0; i < 2000; i++) "
        "document.body.appendChild(document.createElement('p')).append(document.body.offsetHeight)"
        "</script>")
    script = ("clang++ -O2 -c a.cc & java -XX:+PreserveFramePointer A.java & "
              "DBUS_SESSION_BUS_ADDRESS=disabled: DBUS_SYSTEM_BUS_ADDRESS=disabled: "
              f"HOME={shlex.quote(str(folder))} chromium --headless --disable-gpu --disable-quic "
              "--no-first-run --disable-sync --disable-background-networking "
              "--disable-component-update --user-data-dir=browser "
              "--host-resolver-rules='MAP * ~NOTFOUND' --dump-dom a.html"
              f"{' --no-sandbox' if os.geteuid() == 0 else ''}; wait; sleep 1.5")
    peak = 0
    with subprocess.Popen([*OURS, "-o", "ours", "--", "sh", "-c", script], cwd=folder,
                          **QUIET) as recorder:
        while recorder.poll() is None:
            with contextlib.suppress(OSError, IndexError):  # a descriptor closed, or it ended
                peak = max(peak, memory_mib(recorder.pid))
            time.sleep(0.2)
    return Figure("clang, Java and Chromium at once: peak memory, user and kernel", peak,
                  "{:.1f} % whole: {}".format(*our_stacks(folder / "ours")), 200, " MiB")


def measure(rounds):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        yield from whole_stacks(folder)
        for seconds in COST_SECONDS:
            yield from costs(folder, seconds, rounds)
        yield from slowdown(folder, rounds)
        yield peak_memory(folder)
