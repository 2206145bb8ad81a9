"""bpfpmu doctor."""

import pytest

import stand_in_cpus as cpus
from chips import GENERAL_COUNTERS
from made_up import IPC_EVENTS, MadeUpSysfs
from stand_in import StandIn

CHECKS = ["privileges", "btf", "hypervisor", "cpu", "pmu", "counters", "kernel", "ipc", "topdown",
          "topdown_level2", "sampling", "branch_records"]
NO_CAPABILITIES = "setpriv --bounding-set=-all --inh-caps=-all"


def checks_of(result):
    checks = result.json()["check"]
    assert {check["name"] for check in checks} == set(CHECKS)
    for check in checks:
        assert bool(check["remedy"]) == (check["status"] != "ok"), check
    # Of a hybrid CPU, the first kind of core.
    return {check["name"]: check for check in reversed(checks)}


def statuses(checks, *names):
    return [checks[name]["status"] for name in names]


def test_a_machine_without_a_pmu_still_counts_and_samples(machine):
    if machine.has_pmu:
        pytest.skip("this machine has a PMU")
    checks = checks_of(machine.run("bpfpmu doctor --format JSON"))
    assert statuses(checks, "privileges", "btf", "kernel") == ["ok"] * 3
    assert statuses(checks, "pmu", "ipc", "topdown", "branch_records") == ["missing"] * 4
    assert "cpu-clock only" in checks["sampling"]["detail"]
    table = machine.run("bpfpmu doctor").stdout
    assert all(check["detail"] in table for check in checks.values() if check["remedy"])
    assert f"Remedy: {checks['pmu']['remedy']}" in table


def test_without_privileges_the_rest_is_untried(machine):
    checks = checks_of(machine.run(f"{NO_CAPABILITIES} bpfpmu doctor -j", status=1))
    assert statuses(checks, "privileges", "btf", "kernel", "sampling") == [
        "missing", "ok", "untried", "untried"]
    assert "run as root" in checks["privileges"]["remedy"]


def test_paranoid_3_asks_for_more_than_cap_perfmon(machine):
    if int(machine.run("cat /proc/sys/kernel/perf_event_paranoid").stdout) < 1:
        pytest.skip("anyone may open perf events here")
    machine.write("proc/sys/kernel/perf_event_paranoid", "3\n")
    checks = checks_of(machine.run(f"{NO_CAPABILITIES} bpfpmu doctor -j --procfs proc", status=1))
    assert "is 3, so counting needs CAP_SYS_ADMIN" in checks["privileges"]["detail"]


def test_a_bad_btf_file_is_found_out(machine):
    machine.write("junk", "not BTF")
    checks = checks_of(machine.run("bpfpmu doctor -j --btf junk", status=1))
    assert statuses(checks, "btf", "kernel", "ipc") == ["missing", "missing", "untried"]


@pytest.mark.parametrize("option", ["--sysfs", "--procfs"])
def test_a_missing_folder_is_refused_and_not_diagnosed(machine, option):
    assert option in machine.run(f"bpfpmu doctor {option} /no/folder", status=2).stderr


def test_the_topdown_level_follows_sysfs(machine):
    checks = checks_of(MadeUpSysfs(machine).run("doctor", "-j"))
    assert (checks["pmu"]["status"], checks["topdown"]["value"]) == ("ok", 2)


def test_topdown_is_not_vouched_for_where_cycles_stand_still(machine):
    checks = checks_of(StandIn(machine, cpus.SAPPHIRE_RAPIDS).run("doctor", "-j"))
    assert statuses(checks, "ipc", "topdown") == ["missing", "untried"]


def test_a_watchdog_that_runs_from_a_timer_is_not_blamed(machine):
    sysfs = StandIn(machine, cpus.NEOVERSE_N1)
    sysfs.env["STAND_IN_WATCHDOG"] = 1
    counters = checks_of(sysfs.run("doctor", "-j"))["counters"]
    assert (counters["status"], counters["value"]) == ("ok", 6)


def test_a_kind_of_core_that_is_offline_is_untried(machine):
    sysfs = MadeUpSysfs(machine, None)
    sysfs.add_pmu("cpu_core", IPC_EVENTS, cpus="0-8191")
    sysfs.add_pmu("cpu_atom", IPC_EVENTS, cpus="")
    checks = sysfs.run("doctor", "-j").json().where("check", pmu="cpu_atom")
    assert [(check["name"], check["status"]) for check in checks] == [("cpu", "ok"),
                                                                      ("pmu", "untried")]


def test_held_counters_are_counted_out(machine):
    checks = checks_of(StandIn(machine, cpus.ZEN4, held=1, watchdog=True).run("doctor", "-j"))
    assert (checks["counters"]["value"], checks["counters"]["status"]) == (4, "limited")
    assert checks["counters"]["total"] == 6
    assert checks["counters"]["remedy"].endswith("; sysctl kernel.nmi_watchdog=0")
    assert "Zen 4" in checks["cpu"]["detail"] and "take turns" in checks["topdown"]["detail"]


def doctor_among(machine, *processes):
    """Runs doctor as PID 7 of a made-up procfs, with two counters held. Each process is a PID, a
    name, and what its one descriptor is."""
    for pid, name, target in (7, "bpfpmu", "perf_event"), *processes:
        machine.write(f"proc/{pid}/comm", name + "\n")
        machine.run(f"mkdir proc/{pid}/fd; ln -s 'anon_inode:[{target}]' proc/{pid}/fd/3")
    machine.run("ln -s 7 proc/self")
    sysfs = StandIn(machine, cpus.ZEN4, held=2)
    # It can't count there, as it isn't the process that it seems.
    return lambda options: sysfs.run("doctor", f"--procfs proc {options}", status=1)


