"""Every raw code in the CPU tables, against the event lists that ship in the Linux source."""

import json
import re

import pytest

import kernels
from harness import ROOT
from made_up import MadeUpSysfs
from stand_in import AMD_FORMAT, INTEL_FORMAT, WIDE_FORMAT

# No PMU has this type, so no code is ever counted.
NO_PMU_TYPE = 0x7fff0000
INTEL_LISTS = {
    "2A": "sandybridge", "2D": "jaketown", "3A": "ivybridge", "3E": "ivytown", "3C": "haswell",
    "3F": "haswellx", "3D": "broadwell", "4F": "broadwellx", "56": "broadwellde", "5E": "skylake",
    "55-4": "skylakex", "55-7": "cascadelakex", "7E": "icelake", "6A": "icelakex",
    "8C": "tigerlake", "A7": "rocketlake", "8F": "sapphirerapids", "CF": "emeraldrapids",
    "AD": "graniterapids", "BE": "alderlaken", "AF": "sierraforest", "B6": "grandridge"}
HYBRID_LISTS = {"97": "alderlake", "AA": "meteorlake", "BD": "lunarlake"}
CPUS = [
    *((f"GenuineIntel-6-{model}", "cpu", f"x86/{name}") for model, name in INTEL_LISTS.items()),
    *((f"GenuineIntel-6-{model}", pmu, f"x86/{name}") for model, name in HYBRID_LISTS.items()
      for pmu in ("cpu_core", "cpu_atom")),
    ("AuthenticAMD-23-31", "cpu", "x86/amdzen2"), ("AuthenticAMD-25-1", "cpu", "x86/amdzen3"),
    ("AuthenticAMD-25-11", "cpu", "x86/amdzen4"), ("AuthenticAMD-26-2", "cpu", "x86/amdzen5"),
    ("0x00000000410fd4f0", "cpu", "arm64"), ("0x00000000410fd8e0", "cpu", "arm64"),
    # Linux lists no 32-bit core, but the A53 kept the codes of the A7, and ARMv8 those of the A15.
    ("0x00000000410fc075", "cpu", "arm64/arm/cortex-a53"), ("0x00000000414fc0f0", "cpu", "arm64"),
    ("0x00000000410fc075", "cpu", "arm64"),
    ("0x000000004e0f0100", "cpu", "arm64"),
    ("0x00000000c00fac30", "cpu", "arm64/ampere/ampereone"),
    ("0x004d0200", "cpu", "powerpc/power8"), ("0x004e1202", "cpu", "powerpc/power9"),
    ("0x00800200", "cpu", "powerpc/power10"),
    ("0x489-0x8000000000000007-0x0", "cpu", "riscv/sifive/u74"),
    ("0x5b7-0x0-0x0", "cpu", "riscv/thead/c900-legacy")]
# What Linux 6.12 doesn't list under these names.
UNLISTED = {"cycles", "instructions", "idq_bubbles.fetch_latency",
            "de_no_dispatch_per_slot.no_ops_from_frontend_cycles", "stall_frontend_flush",
            "stall_frontend_membound", "stall_backend_membound", "cpu_slot",
            "stall_slot_frontend_without_mispred"}


def config_of(entry):
    def number(key):
        return int(entry.get(key, "0").split(",")[0], 0)

    code = number("EventCode")
    if "UMask" in entry and code > 0xff:
        code = code & 0xff | code >> 8 << 32
    return (code | number("UMask") << 8 | number("EdgeDetect") << 18 | number("Invert") << 23
            | number("CounterMask") << 24)


def published_codes(folder, pmu):
    codes = {}
    for path in folder.glob("*.json"):
        if re.search("uncore|metric", path.name):
            continue
        for entry in json.loads(path.read_text()):
            if "EventName" in entry and entry.get("Unit", pmu) == pmu:
                if "amdzen" in folder.name:
                    entry.setdefault("UMask", "0")
                codes[entry["EventName"].lower()] = config_of(entry)
    return codes


def table_codes(sysfs, cpuid, pmu):
    terms = INTEL_FORMAT if "Intel" in cpuid else AMD_FORMAT if "AMD" in cpuid else WIDE_FORMAT
    sysfs.machine.run(f"rm -rf {sysfs.path}/bus/event_source/devices/cpu*")
    sysfs.write_pmu(pmu, {"type": NO_PMU_TYPE, "cpus": "0-8191",
                          **{f"format/{term}": bits for term, bits in terms.items()}})
    sysfs.env["BPFPMU_CPUID"] = cpuid
    listed = sysfs.run("doctor", "--events -j --event-lists . | grep -v '\"tracepoint\"'").json()
    return {event["name"]: int(event["config"], 16)
            for event in listed.where("event", pmu=pmu, perf_type=NO_PMU_TYPE)}


@pytest.mark.tools
def test_raw_codes_are_those_of_the_linux_source(machine, require_lab):
    with require_lab():
        lists = kernels.source_folder("tools/perf/pmu-events") / "arch"
    sysfs, checked = MadeUpSysfs(machine, None), set()
    for cpuid, pmu, folder in CPUS:
        published, ours = published_codes(lists / folder, pmu), table_codes(sysfs, cpuid, pmu)
        assert ours, cpuid
        shared = ours.keys() & published.keys()
        assert [name for name in shared if ours[name] != published[name]] == [], (folder, pmu)
        checked |= shared
    in_tables = {name for path in ROOT.glob("arch/*/events.c") if path.parent.name != "mips"
                 for name in re.findall(r'\{"([^"]+)",', path.read_text())}
    assert in_tables - checked <= UNLISTED
