"""Topdown through the real BPF path, with tracepoints standing in for the hardware's events."""

import csv
import io
from dataclasses import replace

import pytest
from pytest import approx

import stand_in_cpus as cpus
from made_up import IPC_EVENTS, LEVEL1_EVENTS, MadeUpSysfs, slot_mix
from stand_in import StandIn
from stand_in_cpus import FAST, SLOW

LEVEL1 = ["retiring", "bad_speculation", "frontend_bound", "backend_bound"]
PAIRS = {"heavy_operations": ("retiring", "light_operations"),
         "branch_mispredicts": ("bad_speculation", "machine_clears"),
         "fetch_latency": ("frontend_bound", "fetch_bandwidth"),
         "memory_bound": ("backend_bound", "core_bound")}
ALL_DETAILS = list(PAIRS)
E_CORE_DETAILS = ["branch_mispredicts", "fetch_latency", "resource_bound"]
PAIRS["resource_bound"] = PAIRS["memory_bound"]


def expected(shares, details=(), **more):
    parts = {name: getattr(shares, name) for name in [*LEVEL1, *details]}
    for detail in details:
        parent, sibling = PAIRS[detail]
        parts[sibling] = parts[parent] - parts[detail]
    return approx({**parts, **more}, abs=1e-3)


def measured(parts):
    return {name: value for name, value in parts.items() if value is not None}


def metrics_of(shares):
    return slot_mix(**{name: value for name, value in vars(shares).items()
                       if name != "backend_bound"})


def printed(sysfs, work, options=""):
    """Like sysfs.stat, for the other formats."""
    return sysfs.run("stat", f"{options} -- {work}").stderr


def notes(out):
    return "\n".join(out.one("header")["notes"])


@pytest.mark.parametrize("level, details", [(1, []), (2, ALL_DETAILS)])
@pytest.mark.machines("host", "x86_64-6.12")
def test_two_threads_get_their_own_topdown(machine, level, details):
    sysfs = MadeUpSysfs(machine)
    out = sysfs.stat(sysfs.workload(fast=metrics_of(FAST), slow=metrics_of(SLOW),
                                    cpus={"fast": 0, "slow": 0}), f"--td-level {level}")
    for name, shares in ("fast", FAST), ("slow", SLOW):
        row = out.one("row", comm=name)
        assert row["ipc"] == shares.ipc
        assert measured(row["topdown"]) == expected(shares, details)


# Rows by CPU are the CPUs' own sums, which take in all of a slice that had a hidden switch.
@pytest.mark.parametrize("machine, by", [
    *(("host", by) for by in ("process", "pool", "cgroup", "container")), ("x86_64-6.12", "cpu"),
], indirect=["machine"])
def test_counts_are_summed_before_they_are_divided(machine, by):
    sysfs = MadeUpSysfs(machine)
    work = sysfs.workload(worker1=slot_mix(ipc=2, retiring=0.8, slots=4000),
                          worker2=slot_mix(ipc=1, retiring=0.4, slots=12000),
                          cpus={"worker1": 0, "worker2": 0})
    sysfs.run("stat", f"--by {by} -j -o out -- {work}")
    row = max(machine.json("out")["row"], key=lambda row: row["counts"]["cycles"] or 0)
    assert (row["ipc"], row["topdown"]["retiring"]) == (1.25, 0.5)


def test_topdown_is_in_the_table_and_in_csv(machine):
    sysfs = MadeUpSysfs(machine)
    work = sysfs.workload(only=slot_mix(ipc=1.5, retiring=0.375))
    assert {"1.50", "37.5"} <= {cell.rstrip("+") for cell in printed(sysfs, work).split()}
    row = next(csv.DictReader(io.StringIO(printed(sysfs, work, "--format csv"))))
    assert (float(row["ipc"]), float(row["retiring"])) == (1.5, 0.375)


def test_advice_is_given_only_where_the_counts_suffice(machine):
    sysfs = MadeUpSysfs(machine)
    work = sysfs.workload("-b 15", long=slot_mix(retiring=0.2, slots=120000),
                          brief=slot_mix(retiring=0.2, frontend_bound=0.7, slots=4000))
    table = printed(sysfs, work, "--by thread")
    advice = [line for line in table.split("\n") if "of slots" in line]
    assert len(advice) == 1 and "long" in advice[0]
    assert "65% of slots wait for data or for execution units" in advice[0]


