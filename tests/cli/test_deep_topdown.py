"""Topdown below level 2, from a made-up vendor's tree and from Intel's on the PMU model."""

import pytest
from pytest import approx

from event_lists import CHASER, copy_lists, real_lists, toy_topdown
from made_up import slot_mix

DEEP = {"l2_bound", "dram_bound", "mem_latency", "divider"}
DIVIDER = {**slot_mix(ipc=0.5, retiring=0.1, memory_bound=0.1, slots=4000), "divider": 500}


@pytest.fixture
def toy(machine):
    sysfs, tree = toy_topdown(machine)
    sysfs.option += f" --event-lists {tree}"
    return sysfs


def deep_parts(row):
    return {part: share for part, share in row["topdown"].items() if part in DEEP}


@pytest.mark.parametrize("options, parts", [
    ("--td-level 3", {"l2_bound": 0.1, "dram_bound": 0.6}),
    ("--td-part ' Core_Bound'", {"divider": 0.02}),
    ("--td-part tma_dram_bound", {"dram_bound": 0.6, "mem_latency": 0.4})])
def test_a_command_gets_the_children_of_one_part(toy, options, parts):
    row = toy.stat(toy.workload(chaser=CHASER), options).one("row", comm="chaser")
    assert deep_parts(row) == parts and row["topdown"]["memory_bound"] == 0.7


@pytest.mark.parametrize("counts, level, parts", [(DIVIDER, 3, {"divider"}),
                                                  (CHASER, 4, {"dram_bound", "mem_latency"})])
def test_a_running_target_gets_the_children_of_its_largest_part(toy, counts, level, parts):
    toy.machine.run(f"""{toy.workload("-r 0 -s 5", app=counts)} &
        bpfpmu stat {toy.option} --td-level {level} -p $! --duration 0.5 -j -o out""", env=toy.env)
    assert set(deep_parts(toy.machine.json("out").one("row"))) == parts


@pytest.mark.long
def test_the_vendor_splits_what_the_built_in_level_2_does_not(toy):
    toy.machine.run(f"""{toy.workload("-r 0 -s 5", app=DIVIDER)} &
        bpfpmu stat {toy.option} --td-level 3 -p $! --duration 1 -j -o out""",
                    env={"BPFPMU_CPUID": "GenuineIntel-6-6A"})
    out = toy.machine.json("out")
    assert {part["name"] for part in out.one("header")["metrics"]} == {
        "memory_bound", "core_bound", "divider"}
    assert out.one("row")["topdown"]["core_bound"] == approx(0.65, abs=0.05)


def test_the_advice_names_what_to_sample_and_what_to_split_even_from_a_recording(toy):
    work = toy.workload(chaser={event: 60 * count for event, count in CHASER.items()},
                        divider={event: 60 * count for event, count in DIVIDER.items()})
    toy.run("record", f"--no-samples --td-level 3 -- {work}")
    text = toy.machine.run("rm -r linux; bpfpmu report --by thread").stdout
    assert "%dram_bound" in text
    assert ("dram_bound is the largest part at level 3, with about 60%; find its code with "
            "'bpfpmu record --sample toy.loads:p -- COMMAND'; split it with --td-part dram_bound"
            ) in text
    assert "core_bound is the largest part at level 2" in text and "--td-part core_bound" in text


def test_a_share_that_is_out_of_range_is_invalid(toy):
    row = toy.stat(toy.workload(odd={**CHASER, "l1": 300}), "--td-level 3").one("row", comm="odd")
    assert row["topdown"]["l2_bound"] == -0.3 and "invalid" in row["flags"]


def test_says_why_it_goes_no_deeper(toy):
    def notes(options):
        return " ".join(toy.stat("true", options).one("header")["notes"])

    assert "short of level 4: name a part of level 3 with --td-part" in notes("--td-level 5")
    assert "doesn't split divider" in notes("--td-part divider")
    assert "did you mean dram_bound?" in toy.run("stat", "--td-part dram true", status=2).stderr
    toy.env["BPFPMU_CPUID"] = "Toy-7-1"
    assert "short of level 3: the vendors' lists have nothing" in notes("--td-level 3")


@pytest.mark.machines("spr", "spr-guest")
def test_two_tasks_on_a_cpu_each_get_the_cache_that_they_wait_for(machine, require_lab):
    with require_lab():
        copy_lists(machine, real_lists())
    machine.run("bpfpmu stat --td-level 3 --event-lists . -j -o out -- "
                "sh -c 'bottleneck spin cache 100 & bottleneck spin memory 50; wait'")
    out = machine.json("out")
    for name, due in ("cache", [0.05, 0.6, 0.04, 0.01]), ("memory", [0.02, 0.03, 0.05, 0.7]):
        topdown = out.one("row", comm=name)["topdown"]
        assert [topdown[f"{cache}_bound"] for cache in ("l1", "l2", "l3", "dram")] == approx(
            due, abs=0.03)
