"""Who gets the counters of the x86 PMU model: bpfpmu, the watchdog, other programs and a host."""

import pytest

from chips import GENERAL_COUNTERS, known, set_watchdog, worst_points

SPIN = "bottleneck spin branchy 10"


def stat(machine, options="", work=SPIN, env=None):
    machine.run(f"bpfpmu stat {options} -j -o out -- {work}", env=env)
    return machine.json("out")


def notes(out):
    return "\n".join(out.one("header")["notes"])


def rotating(out):
    return [counter["name"] for pmu in out.one("header")["pmus"] for counter in pmu["counters"]
            if counter["rotates"]]


def points_off(out, own_instructions=10e6):
    row = out.one("row", comm="branchy")
    return worst_points(row["topdown"],
                        known("branchy", own_instructions, row["counts"]["instructions"]))


def beside(observer, script):
    """Runs the script once the observer has its counters."""
    return f"""{observer} 2>said & observer=$!
        until grep -q serving said || [ -s flight ]; do kill -0 $observer || exit; sleep 0.1; done
        {script}
        status=$?; kill $observer; wait; exit $status"""


@pytest.mark.chips
def test_a_switch_writes_no_register_and_level_1_takes_no_turns(machine, watchdog):
    for options in "", "--all-user", "--td-level 2":
        if options == "--all-user" and machine.chip == "skl" and watchdog:
            continue  # four events on three counters, as APERF takes no filter
        ops = machine.run(f"bpfpmu stat {options} -j -o out -- taskset 1 "
                          "bottleneck pingpong fast fast 2000 500").stdout.split()
        ops = dict(zip(ops[::2], map(float, ops[1::2])))
        assert ops["rdpmc"] >= 2 and ops["wrmsr"] < 0.5, options
        assert "level 2" in options.replace("-", " ") or not rotating(machine.json("out"))


@pytest.mark.machines("zen4")
def test_free_running_registers_stand_in_only_where_counters_are_short(machine, watchdog):
    out = stat(machine)
    assert ("instructions come from the irperf register" in notes(out)) == watchdog
    assert "aperf" not in notes(out) and points_off(out) < 0.5


@pytest.mark.machines("zen4")
def test_ipc_survives_when_others_hold_every_counter(machine):
    out = machine.run(f"hold_counters 0 bpfpmu stat -j -- {SPIN}").json("stderr")
    row = out.one("row", comm="branchy")
    assert 1 / row["ipc"] == pytest.approx(
        known("branchy", 10e6, row["counts"]["instructions"]).cpi, rel=0.005)
    assert row["topdown"] is None and "NMI watchdog" in row["missing"]["topdown"]


@pytest.mark.machines("zen4")
def test_a_remainder_is_named_for_all_that_it_may_hold(machine):
    alone = stat(machine, "--all-user")
    assert "bad speculation is what the other parts leave" in notes(alone)
    assert points_off(alone) < 0.5

    machine.run("echo 1 >smt")
    shared = machine.run(f"""unshare -m sh -c 'mount --bind smt /sys/devices/system/cpu/smt/active
        bpfpmu stat --all-user -j -- {SPIN}'""").json("stderr")
    topdown, truth = (out.one("row", comm="branchy")["topdown"] for out in (shared, alone))
    assert topdown.get("bad_speculation") is None and topdown.get("smt_contention") is None
    assert topdown["bad_speculation_or_smt"] == pytest.approx(truth["bad_speculation"], abs=0.005)
    assert not rotating(shared)


@pytest.mark.machines("spr")
def test_slots_take_a_general_counter_where_one_is_free(machine):
    for level, name in (1, "topdown.slots_p"), (2, "slots"):
        [pmu] = stat(machine, f"--td-level {level}").one("header")["pmus"]
        assert name in [counter["name"] for counter in pmu["counters"]]


@pytest.mark.machines("spr")
def test_level_1_stays_exact_while_level_2_takes_turns(machine):
    out = stat(machine, "--all-user --td-level 2")
    assert "level 2 of topdown is estimated" in notes(out)
    assert "topdown.memory_bound_slots" in rotating(out)
    assert not {"uops_retired.slots", "int_misc.uop_dropping"} & set(rotating(out))


@pytest.mark.machines("spr")
def test_filtered_slots_neither_stop_topdown_nor_lend_their_filter(machine):
    out = stat(machine, "-e slots:u,instructions --topdown")
    assert points_off(out) < 0.5
    row = stat(machine, "-e slots:u,topdown-retiring:k").one("row", comm="branchy")
    assert row["counts"]["slots:u"] > 0 and row["counts"]["topdown-retiring:k"] is None
    assert "filtered differently" in row["missing"]["topdown-retiring:k"]


