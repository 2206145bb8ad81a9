"""The syntax of -e, and what is said about events that are wrong or can't be counted."""

import pytest

import stand_in_cpus as cpus
from made_up import MadeUpSysfs
from stand_in import StandIn

GETPPID = "syscalls:sys_enter_getppid"


def count(machine, events, work="event_mix -u only:getppid=100"):
    machine.run(f"bpfpmu stat -j -o out -e '{events}' -- {work}")
    return machine.json("out").one("row")


def test_case_and_spaces_make_no_difference(machine):
    row = count(machine, " Page-Faults , { SYSCALLS : Sys_Enter_Getppid , CS } : K ,")
    assert list(row["counts"]) == ["page-faults", f"{GETPPID}:k", "cs:k"]


def test_repeats_get_names_of_their_own(machine):
    number = machine.tracepoint_id(GETPPID)
    row = count(machine, f"{GETPPID},{GETPPID},tracepoint/config={number:#x},name=calls/")
    assert row["counts"] == {GETPPID: 100, f"{GETPPID}#2": 100, "calls": 100}


def test_modifiers_split_a_count(machine):
    machine.run("bpfpmu stat -j -o out -e page-faults,page-faults:u,page-faults:k -- true")
    counts = machine.json("out").one("total")["counts"]
    assert counts["page-faults:u"] > 0
    assert counts["page-faults:u"] + counts["page-faults:k"] == counts["page-faults"]


def test_naming_a_tracepoint_leaves_no_mount(machine):
    machine.run(f"""unshare -m sh -ec '
        umount -l /sys/kernel/tracing /sys/kernel/debug 2>/dev/null || true
        cat /proc/self/mountinfo >before
        bpfpmu stat -j -o out -e {GETPPID} -- event_mix -u only:getppid=7
        cmp before /proc/self/mountinfo'""")
    assert machine.json("out").count(GETPPID) == 7


@pytest.mark.parametrize("arguments, message", [
    ("-e cycels", "unknown event 'cycels'; did you mean cycles?"),
    ("-e page_faults", "did you mean page-faults?"),
    ("-e sys_enter_getppid", f"did you mean {GETPPID}?"),
    ("-e syscalls:sys_entr_getppid", f"did you mean {GETPPID}?"),
    ("-e qqqqqqqq", "'bpfpmu list' has them all"),
    ("-e softwre/config=2/", "unknown PMU 'softwre'; did you mean software?"),
    ("-e software/confug=2/", "unknown software event or term 'confug'"),
    ("-e software/config=-1/", "bad value '-1'"),
    ("-e software/config=2", "expected a closing '/'"),
    ("-e '{cs,faults'", "closing '}'"),
    ("-e '{cs,{faults}}'", "expected an event's name"),
    ("-e 'cs faults'", "expected a comma at 'faults'"),
    ("-e 'syscalls:sys_enter_*'", "wildcards aren't supported"),
    ("-e ,", "expected an event's name"),
    ("-e cs:x", "bad event modifier 'x'"),
    ("-e cs:k --all-user", "cs:k contradicts --all-user"),
    (f"-e {','.join(['cs'] * 33)}", "at most 32"),
    (f"-e {'x' * 128}", "longer than 127 characters"),
    ("--td-method fast", "use auto, plain, slots or stalls"),
], ids=lambda text: text[:24])
def test_a_bad_event_gets_one_line(machine, arguments, message):
    stderr = machine.run(f"bpfpmu stat --duration 1ms {arguments}", status=2).stderr
    assert message in stderr and stderr.count("\n") == 1


def test_an_uncore_event_is_refused(machine):
    sysfs = MadeUpSysfs(machine, None)
    sysfs.write_pmu("power", {"type": 9, "cpumask": 0, "events/energy-pkg": "config=2"})
    result = sysfs.run("stat", "--duration 1ms -e power/energy-pkg/", status=2)
    assert "can't be charged to tasks" in result.stderr


def test_without_a_pmu_hardware_events_are_missing_and_the_rest_count(machine):
    if machine.has_pmu:
        pytest.skip("this machine has a PMU")
    hardware = ["cycles", "r1a4", "cpu/event=0x3c,umask=0/", "LLC-loads", "uops_retired.slots"]
    row = count(machine, f"{{{','.join(hardware)},{GETPPID}}}")
    assert row["counts"] == {**dict.fromkeys(hardware), GETPPID: 100}
    assert all("no PMU; " in row["missing"][name] for name in hardware)


def test_a_clock_is_never_shown_as_filtered(machine):
    row = count(machine, "cpu-clock,cpu-clock:u")
    assert row["counts"]["cpu-clock"] > 0 and row["counts"]["cpu-clock:u"] is None


def test_a_pmu_that_cannot_filter_counts_only_without_a_filter(machine):
    sysfs = StandIn(machine, cpus.THEAD_C9XX, unfiltered=True)
    work = sysfs.workload(only={"cycles": 200, "instructions": 100})
    assert sysfs.stat(work).one("row", comm="only")["ipc"] == 0.5
    user = sysfs.stat(work, "--all-user").one("total")
    assert user["ipc"] is None and "can't be limited to user or kernel" in user["missing"]["ipc"]


def test_cycles_and_instructions_stay_out_of_rotation(machine):
    sysfs = StandIn(machine, cpus.ZEN4)
    sysfs.run("stat", "-j -o out -e rc1,r7aa,{r2d6,ra2d6,rc3},r96,cycles,instructions -- true")
    counters = machine.json("out").one("header")["pmus"][0]["counters"]
    assert [counter["name"] for counter in counters if not counter["rotates"]] == [
        "cycles", "instructions"]
    assert len(counters) == 8


def test_a_group_larger_than_the_pmu_is_missing_and_not_split(machine):
    sysfs = StandIn(machine, cpus.ZEN4)
    sysfs.run("stat", "-j -o out -e 'cycles,instructions,{rc1,r7aa,r2d6,ra2d6,rc3},r96' -- true")
    total = machine.json("out").one("total")
    assert [name for name, count in total["counts"].items() if count is not None] == [
        "cycles", "instructions", "r96"]
    assert "more counters than are free" in total["missing"]["rc1"]


def test_slots_leads_the_metrics_in_whatever_order_they_are_named(machine):
    sysfs = StandIn(machine, cpus.ICE_LAKE)
    work = sysfs.workload(only={"slots": 50, "topdown-retiring": 20})
    alone = sysfs.stat(work, "-e topdown-retiring")
    led = sysfs.stat(work, "-e cycles,topdown-retiring,slots")
    assert led.count("topdown-retiring", comm="only") == 20
    assert "beside slots" in alone.one("total")["missing"]["topdown-retiring"]


@pytest.mark.machines("arm64")
def test_arms_own_names_give_ipc(machine):
    row = count(machine, "CPU_CYCLES,INST_RETIRED", "true")
    assert row["ipc"] == pytest.approx(0.5, abs=0.01)
