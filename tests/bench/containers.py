"""How `serve` grows with the number of containers: memory, descriptors and the cost of a scrape.

The containers are cgroups with a runtime's names and a process each, and all of them run between
any two scrapes.
"""

import sys
import tempfile
import time
import uuid
from dataclasses import dataclass
from pathlib import Path

from figures import Figure, ratio

sys.path += [str(Path(__file__).resolve().parents[1] / folder) for folder in ("cli/support", "lab")]

from serving import Cgroups, new_id, serve  # noqa: E402


@dataclass
class Scale:
    series: int
    peak_resident_mib: float
    descriptors: int
    scrape_cpu_ms: list  # the exporter's, for reading the counts and for the reply


def cpu_ns(pid):
    # The kernel's clock id for the CPU time of another process.
    return time.clock_gettime_ns(~pid << 3 | 2)


def start_containers(cgroups, logs, count):
    logs.mkdir()
    for number in range(count):
        container = new_id()
        (logs / f"service-{number}-5d9c7b6f4-x2k8q_production_server-{container}.log").touch()
        cgroups.start(f"kubepods/burstable/pod{uuid.uuid4()}/{container}")


def measure_scale(count, rounds):
    with Cgroups() as cgroups, tempfile.TemporaryDirectory() as logs:
        start_containers(cgroups, Path(logs, "containers"), count)
        # With so long an interval, all of the work is done in the scrapes.
        with serve("-G", cgroups.name, "-e", "page-faults,context-switches", "-I", "1h",
                   env={"BPFPMU_LOG_DIR": logs, "BPFPMU_NODE": "node-1"}) as exporter:
            descriptors, costs = exporter.descriptors(), []
            for _ in range(rounds):
                for app in cgroups.apps:
                    app.fault(1)
                before = cpu_ns(exporter.process.pid)
                page = exporter.scrape()
                costs.append((cpu_ns(exporter.process.pid) - before) / 1e6)
            assert len(page.values("pod")) == count
            return Scale(len(page.samples), int(exporter.status("VmHWM")) / 1024,
                         max(descriptors, exporter.descriptors()), costs)


def measure(rounds):
    few, some, many = (measure_scale(count, rounds) for count in (5, 50, 500))
    yield Figure("`serve`, 500 containers: peak resident memory", many.peak_resident_mib,
                 f"{many.series:,} series; with 5, {few.peak_resident_mib:.1f} MiB", 32, " MiB")
    yield Figure("`serve`, 500 containers: descriptors beyond those of 5",
                 many.descriptors - few.descriptors,
                 f"{many.descriptors}; with 5, {few.descriptors}", 0)
    yield ratio("`serve`, 500 containers: CPU for a scrape, to that of 50", many.scrape_cpu_ms,
                some.scrape_cpu_ms, "with 50,", "ms", limit=12, digits=2)
