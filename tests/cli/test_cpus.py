"""The newest CPUs, and Arm's under KVM, on the stand-in PMU."""

from dataclasses import replace

import pytest
from pytest import approx

import stand_in_cpus as cpus
from stand_in import StandIn
from stand_in_cpus import FAST, SLOW, under_kvm

LEVEL1 = ["retiring", "bad_speculation", "frontend_bound", "backend_bound"]
ALL = ["heavy_operations", "branch_mispredicts", "fetch_latency", "memory_bound"]
E_CORE, ARM = [*ALL[1:3], "resource_bound"], ALL[2:]


def assert_shares(sysfs, counts, details, options=""):
    out = sysfs.stat(sysfs.workload(fast=counts(FAST), slow=counts(SLOW)),
                     f"--td-level {2 if details else 1} {options}")
    for name, shares in ("fast", FAST), ("slow", SLOW):
        topdown = out.one("row", comm=name)["topdown"]
        assert {part: topdown[part] for part in LEVEL1 + details} == approx(
            {part: getattr(shares, part) for part in LEVEL1 + details}, abs=1e-3)


FAMILIES = {
    "arrow lake p": (cpus.ARROW_LAKE_P, cpus.lion_cove, ALL),
    "arrow lake e": (cpus.ARROW_LAKE_E, cpus.atom(8), E_CORE),
    "arrow lake low power": (cpus.ARROW_LAKE_LOW_POWER, cpus.atom(6), E_CORE),
    "panther lake p": (cpus.PANTHER_LAKE_P, cpus.lion_cove, ALL),
    "panther lake e": (cpus.PANTHER_LAKE_E, cpus.atom(8), []),
    "nova lake p": (cpus.NOVA_LAKE_P, cpus.lion_cove, []),
    "nova lake e": (cpus.NOVA_LAKE_E, cpus.atom(9), []),
    "clearwater forest": (cpus.CLEARWATER_FOREST, cpus.atom(8), []),
    "grand ridge": (cpus.GRAND_RIDGE, cpus.atom(6), E_CORE),
    "diamond rapids": (cpus.DIAMOND_RAPIDS, cpus.lion_cove, []),
    "diamond rapids guest": (cpus.DIAMOND_RAPIDS_GUEST, cpus.lion_cove, []),
    "zen 6": (cpus.ZEN6, cpus.zen(8), ALL),
    "t410": (cpus.T410, cpus.t410(10), ARM),
    "t410 with two threads": (cpus.T410, cpus.t410(5), ARM),
    "t410 guest": (under_kvm(cpus.T410), cpus.t410(10), []),
    "neoverse v1 guest": (under_kvm(cpus.NEOVERSE_V1), cpus.neoverse(8, 4), []),
    "neoverse v2 guest": (under_kvm(cpus.NEOVERSE_V2), cpus.neoverse(8, 1, 3), []),
    "neoverse n2 guest": (under_kvm(cpus.NEOVERSE_N2), cpus.neoverse(5, 1, 3), []),
    "neoverse n2 r0p0 guest": (under_kvm(cpus.EARLY_NEOVERSE_N2),
                               cpus.neoverse(5, 1, 3, erratum=1), []),
    "neoverse v3 guest": (under_kvm(cpus.NEOVERSE_V3), cpus.neoverse(10, 1, recovery="flush"), ARM),
}


@pytest.mark.parametrize("family", FAMILIES)
def test_ordinary_counters_give_each_thread_its_topdown(machine, family):
    cpu, counts, details = FAMILIES[family]
    assert_shares(StandIn(machine, cpu), counts, details, "--td-method plain")


@pytest.mark.parametrize("cpu", [cpus.NOVA_LAKE_P, cpus.DIAMOND_RAPIDS], ids=["nova", "diamond"])
def test_level_2_comes_from_the_metrics_where_linux_would_misplace_an_event(machine, cpu):
    def counts(shares):
        return cpus.per_cycle(shares, slots=8, **{
            event: 8 * getattr(shares, part) for event, part in zip(cpus.METRICS, LEVEL1 + ALL)})

    assert_shares(StandIn(machine, replace(cpu, raw={"memory": 0x10a4, **cpus.PLAIN})), counts, ALL)


def test_the_t410_goes_without_its_correction_for_want_of_a_counter(machine):
    sysfs = StandIn(machine, replace(cpus.T410, counters=6))
    out = sysfs.stat(sysfs.workload(fast=cpus.t410(10)(FAST)))
    topdown = out.one("row", comm="fast")["topdown"]
    assert [topdown[part] for part in LEVEL1] == approx([0.5, 0.06, 0.19, 0.25], abs=1e-3)
    assert "without the correction" in " ".join(out.one("header")["notes"])


def test_a_spare_event_that_the_host_filters_changes_nothing(machine):
    sysfs = StandIn(machine, under_kvm(replace(cpus.NEOVERSE_V1, counters=8)))
    assert_shares(sysfs, lambda shares: {**cpus.neoverse(8, 4)(shares), "stall_slot": 0}, [])


def test_an_arm_guest_of_unknown_width_gets_stall_ratios(machine):
    sysfs = StandIn(machine, under_kvm(cpus.UNKNOWN_ARM))
    counts = {"cycles": 1000, "instructions": 400, **dict(zip(cpus.ARM_STALLS, [700, 200]))}
    row = sysfs.stat(sysfs.workload(busy=counts)).one("row", comm="busy")
    assert row["topdown"] is None
    assert (row["stalls"]["frontend"], row["stalls"]["backend"]) == (0.7, 0.2)
