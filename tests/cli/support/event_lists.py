"""Vendors' lists: Linux's own, and a few made-up entries in their format."""

import io
import json
import tarfile

import kernels
from made_up import MadeUpSysfs, slot_mix

MADE_UP_CPU = {"BPFPMU_CPUID": "Toy-6-1"}
LIST_PATH = "bpfpmu/event-lists/x86/toy/all.json.gz"  # of the made-up list, once installed
FOLDERS = {"spr": "sapphirerapids", "spr-guest": "sapphirerapids", "icl": "icelakex",
           "skl": "cascadelakex", "adl": "alderlake", "zen4": "amdzen4", "zen3": "amdzen3"}


def real_lists():
    return kernels.source_folder("tools/perf/pmu-events") / "arch"


def copy_lists(machine, lists):
    """Puts a chip's lists in its guest, for `--event-lists .`, less the uncore's large ones."""
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as tar:
        for name in "mapfile.csv", FOLDERS[machine.chip]:
            tar.add(lists / "x86" / name, f"x86/{name}",
                    filter=lambda member: None if "uncore" in member.name else member)
    machine.write("lists.tgz", packed.getvalue())
    machine.run("tar -xzf lists.tgz")


def write_tree(tree, entries):
    """A Linux source tree whose only list holds those entries, for MADE_UP_CPU or Ice Lake."""
    files = {"Makefile": "VERSION = 9\nPATCHLEVEL = 1\n", "LICENSES/preferred/GPL-2.0": "Terms\n",
             "tools/perf/pmu-events/arch/x86/mapfile.csv":
                 "Toy-6-[12],v1,toy,core\nGenuineIntel-6-6A,v1,toy,core\n",
             "tools/perf/pmu-events/arch/x86/toy/all.json": json.dumps(entries)}
    for name, text in files.items():
        (tree / name).parent.mkdir(parents=True, exist_ok=True)
        (tree / name).write_text(text)
    return tree


def make_options(folder):
    """Keeps `make install` from downloading, and from changing what build/bpfpmu finds."""
    tree = write_tree(folder / "linux", [{"EventName": "TOY.LOADS", "EventCode": "0x1"}])
    return f"LINUX={tree} EVENT_LISTS={folder}/lists"


# Of its 1,000 cycles, 100 wait on L2 and 600 on DRAM, of which 400 are latency.
CHASER = {**slot_mix(ipc=0.5, retiring=0.1, memory_bound=0.7, slots=4000),
          "l1": 700, "l2": 600, "latency": 400, "divider": 20}


def toy_topdown(machine):
    """A made-up PMU, and a source tree with its vendor's topdown."""
    sysfs = MadeUpSysfs(machine)

    def part(name, level, parent, expression="0", **more):
        return {"MetricName": f"tma_{name}", "MetricExpr": expression, "ScaleUnit": "100%",
                "MetricGroup": f"TopdownL{level};tma_L{level}_group;tma_{parent}_group",
                "MetricThreshold": f"tma_{name} > 0.05 & tma_{parent} > 0.2", **more}

    entries = [
        *({"EventName": f"TOY.{name}", "EventCode": hex(sysfs.tracepoint_for(name))}
          for name in ("l1", "l2", "latency", "divider")),
        {"EventName": "TOY.LOADS", "EventCode": "0x1"},
        part("retiring", 1, "none"), part("backend_bound", 1, "none"),
        part("memory_bound", 2, "backend_bound", "topdown\\-mem\\-bound / slots"),
        part("core_bound", 2, "backend_bound", "topdown\\-be\\-bound / slots - tma_memory_bound"),
        part("l2_bound", 3, "memory_bound", "(TOY.L1 - TOY.L2) / cycles"),
        part("dram_bound", 3, "memory_bound", "TOY.L2 / cycles",
             PublicDescription="Waits. Sample with: TOY.LOADS_PS. Related metrics: none"),
        part("mem_latency", 4, "dram_bound", "TOY.LATENCY / cycles"),
        part("divider", 3, "core_bound", "TOY.DIVIDER / cycles")]
    sysfs.env.update(MADE_UP_CPU)
    return sysfs, write_tree(machine.workdir / "linux", entries)
