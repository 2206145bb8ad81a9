"""Samples, stacks and function IPC, from `record` through `report`."""

import re

import pytest

from made_up import IPC_EVENTS, MadeUpSysfs
from profiled import profile, report, share


def assert_three_to_one(lines, tolerance=0.03):
    heavy, light = share(lines, "heavy"), share(lines, "light")
    assert heavy / (heavy + light) == pytest.approx(0.75, abs=tolerance)


def outlast_start(machine):
    """Milliseconds. An x86 guest's clock is the host's, whose load stretches a program's start."""
    return 3000 if machine.is_guest and machine.arch == "x86_64" else 200


@pytest.mark.everywhere
def test_finds_the_hot_functions_with_the_default_event(machine):
    # An emulator spends much of a program's first run translating it.
    # On a busy host, QEMU's POWER delivers few overflows, and most inside the next timer interrupt.
    ms, key = (4000, "total_share") if machine.arch == "ppc64le" else (600, "share")
    ms = max(ms, outlast_start(machine))
    machine.run(f"three_to_one 1; bpfpmu record -g -- three_to_one {ms}")
    lines = report(machine)
    assert lines.one("profile")["samples"] > 50
    assert lines.one("function", function="heavy")["binary"].endswith("/three_to_one")
    assert key != "share" or lines["function"][0]["function"] == "heavy"
    assert share(lines, "heavy", key) + share(lines, "light", key) > 0.6
    assert lines.one("end")["lost"]["samples"] == 0
    if machine.arch == "mips64el":  # its kernel walks no user stack
        assert lines.one("profile")["lost"]["stacks"] > 0
    elif machine.arch == "armhf":  # and this one finds only false callers
        assert share(lines, "[cut]", "total_share") > 0.99
    elif machine.arch == "riscv32":  # whose kernel misses the innermost caller
        assert share(lines, "main", "total_share") > 0.6
    else:
        assert share(lines, "work", "total_share") > 0.6


def test_the_first_interval_begins_once_sampling_has(machine):
    machine.run("bpfpmu record -g -I 1m -- steps spin=1")
    out = machine.json("bpfpmu.jsonl")
    row = out.one("row")
    created = float(machine.run("stat -c %.9W bpfpmu.jsonl").stdout)
    assert row["time"] - row["interval_ns"] / 1e9 > created - 0.002  # times are rounded


def test_three_to_one_in_a_process_that_has_exited(machine):
    lines = profile(machine, "-I 1m -- three_to_one 1200")
    assert len(machine.json("bpfpmu.jsonl")["total"]) == 1
    assert_three_to_one(lines)


@pytest.mark.long
def test_three_to_one_in_a_process_that_was_already_running(machine):
    machine.run("three_to_one 60000 &\n"
                "until grep -q libc /proc/$!/maps && grep -q three /proc/$!/comm; do :; done\n"
                "bpfpmu record -F 3000 -I 100 -p $! -- three_to_one 1500")
    lines = report(machine)
    assert lines.one("row")["comm"] == "three_to_one"
    assert_three_to_one(lines)


@pytest.mark.long
def test_samples_stand_for_the_cpu_time_of_the_target_alone(machine):
    machine.run("four_to_one 5000 &\n"
                "bpfpmu record --sample cpu-clock -c 500000 -- three_to_one 400")
    lines = report(machine)
    assert not lines.where("function", function="caller")
    period = sum(line["period"] for line in lines["function"])
    assert period == pytest.approx(lines.one("total")["cpu_ns"], rel=0.25)


@pytest.mark.machines("x86_64-6.12")
def test_every_fault_is_one_sample(machine):
    machine.run("bpfpmu record -g --sample page-faults -c 1 -e page-faults -- "
                "dd if=/dev/zero of=/dev/null bs=20M count=1")
    lines = report(machine)
    assert lines.one("profile")["samples"] == lines.count("page-faults") > 50


def test_stacks_run_from_main_to_the_leaf(machine):
    lines = profile(machine, "-g -- three_to_one 200")
    assert share(lines, "main", "total_share") > 0.9 > 0.05 > share(lines, "main")
    assert ";main;work;heavy " in machine.run("bpfpmu report --format folded --no-inline").stdout


@pytest.mark.machines("host", "x86_64-6.1")
@pytest.mark.parametrize("rate", ["-F 2000", "-c 500000"])
def test_a_precise_event_has_the_same_stacks(machine, rate):
    record = f"bpfpmu record --sample cpu-clock:p -g {rate} --"
    machine.run(f"{record} three_to_one {outlast_start(machine)}")
    lines = report(machine)
    assert lines["function"][0]["function"] == "heavy"
    assert share(lines, "work", "total_share") > 0.6
    machine.run(f"{record} dd if=/dev/zero of=/dev/null bs=1 count=50000")
    stacks = machine.run("bpfpmu report --format folded").stdout
    assert re.search(r"^dd;(.*;)?[^;]*[^]];entry_SYSCALL.*;vfs_read", stacks, re.M)


@pytest.mark.machines("x86_64-5.10")
def test_says_when_a_precise_event_can_have_no_stacks(machine):
    result = machine.run("bpfpmu record --sample cpu-clock:p -g -- true", status=125)
    assert "Leave out the p or -g" in result.stderr


