"""Reads and writes of the PMU's registers at each switch, counted by the lab's x86 model."""

import contextlib
import sys
import tempfile
from pathlib import Path

from figures import Figure
from observers import ROOT

sys.path.append(str(ROOT / "tests/lab"))

from cache import LabError  # noqa: E402
from emulator import Emulator  # noqa: E402
from guest_perf import PERF, pack_perf  # noqa: E402
from guests import GUESTS  # noqa: E402

PAIR = "bottleneck pingpong fast memory 5000 500"
IPC = "{cycles,instructions}"
# The peer counts the same events as one group, or for slots the kernel's metrics.
SPR_PLAIN = "{cycles,instructions,r01a4,r02c2,r02a4,r019c,r10ad}"
SPR_SLOTS = ("{slots,topdown-retiring,topdown-bad-spec,topdown-fe-bound,topdown-be-bound,cycles,"
             "instructions,r10ad}")
ZEN4 = "{cycles,r0c1,r7aa,r1000001a0,r100001ea0,msr/irperf/}"
CASES = {
    "spr": [("IPC alone", "--td-level 0", IPC), ("level 1", "", SPR_PLAIN),
            ("level 1, `--accuracy auto`", "--accuracy auto", SPR_PLAIN),
            ("level 1, `--td-method slots`", "--td-method slots", SPR_SLOTS)],
    "zen4": [("IPC alone", "--td-level 0", IPC), ("level 1", "", ZEN4),
             ("level 1, `--accuracy auto`", "--accuracy auto", ZEN4)],
}


def accesses(guest, script):
    """RDPMC, RDMSR and WRMSR for each switch."""
    status, stdout, stderr = guest.run(script, 600)
    if status:
        raise LabError(f"{script} failed:\n{stderr.decode()}")
    return [float(number) for number in stdout.split()[1:6:2]]


def under_perf(events):
    return f"""HOLD=2 {PAIR} & sleep 0.5
        {PERF} stat -o out --per-thread -e '{events}' \\
            -p $(pidof fast),$(pidof memory) -- sleep 4 && wait"""


def shown(counts):
    return " / ".join(f"{count:.1f}" for count in counts)


def measure(_rounds):
    """The counts don't vary, so one round does."""
    with tempfile.TemporaryDirectory() as folder:
        pack_perf(archive := Path(folder) / "perf.tar")
        for chip, cases in CASES.items():
            with contextlib.closing(Emulator(GUESTS[chip], [archive])) as guest:
                guest.run("tar -xf /usr/local/bin/perf.tar", 600)
                for case, options, events in cases:
                    ours = accesses(guest, f"bpfpmu stat -o out {options} -- {PAIR}")
                    perf = accesses(guest, under_perf(events))
                    yield Figure(f"PMU accesses for a switch, {chip} model: {case}",
                                 sum(ours) / sum(perf),
                                 f"RDPMC / RDMSR / WRMSR {shown(ours)}; perf {shown(perf)}")
