"""Made-up CPUs whose raw event codes are counted as tracepoints, on the host only.

The sysfs is laid out as the real one is, and stand_in.c swaps each event as it is opened. So the
product encodes real codes and meets real limits on counters, and has no hook for tests.
"""

import functools
import os
import subprocess
from dataclasses import dataclass, field

from harness import ROOT
from made_up import MadeUpSysfs

HARDWARE_TYPE, RAW_TYPE = 0, 4
GENERIC_CODES = {"cycles": 0, "instructions": 1, "branch-misses": 5,
                 "stalled-cycles-frontend": 7, "stalled-cycles-backend": 8}
INTEL_FORMAT = {"event": "config:0-7", "umask": "config:8-15", "edge": "config:18",
                "any": "config:21", "inv": "config:23", "cmask": "config:24-31"}
AMD_FORMAT = {"event": "config:0-7,32-35", "umask": "config:8-15", "edge": "config:18",
              "inv": "config:23", "cmask": "config:24-31"}
WIDE_FORMAT = {"event": "config:0-47"}


def fixed(number):
    return 1 << 32 + number


@dataclass
class Cpu:
    """Events are keyed by short names of the tests' own, but for those in `named` and `generic`."""
    cpuid: str
    counters: int
    format: dict
    named: dict = field(default_factory=dict)       # what sysfs lists, with its config
    raw: dict = field(default_factory=dict)
    generic: tuple = ()
    also_on: dict = field(default_factory=dict)     # the fixed counters that an event may use
    only_on: dict = field(default_factory=dict)
    files: dict = field(default_factory=dict)
    pmu: str = "cpu"
    type: int = RAW_TYPE

    def counters_for(self, event):
        return self.only_on.get(event, (1 << self.counters) - 1 | self.also_on.get(event, 0))


@functools.cache
def library():
    path = ROOT / "build/stand_in.so"
    # Another worker may be using the library.
    fresh = path.with_suffix(f".{os.getpid()}")
    subprocess.run(["cc", "-D_GNU_SOURCE", "-Wall", "-Wextra", "-Werror", "-O1", "-shared", "-fPIC",
                    "-o", fresh, ROOT / "tests/cli/support/stand_in.c"], check=True)
    return fresh.replace(path)


class StandIn(MadeUpSysfs):
    def __init__(self, machine, cpu, *, held=0, watchdog=False, unfiltered=False, lacking=()):
        """Others hold `held` general counters, and the PMU refuses the events in `lacking`."""
        super().__init__(machine, None)
        self.env = {"LD_PRELOAD": library(), "BPFPMU_CPUID": cpu.cpuid, "STAND_IN_EVENTS": ""}
        self.add_cpu(cpu, lacking)
        cycles = next(event for event in [*cpu.generic, *cpu.named, *cpu.raw]
                      if event in ("cycles", "cpu-cycles"))
        self.env["STAND_IN_HELD"] = " ".join(map(str, [(1 << cpu.counters) - 1] * held
                                                 + [cpu.counters_for(cycles)] * watchdog))
        if unfiltered:
            self.env["STAND_IN_UNFILTERED"] = 1
        self.env["STAND_IN_WATCHDOG"] = int(watchdog)

    def add_cpu(self, cpu, lacking=()):
        self.write_pmu(cpu.pmu, {
            "type": cpu.type, **cpu.files,
            **{f"format/{term}": bits for term, bits in cpu.format.items()},
            **{f"events/{name}": f"config={code:#x}" for name, code in cpu.named.items()}})
        codes = {name: (cpu.type, code) for name, code in {**cpu.named, **cpu.raw}.items()}
        codes.update({name: (HARDWARE_TYPE, GENERIC_CODES[name]) for name in cpu.generic})
        ids = {name: self.tracepoint_for(name) for name in codes}
        entries = [f"{kind} {code} {ids[name]} {cpu.counters_for(name)}"
                   for name, (kind, code) in codes.items() if name not in lacking]
        self.env["STAND_IN_EVENTS"] = " ".join([self.env["STAND_IN_EVENTS"], *entries]).strip()