@pytest.mark.machines("x86_64-6.12")
def test_a_task_on_the_last_cpu_of_a_hybrid_part_is_counted_as_its_kind(machine):
    if machine.cpus < 2:
        pytest.skip("two kinds of core need two CPUs")
    sysfs, last = MadeUpSysfs(machine, None), machine.cpus - 1
    sysfs.add_pmu("cpu_core", [*IPC_EVENTS, "slots", *LEVEL1_EVENTS], cpus=f"0-{last - 1}")
    sysfs.add_pmu("cpu_atom", [*IPC_EVENTS, *LEVEL1_EVENTS], cpus=last)
    level1 = [{name: count for name, count in metrics_of(shares).items() if name in sysfs.calls}
              for shares in (FAST, SLOW)]
    out = sysfs.stat(sysfs.workload(big=level1[0], little=level1[1],
                                    cpus={"big": 0, "little": last}))
    assert measured(out.one("row", comm="big")["topdown"]) == expected(FAST)
    assert measured(out.one("row", comm="little")["topdown"]) == expected(SLOW)
    total = out.one("total")
    assert total["topdown"] is None and "kind" in total["missing"]["topdown"]
    for pmu, shares in ("cpu_core", FAST), ("cpu_atom", SLOW):
        assert total["pmus"][pmu]["ipc"] == shares.ipc
        assert measured(total["pmus"][pmu]["topdown"]) == expected(shares)


def test_each_kind_of_alder_lake_core_uses_its_own_codes_and_width(machine):
    if machine.cpus < 2:
        pytest.skip("two kinds of core need two CPUs")
    last = machine.cpus - 1
    sysfs = StandIn(machine, replace(cpus.intel("97", 8, {**cpus.GOLDEN_COVE, "slots": 0x1a4}),
                                     pmu="cpu_core", files={"cpus": f"0-{last - 1}"}))
    sysfs.add_cpu(replace(cpus.ALDER_LAKE_E, files={"cpus": last}))
    out = sysfs.stat(sysfs.workload(big=cpus.golden_cove(FAST), little=cpus.atom(5)(SLOW),
                                    cpus={"big": 0, "little": last}))
    assert measured(out.one("row", comm="big")["topdown"]) == expected(FAST)
    assert measured(out.one("row", comm="little")["topdown"]) == expected(SLOW)


FAMILIES = {
    "skylake": (cpus.SKYLAKE, cpus.skylake, ["branch_mispredicts", "fetch_latency"]),
    "ice lake": (cpus.ICE_LAKE, cpus.ice_lake, ["branch_mispredicts", "fetch_latency"]),
    "sapphire rapids": (cpus.SAPPHIRE_RAPIDS, cpus.golden_cove, ALL_DETAILS),
    "lunar lake": (cpus.LUNAR_LAKE_P, cpus.lion_cove, ALL_DETAILS),
    "alder lake e": (cpus.ALDER_LAKE_E, cpus.atom(5), E_CORE_DETAILS),
    "sierra forest": (cpus.SIERRA_FOREST, cpus.atom(6), E_CORE_DETAILS),
    "zen 4": (cpus.ZEN4, cpus.zen(6), ALL_DETAILS),
    "zen 5": (cpus.ZEN5, cpus.zen(8), ALL_DETAILS),
    "neoverse v1": (cpus.NEOVERSE_V1, cpus.neoverse(8, 4), []),
    "neoverse v2": (cpus.NEOVERSE_V2, cpus.neoverse(8, 1, 3), []),
    "neoverse n2": (cpus.NEOVERSE_N2, cpus.neoverse(5, 1, 3), []),
    "neoverse n2 r0p0": (cpus.EARLY_NEOVERSE_N2, cpus.neoverse(5, 1, 3, erratum=1), []),
    "neoverse n3": (cpus.NEOVERSE_N3, cpus.neoverse(5, 1, recovery="flush"), ALL_DETAILS[2:]),
    "neoverse v3": (cpus.NEOVERSE_V3, cpus.neoverse(10, 1, recovery="flush"), ALL_DETAILS[2:]),
    "unknown arm": (cpus.UNKNOWN_ARM, cpus.neoverse(4), []),
    "ampereone": (cpus.AMPERE_ONE, cpus.ampere, ["memory_bound"]),
}


