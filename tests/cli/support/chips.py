"""What the workload `bottleneck` is known to do on the x86 PMU model, and the model's switches."""

from dataclasses import dataclass

import pytest

LEVEL_1 = ("retiring", "bad_speculation", "frontend_bound", "backend_bound")
LEVEL_2 = ("heavy_operations", "branch_mispredicts", "fetch_latency", "memory_bound")
# What each part of level 2 leaves of its parent.
SIBLINGS = ("light_operations", "machine_clears", "fetch_bandwidth", "core_bound")
E_CORE = 1  # the CPU of adl that takes twice the cycles
GENERAL_COUNTERS = {"spr": 8, "spr-guest": 8, "icl": 8, "skl": 4, "adl": 8, "zen4": 6, "zen3": 6}


@dataclass(frozen=True)
class Profile:
    cpi: float
    percent: tuple  # of LEVEL_1, then of LEVEL_2

    @property
    def topdown(self):
        parts = dict(zip(LEVEL_1 + LEVEL_2, (percent / 100 for percent in self.percent)))
        for parent, part, sibling in zip(LEVEL_1, LEVEL_2, SIBLINGS):
            parts[sibling] = parts[parent] - parts[part]
        parts["resource_bound"] = parts["memory_bound"]
        parts["smt_contention"] = 0
        return parts

    def mixed_with(self, other, share):
        """`share` of the instructions are in the other profile."""
        cpi = (1 - share) * self.cpi + share * other.cpi
        weight = share * other.cpi / cpi
        return Profile(cpi, tuple((1 - weight) * own + weight * theirs
                                  for own, theirs in zip(self.percent, other.percent)))


KERNEL = Profile(1, (20, 10, 40, 30, 4, 8, 30, 20))  # and all other code
PROFILES = {
    "fast": Profile(0.5, (60, 5, 15, 20, 10, 4, 5, 5)),
    "memory": Profile(4, (5, 3, 2, 90, 1, 2, 1, 80)),
    "branchy": Profile(1.25, (15, 50, 25, 10, 2, 45, 15, 4)),
    "cache": Profile(2, (10, 3, 2, 85, 1, 2, 1, 70)),
}


def known(name, own_instructions, all_instructions):
    """A task that ran so many instructions in its profile, and the rest in the kernel."""
    return PROFILES[name].mixed_with(KERNEL, 1 - own_instructions / all_instructions)


def worst_points(topdown, profile):
    """The largest distance of a part from the truth, in points."""
    return max(100 * abs(topdown[part] - share)
               for part, share in profile.topdown.items() if topdown.get(part) is not None)


def set_watchdog(machine, on):
    machine.run(f"echo {int(on)} >/proc/sys/kernel/nmi_watchdog")


# `make test` takes only the harder case.
@pytest.fixture(params=[True, pytest.param(False, marks=pytest.mark.slow)],
                ids=["watchdog", "no-watchdog"])
def watchdog(machine, request):
    """Runs the test with the NMI watchdog on, and off. It is on in every other test."""
    set_watchdog(machine, request.param)
    yield request.param
    set_watchdog(machine, True)


@pytest.fixture
def freeze(machine):
    """freeze(n, ...) stops those general counters on every CPU until the test ends, as a host
    does that has no counter left to back them with."""
    def stop(*counters):
        machine.run(f"bottleneck freeze {sum(1 << counter for counter in counters)}")

    yield stop
    stop()
