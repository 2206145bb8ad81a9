"""Recordings with made-up counts, which give the screen known figures to show."""

import json
from collections import Counter

from made_up import SLOTS_EVENTS, slot_mix

START = 1798168320  # 03:12:00 UTC
SECOND = 10**9
EVENTS = ["cycles", *SLOTS_EVENTS[1:]]


def kind(name="cpu", events=EVENTS, method="intel-slots", level=2):
    return {"name": name, "counters": [{"name": event} for event in events], "cycles": "cycles",
            "instructions": "instructions",
            "topdown": {"method": method, "width": 4, "level": level}}


def thread(comm, pid, cpu, mix=None, *, tid=None, kinds=("cpu",), counts=None, **fields):
    """`cpu` is in percent, and `mix` holds the arguments of slot_mix."""
    cpu_ns = int(cpu * SECOND / 100)
    counts = counts or dict(zip(EVENTS, slot_mix(**(mix or {}), slots=4 * cpu_ns).values()))
    readings = {"counts": counts, "enabled_ns": cpu_ns, "running_ns": cpu_ns}
    return {"type": "row", "comm": comm, "pid": pid, "tid": tid or pid, "tasks": 1,
            "cpu_ns": cpu_ns, "wait_ns": cpu_ns // 100, "cgroup": "/",
            "pmus": {name: readings for name in kinds}, **fields}


def total(rows, time, flags):
    if flags is None:
        flags = sorted({flag for row in rows for flag in row.get("flags", [])})
    pmus = {}
    for row in rows:
        for name, readings in row.get("pmus", {}).items():
            pmu = pmus.setdefault(name, {"counts": Counter(), "enabled_ns": 0, "running_ns": 0})
            pmu["counts"].update(readings["counts"])
            pmu["enabled_ns"] += readings["enabled_ns"]
            pmu["running_ns"] += readings["running_ns"]
    return {"type": "total", "time": time, "interval_ns": SECOND, "pmus": pmus,
            "flags": flags,
            "cost": {"loader_cpu_ns": 2 * 10**6, "bpf_ns": 10**6, "resident_bytes": 5 * 10**6},
            **{key: sum(row.get(key, 0) for row in rows) for key in ["cpu_ns", "wait_ns"]}}


def write(path, intervals, total_flags=None, **header):
    """Each interval is a list of lines, and gets its total."""
    lines = [{"type": "header", "version": 1, "arch": "x86_64", "cpu_model": "MadeUp-1", "cpus": 4,
              "target": "the machine", "events": ["cycles", "instructions"], "pmus": [kind()],
              **header}]
    for number, interval in enumerate(intervals, 1):
        lines += [*interval, total(interval, START + number, total_flags)]
    path.write_text("".join(json.dumps(line) + "\n" for line in [*lines, {"type": "end"}]))


def profile(pid, comm, samples, branches=()):
    """One interval's lines. `samples` maps functions to counts, and each branch is (from, to,
    taken, mispredicted). Give every interval the same functions, in the same order."""
    names = list(samples)
    lines = [
        {"type": "sampling", "event": "cycles", "frequency": 99, "branches": bool(branches)},
        {"type": "sampled_thread", "number": 0, "id": pid, "process_id": pid, "pid": pid,
         "tid": pid, "comm": comm, "process_comm": comm},
        {"type": "binary", "number": 0, "kind": "file", "path": f"/gone/{comm}", "build_id": ""},
        {"type": "locations", "number": 0, "binary": 0, "offset": "0x1000", "address": "0x1000",
         "runs": [[name, 16] for name in names]},
        {"type": "stacks", "number": 0, "frames": [0, 0] + [0, 1] * (len(names) - 1)},
        {"type": "samples", "thread": 0, "stacks": [0] + [1] * (len(names) - 1),
         "counts": list(samples.values()), "period": {"each": 1000}}]
    for source, target, taken, missed in branches:
        lines.append({"type": "branches", "thread": 0, "from": [names.index(source)],
                      "to": [names.index(target) - names.index(source)], "counts": [taken],
                      "mispredicts": [missed], "predicted": [taken - missed]})
    return lines