def test_holders_are_named_but_their_names_are_not_trusted(machine):
    hostile = "a; \x1b[2J\nb"
    doctor = doctor_among(machine, (8, hostile, "perf_event"), (9, "idle", "eventfd"))
    counters = checks_of(doctor("-j"))["counters"]
    assert counters["holders"] == [{"pid": 8, "comm": hostile}]
    assert counters["remedy"] == "stop the programs that are counting"
    assert r"open in a; \x1b[2J\x0ab (PID 8)" in doctor("").stdout


def test_a_crowd_of_holders_is_cut_short(machine):
    doctor = doctor_among(machine, *((pid, "bpfpmu", "perf_event") for pid in range(10, 16)))
    counters = checks_of(doctor("-j"))["counters"]
    assert len(counters["holders"]) == 6 and counters["detail"].endswith(") and 2 more")
    assert counters["remedy"] == "stop the other bpfpmu, or start it with --leave-counters N"


def test_a_holder_that_is_out_of_sight_is_not_guessed(machine):
    detail = checks_of(doctor_among(machine)("-j"))["counters"]["detail"]
    assert "4 of 6" in detail and "isn't visible" in detail and "watchdog" not in detail


def chip_of(machine):
    return machine.name.removesuffix("-6.1").removesuffix("-5.10")


@pytest.mark.machines("zen4")
@pytest.mark.parametrize("watchdog", [False], indirect=True)
def test_topdown_is_judged_by_level_1(machine, watchdog):
    checks = checks_of(machine.run("bpfpmu doctor -j"))
    assert statuses(checks, "counters", "topdown", "topdown_level2") == ["ok", "ok", "limited"]
    assert checks["topdown"]["value"] == 2


@pytest.mark.slow
@pytest.mark.chips
def test_a_chip_has_its_counters_less_the_watchdogs(machine, watchdog):
    chip = chip_of(machine)
    result = machine.run("bpfpmu doctor -j")
    checks = checks_of(result)
    counters, total = checks["counters"], GENERAL_COUNTERS[chip]
    if chip == "adl" and not machine.kernel_knows_chip:
        total = 6  # CPUID lists only what both kinds of core have
    # Intel's watchdog sits on a fixed counter.
    assert (counters["value"], counters["total"], counters["holders"]) == (
        total - (watchdog and chip.startswith("zen")), total, [])
    assert ("The NMI watchdog holds" in counters["detail"]) == watchdog
    assert counters["remedy"] == ("sysctl kernel.nmi_watchdog=0" if watchdog else None)
    assert statuses(checks, "pmu", "ipc", "sampling") == ["ok"] * 3
    if chip != "spr-guest":
        assert "bare metal" not in result.stdout and "virtual" not in result.stdout
    if chip == "zen3":
        assert checks["topdown_level2"]["status"] == "missing"


@pytest.mark.machines("arm64", "spr")
def test_busy_counters_are_not_a_missing_pmu(machine):
    result = machine.run("hold_counters 0 bpfpmu doctor -j & echo $! >pid; wait $!")
    checks = checks_of(result)
    assert statuses(checks, "pmu", "counters", "ipc") == ["ok", "missing", "missing"]
    pid, counters = int(machine.read("pid")), checks["counters"]
    assert (counters["value"], counters["holders"]) == (0, [{"pid": pid, "comm": "hold_counters"}])
    assert f"hold_counters (PID {pid})" in counters["detail"]
    assert "needs a PMU" not in result.stdout


@pytest.mark.slow
@pytest.mark.machines("zen4")
def test_another_bpfpmu_is_told_to_leave_counters(machine):
    counters = checks_of(machine.run(
        "bpfpmu stat -o out -e branches,branch-misses -- bpfpmu doctor -j"))["counters"]
    assert (counters["value"], [holder["comm"] for holder in counters["holders"]]) == (
        3, ["bpfpmu"])
    assert "--leave-counters N" in counters["remedy"]


@pytest.mark.machines("arm64", "ppc64le")
def test_an_emulated_pmu_gives_ipc_and_samples_but_no_topdown(machine):
    checks = checks_of(machine.run("bpfpmu doctor -j"))
    assert statuses(checks, "pmu", "ipc", "sampling", "topdown") == ["ok", "ok", "ok", "missing"]
    assert "stayed at 0" in checks["topdown"]["detail"]
    assert (checks["counters"]["status"], checks["counters"]["value"]) == (
        "ok", 4 if machine.arch == "ppc64le" else 6)
    assert checks["branch_records"]["status"] == ("ok" if machine.arch == "ppc64le" else "missing")


def test_the_listed_events_are_those_that_count(machine):
    sysfs = StandIn(machine, cpus.ZEN4, lacking=["backend"])
    listed = sysfs.run("doctor", "--events -j").json()
    assert listed.one("event", name="syscalls:sys_enter_getppid")["missing"] is None
    assert listed.one("event", name="ex_ret_ucode_ops")["config"] == "0x1000000c2"
    assert listed.one("event", name="de_no_dispatch_per_slot.backend_stalls")["missing"]
    names = [line.split()[-1] for line in sysfs.run("doctor", "--events").stdout.split("\n")
             if line.startswith(("cpu", "software"))]
    assert {"cycles", "ex_ret_ops", "page-faults"} <= set(names) and "LLC-loads" not in names
    for start in range(0, len(names), 16):
        sysfs.run("stat", f"-j -o out -e {','.join(names[start:start + 16])} -- true")
        assert None not in machine.json("out").one("total")["counts"].values()
