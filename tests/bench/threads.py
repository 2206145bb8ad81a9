"""The reader's CPU time and memory with many threads, and how good the estimates are."""

import statistics
import subprocess
import tempfile
import time

from figures import Figure, interleaved, ratio, shown
from observers import (BPFPMU, QUIET, ask, bpfpmu, cpu_ns, lines, peak_resident_mib, serving,
                       watching, workload)

CALL = "syscalls:sys_enter_sched_rr_get_interval"
INTERVALS = 3
MIB = 1 << 20


def ms_per_interval(command):
    with watching(command) as tool:
        time.sleep(1.5)
        before = cpu_ns(tool.pid)
        time.sleep(INTERVALS)
        return (cpu_ns(tool.pid) - before) / INTERVALS / 1e6


def mostly_idle(rounds):
    with serving(workload("crowd"), 20_000, 200, 10, 0), tempfile.NamedTemporaryFile() as out:
        samples = interleaved(rounds, {
            "ours": lambda: ms_per_interval(bpfpmu("top", "-b", "-H")),
            "top": lambda: ms_per_interval(["top", "-H", "-b", "-d", "1"]),
        })
        yield ratio("CPU per interval: 20,000 threads, 200 active", samples["ours"], samples["top"],
                    "`top -H`", "ms", 0.1, digits=1)
        with watching(bpfpmu("top", "-H", "-j", "--output", out.name)) as tool:
            time.sleep(INTERVALS)
            peak = peak_resident_mib(tool.pid)
        yield Figure("The same: peak resident memory", peak, "", 32, " MiB")
        yield Figure("The same: kernel memory",
                     lines(out.name, "end")[0]["cost"]["kernel_bytes"] / MIB, "", 16, " MiB")


def all_running(count, rounds):
    """The reader's CPU ms and peak MiB when every thread runs once."""
    costs = []
    with serving(workload("crowd"), count, 0, 1, 0) as crowd:
        for _ in range(rounds):
            with watching(bpfpmu("top", "-b", "-H", "-d", "2")) as tool:
                before = cpu_ns(tool.pid)
                ask(crowd)
                time.sleep(2.2)
                costs.append(((cpu_ns(tool.pid) - before) / 1e6, peak_resident_mib(tool.pid)))
    return zip(*costs)


def growth(rounds):
    (few_ms, few_mib), (many_ms, many_mib) = (all_running(n, rounds) for n in (2_000, 20_000))
    yield ratio("CPU when 20,000 threads run, to 2,000", many_ms, few_ms, "2,000:", "ms", 11, 1)
    yield ratio("The same: peak resident memory", many_mib, few_mib, "2,000:", "MiB", 10, 1)


def estimate_errors(rounds):
    busy, rare = [], []
    trips = 400_000
    script = (f"{workload('steps')} cpu=0 name=rare repeat=8 [ calls=17 sleep=100 ] & "
              f"{workload('ping_pong')} -a 1 -b 5 {trips}; wait")
    for _ in range(rounds):
        with tempfile.NamedTemporaryFile() as out:
            subprocess.run([BPFPMU, "stat", "--accuracy", "auto", "--by", "thread", "-e", CALL,
                            "-j", "-o", out.name, "--", "sh", "-c", script], check=True, **QUIET)
            counts = {row["comm"]: row["counts"][CALL] for row in lines(out.name, "row")}
        busy.append(100 * max(abs(counts["ping"] / trips - 1), abs(counts["pong"] / trips / 5 - 1)))
        rare.append(100 * abs(counts["rare"] / (8 * 17) - 1))
    yield Figure("auto: error of a busy task", statistics.median(busy), shown(busy, "%", 2), 3, "%")
    yield Figure("auto: error of a task that rarely switches", statistics.median(rare),
                 shown(rare, "%", 2), 0, "%")


def measure(rounds):
    rounds = max(3, rounds // 5)
    yield from mostly_idle(rounds)
    yield from growth(rounds)
    yield from estimate_errors(rounds)
