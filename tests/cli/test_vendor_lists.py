"""The lists that ship in the Linux source, beside the perf of the same release."""

import json
import re

import pytest
from pytest import approx

from event_lists import FOLDERS, copy_lists, real_lists
from guest_perf import PERF, pack_perf

CPUS = {
    "GenuineIntel-6-8F": "mem_load_retired.l3_miss", "GenuineIntel-6-55-4": "idq.dsb_uops",
    "GenuineIntel-6-55-7": "ocr.all_data_rd.l3_miss.any_snoop", "AuthenticAMD-25-11": "ex_ret_brn",
    "0x00000000413fd0c1": "l1d_cache_refill", "0x00800200": "pm_ld_miss_l1",
    "0x489-0x8000000000000007-0x0": "integer_load_retired"}
INTEL_METRICS = ["tma_info_thread_cpi", "tma_info_inst_mix_ipbranch",
                 "tma_info_bad_spec_ipmispredict", "tma_bad_speculation"]
AMD_METRICS = ["branch_misprediction_ratio", "retiring", "frontend_bound"]


@pytest.fixture
def lists(require_lab):
    with require_lab():
        return real_lists()


@pytest.mark.tools
@pytest.mark.parametrize("cpuid, event", CPUS.items())
def test_each_architecture_finds_its_cpus_list(machine, lists, cpuid, event):
    listed = machine.run(f"bpfpmu list -j --event-lists {lists} '{event}*'",
                         env={"BPFPMU_CPUID": cpuid}).json()
    assert listed.one("event", name=event)["description"]


@pytest.mark.slow
def test_every_metric_parses(machine, lists):
    entries = [entry for architecture in ("x86", "arm64", "powerpc", "riscv")
               for path in (lists / architecture).rglob("*.json")
               for entry in json.loads(path.read_text()) if "MetricExpr" in entry]
    machine.write("all/x86/mapfile.csv", "All,v1,all,core\n")
    machine.write("all/x86/all/all.json", json.dumps(
        [{"MetricName": f"m{number}", "MetricExpr": entry["MetricExpr"]}
         for number, entry in enumerate(entries)]))
    listed = machine.run("bpfpmu list -j --event-lists all", env={"BPFPMU_CPUID": "All"},
                         timeout=600).json()["metric"]
    assert len(listed) == len(entries) > 5000
    assert [metric for metric in listed if "is bad" in (metric["missing"] or "")] == []


@pytest.fixture
def with_perf(machine, lists, require_lab, tmp_path):
    with require_lab():
        pack_perf(tmp_path / "perf.tar")
        # Too large to send to a running guest.
        machine.shut_down()
        machine.boot([tmp_path / "perf.tar"])
    copy_lists(machine, lists)
    machine.run("tar -xf /usr/local/bin/perf.tar")


def encode(terms, formats):
    """config and config1, from perf's terms and the PMU's format/ folder."""
    words = {"config": 0, "config1": 0}
    for term, value in re.findall(r"(\w+)=(\w+)", terms):
        word, _, ranges = formats.get(term, "").partition(":")
        bits = [bit for span in re.findall(r"(\d+)-?(\d*)", ranges)
                for bit in range(int(span[0]), int(span[1] or span[0]) + 1)]
        if term != "period":
            words[word] |= sum((int(value, 0) >> place & 1) << bit
                               for place, bit in enumerate(bits))
    return words["config"], words["config1"]


@pytest.mark.slow
@pytest.mark.machines(*FOLDERS)
def test_every_core_event_is_encoded_as_perf_does(machine, with_perf):
    listed = machine.run("bpfpmu doctor --events -j --event-lists . | grep '\"description\"'",
                         timeout=900).json()
    ours = {(event["pmu"], event["name"]): event for event in listed["event"]}
    folders = {pmu: dict(line.split(":", 1) for line in machine.run(
        f"cd /sys/bus/event_source/devices/{pmu}/format; grep . *").stdout.split())
        for pmu in {pmu for pmu, _ in ours if pmu.startswith("cpu")}}
    theirs = [event for event in json.loads(machine.run(f"{PERF} list -j --deprecated pmu",
                                                        timeout=900).stdout)
              if event.get("Unit") in folders and event.get("Topic")]
    assert len(theirs) > 200
    for event in theirs:
        own, formats = ours[event["Unit"], event["EventName"]], folders[event["Unit"]]
        if set(re.findall(r"(\w+)=", event["Encoding"])) <= {"period", *formats}:
            assert (int(own["config"], 16), int(own.get("config1", "0"), 16)) == encode(
                event["Encoding"], formats), event
        else:
            assert own["missing"], event


@pytest.mark.slow
@pytest.mark.machines("spr", "zen4")
def test_metrics_agree_with_perf(machine, with_perf):
    names = INTEL_METRICS if machine.chip == "spr" else AMD_METRICS
    work = "bottleneck spin branchy 400"
    machine.run(f"bpfpmu stat -j -o out --event-lists . -M {','.join(names)} -- {work}")
    ours = machine.json("out").one("total")["metrics"]
    for name in names:
        machine.run(f"{PERF} stat -j -o out --metric-no-threshold -M {name} -- {work}")
        lines = [json.loads(line) for line in machine.read("out").decode().splitlines()
                 if line.startswith("{")]
        [theirs] = {float(line["metric-value"]) for line in lines
                    if line.get("metric-unit", "").split()[-1:] == [name]}
        assert ours[name] == approx(theirs, rel=0.02) and theirs > 0
