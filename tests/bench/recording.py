"""The size and the CPU cost of a 30 s profile with stacks."""

import os
import subprocess
import tempfile

from figures import interleaved, ratio
from observers import BPFPMU, QUIET, timed, workload

SECONDS = 30
RATE = 4000  # perf's default


def cost(record, report, path):
    """KiB, and CPU ms to record and report."""
    with subprocess.Popen([workload("three_to_one"), "600000"], **QUIET) as work:
        try:
            _, recording = timed([*record, "--call-graph", "fp", "-F", RATE, "-o", path,
                                  "-p", work.pid, "--", "sleep", SECONDS])
        finally:
            work.kill()
    _, reporting = timed([*report, "-i", path])
    return os.path.getsize(path) / 1024, 1e3 * (recording + reporting)


def measure(rounds):
    with tempfile.TemporaryDirectory() as folder:
        samples = interleaved(max(2, rounds // 7), {
            "ours": lambda: cost([BPFPMU, "record"], [BPFPMU, "report"], f"{folder}/ours"),
            "perf": lambda: cost(["perf", "record", "--no-buildid-cache"],
                                 ["perf", "report", "--stdio"], f"{folder}/perf"),
        })
    (size, cpu), (perf_size, perf_cpu) = zip(*samples["ours"]), zip(*samples["perf"])
    yield ratio("30 s with stacks at 4 kHz: size", size, perf_size, "perf", "KiB", 0.1)
    yield ratio("The same: CPU to record and report", cpu, perf_cpu, "perf", "ms", 1)
