"""What a recording pays for a process that isn't its target, and maps and forks a great deal."""

import subprocess
import tempfile
import time

from figures import Figure, interleaved, ratio
from observers import BPFPMU, lines, peak_resident_mib, watching, workload

STRANGER = [workload("map_and_fork"), "10000", "1000"]


def cost(target, with_stranger, path):
    """Peak MiB, and the records of mappings that were lost."""
    with watching([BPFPMU, "record", "-o", path, *target]) as recorder:
        if with_stranger:
            subprocess.run(STRANGER, check=True)
        time.sleep(1.1)
        peak = peak_resident_mib(recorder.pid)
    return peak, sum(line["lost"].get("mappings", 0) for line in lines(path, "sampling"))


def measure_for(name, target, rounds, path):
    samples = interleaved(max(2, rounds // 5), {
        "with": lambda: cost(target, True, path),
        "without": lambda: cost(target, False, path),
    })
    (memory, lost), (alone, _) = zip(*samples["with"]), zip(*samples["without"])
    yield ratio(f"`record {name}` while a stranger maps 10,000 pages and forks 1,000 times: memory",
                memory, alone, "without it", "MiB", 1.1, digits=1)
    yield Figure("The same: records lost", max(lost), f"the most in {len(lost)} runs", 0)


def measure(rounds):
    with tempfile.TemporaryDirectory() as folder, subprocess.Popen(["sleep", "3600"]) as sleeper:
        try:
            yield from measure_for("-- sleep", ["--", "sleep", "3600"], rounds, f"{folder}/out")
            yield from measure_for("-p PID", ["-p", str(sleeper.pid)], rounds, f"{folder}/out")
        finally:
            sleeper.kill()