@pytest.mark.parametrize("family", FAMILIES)
def test_raw_codes_give_each_thread_its_topdown(machine, family):
    cpu, counts, details = FAMILIES[family]
    sysfs = StandIn(machine, cpu)
    work = sysfs.workload(fast=counts(FAST), slow=counts(SLOW))
    more = {"smt_contention": 0} if "zen" in family else {}
    first, second = sysfs.stat(work), sysfs.stat(work, "--td-level 2")
    assert notes(first) == ""
    assert ("stops short of level 2" in notes(second)) == (not details)
    for name, shares in ("fast", FAST), ("slow", SLOW):
        assert first.one("row", comm=name)["ipc"] == shares.ipc
        assert measured(first.one("row", comm=name)["topdown"]) == expected(shares, **more)
        deeper = second.one("row", comm=name)["topdown"]
        assert measured(deeper) == expected(shares, details, **more)


def test_amd_shows_the_slots_that_the_sibling_took(machine):
    sysfs = StandIn(machine, cpus.ZEN4)
    shares = replace(SLOW, backend_bound=0.35, memory_bound=0.3)
    out = sysfs.stat(sysfs.workload(shared=cpus.zen(6)(shares)))
    topdown = out.one("row", comm="shared")["topdown"]
    assert measured(topdown) == expected(shares, smt_contention=0.3)


@pytest.mark.parametrize("cpu", [cpus.POWER8, cpus.POWER9, cpus.POWER10], ids=["8", "9", "10"])
def test_power_gives_a_stack_of_cycles_per_instruction(machine, cpu):
    sysfs = StandIn(machine, cpu)
    parts = dict(zip(list(cpu.raw)[2:], [600, 800, 200, 400, 300, 100]))
    out = sysfs.stat(sysfs.workload(busy={"cycles": 3000, "instructions": 1000, **parts}),
                     "--td-level 2")
    row = out.one("row", comm="busy")
    assert row["topdown"] is None
    assert measured(row["cpi_stack"]) == approx(
        {"other": 1, **{name: count / 1000 for name, count in parts.items()}})


@pytest.mark.parametrize("cpu, parts", [
    (cpus.ZEN3, {"queue_empty": "frontend"}),
    (cpus.NEOVERSE_N1, dict(zip(cpus.ARM_STALLS, ["frontend", "backend"]))),
    (cpus.NEOVERSE_V1_GUEST, dict(zip(cpus.ARM_STALLS, ["frontend", "backend"]))),
    *((cpu, {name: name for name in cpu.raw})
      for cpu in (cpus.SIFIVE_U74, cpus.THEAD_C9XX, cpus.MIPS_74K)),
], ids=["zen 3", "neoverse n1", "neoverse v1 guest", "u74", "c9xx", "74k"])
def test_stall_ratios_are_named_as_such(machine, cpu, parts):
    sysfs = StandIn(machine, cpu)
    cycles = "cpu-cycles" if "cpu-cycles" in cpu.named else "cycles"
    counts = dict(zip(parts, [700, 500, 100]))
    out = sysfs.stat(sysfs.workload(busy={cycles: 1000, "instructions": 400, **counts}))
    row = out.one("row", comm="busy")
    assert row["topdown"] is None and "stall ratios stand in" in notes(out)
    assert measured(row["stalls"]) == {parts[name]: count / 1000 for name, count in counts.items()}