@pytest.mark.long
def test_all_user_keeps_the_kernel_out(machine):
    copying = "dd if=/dev/zero of=/dev/null bs=1 count=300000"
    both = profile(machine, f"-g -- {copying}")
    named = [line for line in both.where("function", binary="[kernel]")
             if line["function"] != "[unknown]"]
    assert sum(line["share"] for line in named) > 0.1
    assert any("sys_read" in line["function"] for line in named)
    user = profile(machine, f"-g --all-user -- {copying}")
    assert user["function"] and not user.where("function", binary="[kernel]")
    kernel = profile(machine, f"-g --all-kernel -- {copying}")
    assert {line["binary"] for line in kernel["function"] if line["samples"]} >= {"[kernel]"}
    assert not any(line["binary"].startswith("/") for line in kernel["function"])


def test_each_function_gets_its_own_ipc(machine):
    sysfs = MadeUpSysfs(machine, IPC_EVENTS)
    lines = profile(machine, f"{sysfs.option} -- two_ipcs 300")
    assert lines.one("function", function="efficient")["ipc"] == pytest.approx(2, rel=0.1)
    assert lines.one("function", function="stalled")["ipc"] == pytest.approx(0.5, rel=0.1)
    assert lines.one("function", function="stalled")["flags"] == ["estimated"]
    assert "approximate" in machine.run("bpfpmu report --show functions").stdout


@pytest.mark.machines("arm64")
def test_function_ipc_from_a_pmu(machine):
    """The emulator takes two cycles for every instruction."""
    machine.run("bpfpmu record -- three_to_one 100")
    lines = report(machine)
    assert lines.one("profile")["event"] == "cycles"
    for name in "heavy", "light":
        assert lines.one("function", function=name)["ipc"] == pytest.approx(0.5, abs=0.01)


# As many as the arm64 guest has counters.
FULL_PMU = "-e cycles,instructions,r08,r11,r08:u,r11:u,r08:k"


@pytest.mark.machines("arm64")
@pytest.mark.parametrize("options, advised", [("--sample cycles", False), ("", True)])
def test_the_sampler_gets_a_counter_before_the_counted_events(machine, options, advised):
    """Its samples aren't judged: this emulator can lose an overflow while groups take turns."""
    machine.run(f"bpfpmu record {FULL_PMU} {options} -- three_to_one 50")
    lines = report(machine)
    assert lines.one("profile")["event"] == "cycles"
    assert "stopped_ms" not in lines.one("profile")["lost"]
    coverage = lines.one("total")["coverage"]
    assert coverage["cycles"] == coverage["instructions"] == 1 > coverage["r08"] > 0
    assert any("--sample cpu-clock" in note for note in lines.one("header")["notes"]) == advised


@pytest.mark.machines("arm64")
def test_a_named_event_without_a_free_counter_is_refused(machine):
    result = machine.run("hold_counters 0 bpfpmu record --sample instructions -- true", status=125)
    assert "no counter is free" in result.stderr


@pytest.mark.machines("arm64")
@pytest.mark.parametrize("free, event, blamed", [
    (1, "r08", "beside the sampled event"), (0, "cpu-clock", "other programs")])
def test_a_counted_event_without_a_counter_says_who_has_it(machine, free, event, blamed):
    machine.run(f"hold_counters {free} bpfpmu record -e instructions --sample {event} -- true")
    assert blamed in report(machine).one("total")["missing"]["instructions"]


def test_a_busy_run_without_a_sample_gets_a_warning(machine):
    for options, warned in ("--sample major-faults -c 1000000", True), ("--no-samples", False):
        result = machine.run(f"bpfpmu record {options} -- three_to_one 150")
        assert ("gave no sample" in result.stderr) == warned


def test_without_a_pmu_ipc_is_missing_not_zero(machine):
    sysfs = MadeUpSysfs(machine, None)
    hottest = profile(machine, f"{sysfs.option} -e cs -- three_to_one 50")["function"][0]
    assert hottest["ipc"] is None and hottest["missing"]["ipc"]


@pytest.mark.machines("x86_64-6.1")
def test_sampling_resumes_on_a_cpu_that_returns(machine):
    machine.run("""
        online=/sys/devices/system/cpu/cpu1/online
        bpfpmu record -I 100 -- sh -c "echo 0 >$online; echo 1 >$online; sleep 0.5
                                       taskset 2 three_to_one 300" """)
    assert share(report(machine), "heavy", "samples") > 50
    assert report(machine).one("profile")["lost"]["stopped_ms"] > 0


@pytest.mark.machines("x86_64-6.1")
def test_sampling_goes_on_while_a_cpu_is_offline(machine):
    machine.run("""
        online=/sys/devices/system/cpu/cpu1/online
        trap "echo 1 >$online" EXIT
        bpfpmu record -I 100 -- sh -c "echo 0 >$online; sleep 0.5; three_to_one 300" """)
    assert share(report(machine), "heavy", "samples") > 50


@pytest.mark.parametrize("options, words", [
    ("--sample branches -c 1", "BTS"),
    ("--sample branch-instructions:u -c 1", "BTS"),
    ("--sample r00c4 -c 1", "BTS"),
    ("-F 1000000", "perf_event_max_sample_rate"),
    ("--sample cpu-clock -b", "LBR"),
    ("--sample nonesuch", "nonesuch"),
])
def test_refuses_what_cannot_be_sampled(machine, options, words):
    result = machine.run(f"bpfpmu record {options} -- touch ran", status=None)
    assert result.status in (2, 125) and words in result.stderr
    machine.run("[ ! -e ran ]")


@pytest.mark.machines("arm64", "x86_64-6.12")
def test_says_when_there_are_no_branch_records(machine):
    assert "LBR" in machine.run("bpfpmu record -b -- true", status=125).stderr
