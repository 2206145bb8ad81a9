"""Vendors' lists: Linux's own, and a few made-up entries in their format."""

import json

import kernels

MADE_UP_CPU = {"BPFPMU_CPUID": "Toy-6-1"}
LIST_PATH = "bpfpmu/event-lists/x86/toy/all.json.gz"  # of the made-up list, once installed


def real_lists():
    return kernels.source_folder("tools/perf/pmu-events") / "arch"


def write_tree(tree, entries):
    """A Linux source tree whose only list holds those entries, and is for MADE_UP_CPU."""
    files = {"Makefile": "VERSION = 9\nPATCHLEVEL = 1\n", "LICENSES/preferred/GPL-2.0": "Terms\n",
             "tools/perf/pmu-events/arch/x86/mapfile.csv": "Toy-6-[12],v1,toy,core\n",
             "tools/perf/pmu-events/arch/x86/toy/all.json": json.dumps(entries)}
    for name, text in files.items():
        (tree / name).parent.mkdir(parents=True, exist_ok=True)
        (tree / name).write_text(text)
    return tree


def make_options(folder):
    """Keeps `make install` from downloading, and from changing what build/bpfpmu finds."""
    tree = write_tree(folder / "linux", [{"EventName": "TOY.LOADS", "EventCode": "0x1"}])
    return f"LINUX={tree} EVENT_LISTS={folder}/lists"