@pytest.mark.parametrize("options, limits", [
    ("--td-method Slots", {}), ("", {"lacking": ["backend"]}), ("", {"held": 5}),
], ids=["on request", "a plain event is refused", "the plain events do not fit"])
def test_slots_leads_the_metrics_where_plain_counters_will_not_do(machine, options, limits):
    sysfs = StandIn(machine, cpus.SAPPHIRE_RAPIDS, **limits)
    out = sysfs.stat(sysfs.workload(fast=cpus.golden_cove_metrics(FAST)),
                     f"--td-level 2 {options}")
    assert measured(out.one("row", comm="fast")["topdown"]) == expected(FAST, ALL_DETAILS)
    assert notes(out) == ""


@pytest.mark.parametrize("fixed_slots, hypervisor", [
    ("unlisted", True), ("refused", True), ("refused", False), ("stuck at 0", True)])
def test_a_guest_counts_slots_on_a_general_counter(machine, fixed_slots, hypervisor):
    cpu = cpus.SAPPHIRE_RAPIDS_GUEST
    sysfs = StandIn(machine, cpu)
    if fixed_slots != "unlisted":
        sysfs.write_pmu("cpu", {"events/slots": "config=0x400"})
    if fixed_slots == "stuck at 0":
        sysfs.add_cpu(replace(cpu, raw={"never called": 0x400}))
    machine.write("proc/cpuinfo", "flags : fpu" + " hypervisor" * hypervisor)
    out = sysfs.stat(sysfs.workload(fast=cpus.golden_cove(FAST)), "--procfs proc")
    assert measured(out.one("row", comm="fast")["topdown"]) == expected(FAST)


@pytest.mark.parametrize("limits", [{"lacking": ["dropped"]}, {"held": 4}],
                         ids=["refused", "no counter"])
def test_a_missing_correction_costs_only_the_correction(machine, limits):
    sysfs = StandIn(machine, cpus.SAPPHIRE_RAPIDS_GUEST, **limits)
    out = sysfs.stat(sysfs.workload(fast=cpus.golden_cove(FAST)))
    uncorrected = replace(FAST, frontend_bound=0.17, bad_speculation=0.08)
    assert measured(out.one("row", comm="fast")["topdown"]) == expected(uncorrected)
    assert "without the correction from int_misc.uop_dropping" in notes(out)
    assert "turns" not in notes(out)


def test_a_refused_level_2_event_leaves_level_1(machine):
    sysfs = StandIn(machine, cpus.SIERRA_FOREST, lacking=["core"])
    out = sysfs.stat(sysfs.workload(fast=cpus.atom(6)(FAST)), "--td-level 2")
    assert measured(out.one("row", comm="fast")["topdown"]) == expected(FAST)
    assert "short of level 2: topdown_be_bound.alloc_restrictions" in notes(out)


def test_a_shortage_makes_topdown_take_turns_but_not_ipc(machine):
    sysfs = StandIn(machine, cpus.ZEN4, watchdog=True, held=1)
    out = sysfs.stat(sysfs.workload(fast=cpus.zen(6)(FAST)))
    assert "take turns" in notes(out) and "kernel.nmi_watchdog=0" in notes(out)
    assert out.one("row", comm="fast")["ipc"] == FAST.ipc
    assert measured(out.one("row", comm="fast")["topdown"]) == expected(FAST, smt_contention=0)


def test_level_2_brings_bad_speculation_back_where_counters_are_short(machine):
    sysfs = StandIn(machine, cpus.ZEN4, watchdog=True)
    sysfs.write({"devices/system/cpu/smt/active": 1})
    work = sysfs.workload(fast=cpus.zen(6)(FAST))
    first, second = (measured(sysfs.stat(work, options).one("row", comm="fast")["topdown"])
                     for options in ("", "--td-level 2"))
    assert "bad_speculation" not in first and "bad_speculation_or_smt" not in second
    assert first["bad_speculation_or_smt"] == approx(FAST.bad_speculation, abs=1e-3)
    assert second["bad_speculation"] == approx(FAST.bad_speculation, abs=1e-3)


def test_errors_of_taking_turns_do_not_pass_for_smt_contention(machine):
    sysfs = StandIn(machine, cpus.ZEN4, watchdog=True)
    undercounted = replace(SLOW, backend_bound=0.55)
    out = sysfs.stat(sysfs.workload(alone={**cpus.zen(6)(undercounted), "sibling": 120}),
                     "--td-level 2")
    assert out.one("row", comm="alone")["topdown"]["smt_contention"] == approx(0.01, abs=1e-3)


