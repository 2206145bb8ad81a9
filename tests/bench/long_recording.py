"""Reading a day's recording, and a profile with very many stacks."""

import json
import os
import pty
import re
import select
import statistics
import subprocess
import tempfile
import time

from figures import Figure, interleaved, ratio, shown
from observers import BPFPMU, QUIET, timed, workload

DAY = 86_400
THREADS = 20
TIME = re.compile(rb'"time":[\d.]+')
# Each is pressed while the work of the one before may still be going on.
KEYS = ["}", "t", "g", "H", "[", "{", "}", "]"]


def write_days(folder):
    """A real second with stacks, over and over. Each minute brings a thread that is new."""
    subprocess.run([BPFPMU, "record", "-g", "-F", "99", "-o", f"{folder}/seed", "--duration", "2",
                    "--", "sh", "-c", f"{workload('three_to_one')} 2500 & "
                    f"{workload('crowd')} {THREADS} {THREADS} 10 25; wait"], **QUIET, check=True)
    with open(f"{folder}/seed", "rb") as file:
        header, *lines = file
    ends = [i + 1 for i, line in enumerate(lines) if line.startswith(b'{"type":"total"')]
    start = int(json.loads(lines[ends[0] - 1])["time"])
    first, second = b"".join(lines[:ends[1]]), lines[ends[0]:ends[1]]
    usual = TIME.split(b"".join(line for line in second if b'"number"' not in line[:40]))
    threads = first.count(b'"sampled_thread"')
    newcomer = (b'{"type":"sampled_thread","number":%d,"id":%d,"process_id":1,"pid":1,"tid":1,'
                b'"comm":"new","process_comm":"new"}\n')
    for name, seconds in ("tenth", DAY // 10), ("day", DAY):
        with open(f"{folder}/{name}", "wb") as file:
            file.write(header + first)
            for now in range(2, seconds):
                if now % 60 == 0:
                    file.write(newcomer % (threads + now // 60 - 1, now))
                file.write((b'"time":%d.5' % (start + now)).join(usual))
            file.write(lines[-1])


def slowest_key_ms(path):
    """From a key to the screen's answer, which is to a '?' sent right behind it."""
    ours, theirs = pty.openpty()

    def wait_for(text):
        seen = b""
        while text not in seen:
            if not select.select([ours], [], [], 20)[0]:
                raise RuntimeError(f"the screen never showed {text}")
            seen += os.read(ours, 65536)

    slowest = 0
    with subprocess.Popen([BPFPMU, "top", "--replay", path], stdin=theirs, stdout=theirs,
                          env={"TERM": "xterm"}) as top:
        try:
            wait_for(b"quit")
            for key in KEYS:
                start = time.perf_counter()
                os.write(ours, key.encode() + b"?")
                wait_for(b"PgUp")
                slowest = max(slowest, time.perf_counter() - start)
                os.write(ours, b"q")
                wait_for(b"filter \x1b")  # in the list's line of keys
        finally:
            top.kill()
    os.close(ours)
    os.close(theirs)
    return 1e3 * slowest


def a_day(rounds, folder):
    write_days(folder)
    day = f"{folder}/day"
    samples = interleaved(rounds, {
        "day": lambda: timed([BPFPMU, "report", day])[0],
        "tenth": lambda: timed([BPFPMU, "report", f"{folder}/tenth"])[0],
        "range": lambda: timed([BPFPMU, "report", day, "--from", "-10m"])[0],
        "keys": lambda: slowest_key_ms(day),
        "grep": lambda: timed(["sh", "-c", f"grep -c total {day} | cat"])[0],
    })
    beside = f"{os.path.getsize(day) / 1e9:.2f} GB; `grep -c` {shown(samples['grep'], 's', 2)}"
    for case, name, unit, limit in (("`report` of a day", "day", "s", 10),
                                    ("Its last ten minutes", "range", "s", 1),
                                    ("The slowest key of its replay", "keys", "ms", 100)):
        yield Figure(case, statistics.median(samples[name]),
                     f"{shown(samples[name], unit, 2)}; {beside}", limit, f" {unit}")
    yield ratio("A day to a tenth of it", samples["day"], samples["tenth"], "a tenth", "s", 10, 2)


def many_stacks(rounds, folder):
    """The compiler has deep stacks that rarely repeat."""
    source = f"{folder}/large.cc"
    with open(source, "w") as file:
        file.write('#include <regex>\nbool f(const char *s) { return std::regex_match(s, '
                   'std::regex(s)) && std::regex_match(L"", std::wregex(L"")); }\n')
    command = ["sh", "-c", f"for n in 1 2 3; do g++ -O2 -S -o /dev/null {source}; done"]
    for record, name in (([BPFPMU, "record", "-g"], "ours"),
                         (["perf", "record", "--no-buildid-cache"], "perf")):
        timed([*record, "-F", 4000, "-o", f"{folder}/{name}", "--", *command])
    with open(f"{folder}/ours") as file:
        stacks = sum(len(line["stacks"]) for line in map(json.loads, file)
                     if line["type"] == "samples")
    samples = interleaved(rounds, {
        "ours": lambda: timed([BPFPMU, "report", f"{folder}/ours"])[0],
        "perf": lambda: timed(["perf", "report", "--stdio", "-i", f"{folder}/perf"])[0]})
    yield Figure(f"`report` of {stacks:,} stacks", statistics.median(samples["ours"]),
                 f"{shown(samples['ours'], 's', 2)}; perf without callers "
                 f"{shown(samples['perf'], 's', 2)}", 1, " s")


def measure(rounds):
    for part in a_day, many_stacks:
        with tempfile.TemporaryDirectory() as folder:
            yield from part(max(2, rounds // 3), folder)
