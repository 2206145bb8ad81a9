"""The time that --off-cpu adds to a switch, beside perf's record of every switch with its stack."""

import functools
import tempfile

from figures import ratio
from observers import BPFPMU, LAST_CPU, serving, workload
from switches import TRIPS, added_ns


def measure(rounds):
    with serving(workload("ping_pong"), "-w", "-c", LAST_CPU, TRIPS) as pair, \
            tempfile.TemporaryDirectory() as folder:
        target = ["-p", str(pair.pid), "-o", f"{folder}/out"]
        added = added_ns(rounds, pair, {
            "perf": ["perf", "record", "-g", "-e", "sched:sched_switch", *target],
            "record": [BPFPMU, "record", "--off-cpu", *target],
            "stat": [BPFPMU, "stat", "--off-cpu", *target],
        })
    beside_perf = functools.partial(ratio, peers=added["perf"], peer_name="perf", unit="ns")
    yield beside_perf("Switch between threads: `record --off-cpu`", added["record"], limit=0.2)
    yield beside_perf("The same: `stat --off-cpu`", added["stat"])