@pytest.mark.parametrize("cpu, limits, reason", [
    (cpus.ZEN4, {"held": 3, "watchdog": True}, "NMI watchdog"),
    (cpus.ZEN4, {"held": 4}, "too few counters are free"),
    (cpus.MIPS_24K, {}, "the CPU has too few counters"),
], ids=["watchdog", "another program", "two counters"])
def test_ipc_survives_when_no_counter_is_left_for_topdown(machine, cpu, limits, reason):
    sysfs = StandIn(machine, cpu, **limits)
    cycles = "cpu-cycles" if "cpu-cycles" in cpu.named else "cycles"
    out = sysfs.stat(sysfs.workload(fast={cycles: 500, "instructions": 1000}))
    row = out.one("row", comm="fast")
    assert (row["ipc"], row["topdown"]) == (2, None)
    assert reason in row["missing"]["topdown"]


def test_ipc_is_absent_when_others_hold_every_counter(machine):
    sysfs = StandIn(machine, cpus.ZEN4, held=6)
    row = sysfs.stat(sysfs.workload(fast=cpus.zen(6)(FAST))).one("row", comm="fast")
    assert row["ipc"] is None and row["counts"]["cycles"] is None
    assert "other programs hold" in row["missing"]["ipc"]


@pytest.mark.parametrize("smt", [0, 1])
def test_smt_before_ice_lake_gets_a_warning(machine, smt):
    sysfs = StandIn(machine, replace(cpus.SKYLAKE, counters=4))
    sysfs.write({"devices/system/cpu/smt/active": smt})
    assert ("unreliable" in notes(sysfs.stat("true"))) == bool(smt)


def test_sysfs_scales_apply_on_an_unknown_intel_core(machine):
    counts = {"cpu-cycles": 1000, "instructions": 2000, "topdown-total-slots": 1000,
              "topdown-slots-issued": 2200, "topdown-slots-retired": 2000,
              "topdown-fetch-bubbles": 600, "topdown-recovery-bubbles": 50}
    sysfs = MadeUpSysfs(machine, list(counts))
    sysfs.write_pmu("cpu", {"events/topdown-total-slots.scale": 4,
                            "events/topdown-recovery-bubbles.scale": 4})
    out = sysfs.stat(sysfs.workload(fast=counts))
    assert measured(out.one("row", comm="fast")["topdown"]) == expected(FAST)


def test_topdown_comes_with_chosen_events_only_on_request(machine):
    sysfs = MadeUpSysfs(machine)
    work = sysfs.workload(fast=metrics_of(FAST))
    assert sysfs.stat(work, "-e page-faults").one("row", comm="fast")["topdown"] is None
    row = sysfs.stat(work, "-e page-faults --topdown").one("row", comm="fast")
    assert measured(row["topdown"]) == expected(FAST) and list(row["counts"]) == ["page-faults"]


@pytest.mark.machines("x86_64-6.12")
def test_a_broken_pmu_is_flagged_implausible(machine):
    sysfs = MadeUpSysfs(machine, IPC_EVENTS)
    out = sysfs.stat(sysfs.workload("-b 120", spinner={"cpu-cycles": 800, "instructions": 395}))
    assert "implausible" in out.one("row", comm="spinner")["flags"]


def test_more_retired_than_slots_is_invalid_and_not_clamped(machine):
    sysfs = MadeUpSysfs(machine)
    out = sysfs.stat(sysfs.workload(odd={**slot_mix(slots=1000), "topdown-retiring": 1510}))
    row = out.one("row", comm="odd")
    assert "invalid" in row["flags"] and row["topdown"]["retiring"] == 1.51


@pytest.mark.machines("arm64")
def test_a_real_driver_with_its_counters_held_keeps_ipc(machine):
    machine.run("hold_counters 1 bpfpmu stat -j -o out -- known_loop")
    total = machine.json("out").one("total")
    assert total["ipc"] == approx(0.5, abs=0.01) and total["topdown"] is None
    assert "too few counters are free" in total["missing"]["topdown"]
