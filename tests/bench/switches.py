"""The time added to each switch of a pair of tasks that do nothing else."""

import functools
import statistics
import subprocess

from figures import interleaved, ratio
from observers import LAST_CPU, ROOT, ask, bpfpmu, perf_stat, serving, watching, workload

EMPTY_PROGRAM = str(ROOT / "build/bench/empty_program")
TRIPS = 500
BURSTS = 12
STEADY = 0.015
ATTEMPTS = 8


def switch_ns(pair):
    return statistics.median(float(ask(pair)) for _ in range(BURSTS))


def observe(pair, command):
    """The ns of a switch alone and observed. A shared machine changes speed every few seconds, by
    more than a tool adds, so the times alone before and after have to agree."""
    for _ in range(ATTEMPTS):
        before = switch_ns(pair)
        with watching(command):
            observed = switch_ns(pair)
        after = switch_ns(pair)
        if abs(after / before - 1) < STEADY:
            break
    return (before + after) / 2, observed


def added_ns(rounds, pair, commands):
    samples = interleaved(rounds, {name: functools.partial(observe, pair, command)
                                   for name, command in commands.items()})
    usual = statistics.median(alone for times in samples.values() for alone, _ in times)
    return {name: [usual * (observed / alone - 1) for alone, observed in times]
            for name, times in samples.items()}


def compare(rounds, pair, pids, cases):
    """A case's limit is a function of the empty program's ratio."""
    added = added_ns(rounds, pair, {"perf": perf_stat("--per-thread", "-p", pids),
                                    "empty": [EMPTY_PROGRAM],
                                    **{case: command for case, command, _ in cases}})
    empty = ratio("An empty program", added["empty"], added["perf"], "perf", "ns")
    for case, _, limit in cases:
        yield ratio(case, added[case], added["perf"], "perf", "ns", limit and limit(empty.value))
    yield empty


def exact(_):
    return 0.30


def without_reads(empty):
    return empty + 0.02


def measure(rounds):
    ping_pong = [workload("ping_pong"), "-w", "-c", LAST_CPU]
    with serving(*ping_pong, TRIPS) as pair, serving(*ping_pong, TRIPS) as bystander:
        ours = functools.partial(bpfpmu, "stat", "-p", pair.pid)
        yield from compare(rounds, pair, pair.pid, [
            ("Switch between threads: exact, `--by thread`", ours("--by", "thread"), exact),
            ("The same: auto, `--by thread`", ours("--by", "thread", "--accuracy", "auto"),
             without_reads),
            ("The same: exact, `--by process`", ours("--by", "process"), without_reads),
            ("The same: not the target of `-p`", bpfpmu("stat", "-p", bystander.pid),
             lambda empty: empty + 0.01),
            ("The same: exact, `--by thread --neighbours`", ours("--by", "thread", "--neighbours"),
             None),
        ])
    with serving(*ping_pong, "-P", TRIPS) as pair:
        child = subprocess.check_output(["pgrep", "-P", str(pair.pid)], text=True).strip()
        ours = functools.partial(bpfpmu, "stat", "-p", pair.pid)
        yield from compare(rounds, pair, f"{pair.pid},{child}", [
            ("Switch between processes: exact", ours(), exact),
            ("The same: auto", ours("--accuracy", "auto"), without_reads),
        ])