@pytest.mark.machines("zen4", "spr", "skl")
@pytest.mark.parametrize("observer", [
    "serve --listen 127.0.0.1:9000",
    pytest.param("record --keep 1m -I 100ms -o flight", marks=pytest.mark.slow),
], ids=["serve", "flight recorder"])
def test_a_watchdog_that_starts_later_gets_its_counter(machine, observer):
    """The watchdog is a pinned count of cycles, which is simpler to watch from a second run."""
    set_watchdog(machine, False)
    try:
        machine.run(beside(f"bpfpmu {observer} --td-level {2 if machine.chip == 'spr' else 1}",
                           f"bpfpmu stat -e cycles -j -o out -- {SPIN}"))
    finally:
        set_watchdog(machine, True)
    assert machine.json("out").one("row", comm="branchy")["counts"]["cycles"] >= 12.5e6


@pytest.mark.machines("zen4", "spr")
@pytest.mark.parametrize("left", [pytest.param(1, marks=pytest.mark.slow), 2])
def test_counters_are_left_for_another_program(machine, watchdog, left):
    events = ",".join(["branches"] * left)
    machine.run(beside(f"bpfpmu serve --listen 127.0.0.1:9000 --td-level 2 --leave-counters {left}",
                       f"sleep 0.1; bpfpmu stat -e {events} -j -o out -- {SPIN}"))
    row = machine.json("out").one("row", comm="branchy")
    assert len(row["counts"]) == left and not row["flags"]
    assert all(count == pytest.approx(2e6, rel=0.2) for count in row["counts"].values())


@pytest.fixture
def as_guest(machine):
    """Options with which bpfpmu takes the chip for a virtual machine's, whose watchdog is off."""
    machine.write("proc/cpuinfo", machine.run("cat /proc/cpuinfo").stdout.replace(
        " fpu ", " fpu hypervisor "))
    set_watchdog(machine, False)
    yield "--procfs proc"
    set_watchdog(machine, True)


@pytest.mark.machines("zen4", "spr", "spr-guest", "skl")
def test_a_frozen_counter_is_left_out_and_named(machine, as_guest, freeze):
    level = "--td-level 2" if machine.chip == "spr" else ""
    assert "frozen" not in notes(stat(machine, f"{as_guest} {level}"))
    freeze(GENERAL_COUNTERS[machine.chip] - 1)
    out = stat(machine, f"{as_guest} {level}", "bottleneck spin branchy 1")
    assert "the host has frozen" in notes(out)
    if machine.chip == "skl":
        assert rotating(out)
    else:
        assert points_off(out, 1e6) < 0.5
    if machine.chip == "zen4":
        assert out.one("row", comm="branchy")["topdown"]["bad_speculation_or_smt"] > 0.2


@pytest.mark.machines("zen4")
def test_too_many_frozen_counters_leave_ipc_alone(machine, as_guest, freeze):
    freeze(2, 3, 4, 5)
    row = stat(machine, as_guest, "bottleneck spin branchy 1").one("row", comm="branchy")
    assert row["ipc"] > 0.8 and row["topdown"] is None
    assert "the host has frozen" in row["missing"]["topdown"]


@pytest.mark.machines("spr")
@pytest.mark.parametrize("frozen", [[], [7]], ids=["all counters work", "one is frozen"])
def test_an_event_that_a_host_filters_gives_no_topdown_even_to_a_short_row(machine, as_guest,
                                                                           freeze, frozen):
    freeze(*frozen)
    # The chip lacks Skylake's uops_issued.any, which so opens and stays at 0.
    out = stat(machine, f"{as_guest} --td-method plain", "bottleneck spin branchy 1",
               env={"BPFPMU_CPUID": "GenuineIntel-6-55"})
    row = out.one("row", comm="branchy")
    assert row["topdown"] is None and "uops_issued.any: it stays at 0" in row["missing"]["topdown"]


@pytest.mark.machines("spr")
def test_a_filtered_event_of_level_2_costs_only_its_split(machine, as_guest):
    # Of Panther Lake's events, the chip lacks only idq_bubbles.fetch_latency.
    out = stat(machine, f"{as_guest} --td-method plain --td-level 2", "bottleneck spin branchy 1",
               env={"BPFPMU_CPUID": "GenuineIntel-6-CC"})
    topdown = out.one("row", comm="branchy")["topdown"]
    assert "doesn't split frontend_bound: idq_bubbles.fetch_latency: it stays at 0" in notes(out)
    assert topdown.get("fetch_latency") is None and topdown.get("fetch_bandwidth") is None
    assert topdown["branch_mispredicts"] > 0.2 and topdown["memory_bound"] > 0


@pytest.mark.machines("zen4")
def test_a_counter_that_freezes_later_takes_topdown_from_short_rows_too(machine, freeze):
    machine.run("""bpfpmu stat -I 500ms -j -o out -- sh -c 'bottleneck freeze 0x30; sleep 0.6
        bottleneck spin memory 100; bottleneck spin branchy 1'""")
    rows = machine.json("out").where("row", comm="branchy")
    assert rows and all(row["topdown"] is None for row in rows)
    assert "stood still" in rows[0]["missing"]["topdown"]
