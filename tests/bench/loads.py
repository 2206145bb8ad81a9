"""How much whole workloads slow down."""

import contextlib
import math
import re
import socket
import statistics
import subprocess
import time

from figures import Figure, interleaved, shown, spread
from observers import LAST_CPU, QUIET, bpfpmu, cpu_ns, perf_stat, timed, watching, workload

TURN_SECONDS = 0.15


def slowdowns(samples, name):
    return [100 * (slow / alone - 1) for slow, alone in zip(samples[name], samples["alone"])]


def under_top(case, command, rounds):
    def seconds(observer):
        with watching(observer):
            return timed(command)[0]

    samples = interleaved(rounds, {
        "alone": lambda: seconds(None),
        "top": lambda: seconds(bpfpmu("top", "-b", "-H")),
        "perf": lambda: timed(perf_stat("--", *command))[0] - timed(perf_stat("--", "true"))[0],
    })
    ours = slowdowns(samples, "top")
    return Figure(f"{case}: slowdown under `top -H`", statistics.median(ours),
                  f"{shown(ours, '%', 1)}; `perf stat`, which has no rows per task, "
                  f"{shown(slowdowns(samples, 'perf'), '%', 1)}", unit="%")


@contextlib.contextmanager
def redis():
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    with subprocess.Popen(["taskset", "-c", str(LAST_CPU), "redis-server", "--bind", "127.0.0.1",
                           "--port", port, "--save", ""], **QUIET) as server:
        try:
            while server.poll() is None and subprocess.call(["redis-cli", "-p", port, "ping"],
                                                            **QUIET):
                time.sleep(0.05)
            yield server.pid, port
        finally:
            server.terminate()


def requests_served(connection):
    connection.sendall(b"INFO stats\r\n")
    return int(re.search(rb"total_commands_processed:(\d+)", connection.recv(65536))[1])


def percent_with_error(samples):
    """The median, and two of its standard errors, taking the spread for that of a normal law."""
    error = 2 * 1.25 * spread(samples) / 0.6745 / math.sqrt(len(samples))
    return f"{statistics.median(samples):.2f} ± {error:.2f} %"


def redis_slowdown(turns):
    """The load never stops, and each short turn under `top` is compared with the two beside it."""
    with redis() as (pid, port), socket.create_connection(("127.0.0.1", int(port))) as connection, \
            subprocess.Popen(["taskset", "-c", "0", "redis-benchmark", "-p", port, "-t", "get",
                              "-n", "2000000000"], **QUIET) as load:
        def request_ns(observer):
            with watching(observer):
                before = time.perf_counter_ns(), cpu_ns(pid), requests_served(connection)
                time.sleep(TURN_SECONDS)
                after = time.perf_counter_ns(), cpu_ns(pid), requests_served(connection)
            return [(after[i] - before[i]) / (after[2] - before[2]) for i in (0, 1)]

        try:
            times = [request_ns(bpfpmu("top", "-b", "-d", TURN_SECONDS) if turn % 2 else None)
                     for turn in range(2 * turns + 1)]
        finally:
            load.terminate()
    wall, cpu = ([100 * (2 * own[i] / (own[i - 1] + own[i + 1]) - 1) for i in range(1, len(own), 2)]
                 for own in zip(*times))
    return Figure("Redis: slowdown under whole-machine `top`", statistics.median(wall),
                  f"{percent_with_error(wall)}; its CPU time for a request "
                  f"{percent_with_error(cpu)}; ± is two standard errors, from {turns} turns",
                  limit=1, unit="%")


def measure(rounds):
    yield under_top("`perf bench sched messaging`",
                    ["perf", "bench", "sched", "messaging", "-g", "4", "-l", "100"], rounds)
    yield under_top("3,000 forks",
                    [workload("steps"), *"repeat=300 [ repeat=10 [ fork [ ] ] join ]".split()],
                    rounds)
    yield redis_slowdown(12 * rounds)
