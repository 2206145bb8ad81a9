"""Known IPC and topdown through Linux's Intel and AMD drivers, on the x86 PMU model."""

from dataclasses import dataclass

import pytest
from pytest import approx

from chips import LEVEL_1, LEVEL_2, PROFILES, known, worst_points
from serving import Page

# About 120 ms each, so that they compete from start to end.
MILLIONS = {"fast": 120, "memory": 15, "branchy": 48}
CROWDS = [["branchy"], ["fast", "memory"], ["fast", "memory", "branchy"],
          ["memory", "branchy", "memory", "branchy"]]
ROUNDS, TURN = 750, 20_000
SLOT_METRICS = "bpfpmu_topdown_slots_total", "bpfpmu_topdown_level2_slots_total"
TASKS = sum(map(len, CROWDS)) + 2


def write_load(machine, scale=1):
    """Each crowd in turn shares one CPU, and then two tasks that switch all the time."""
    crowds = "".join("".join(f"bottleneck spin {name} {MILLIONS[name] * scale} & "
                             for name in crowd) + "wait\n" for crowd in CROWDS)
    machine.write("crowds", f"{crowds}bottleneck pingpong memory branchy "
                            f"{ROUNDS * scale} {TURN} >ops\n")
    machine.write("load", "".join(f"taskset -c {cpu} sh crowds\n" for cpu in range(machine.cpus)))


@dataclass
class Task:
    name: str
    switches: int
    cycles: float
    instructions: float
    topdown: dict | None
    on_e_core: bool

    @property
    def own_instructions(self):
        return ROUNDS * TURN if self.switches >= ROUNDS else MILLIONS[self.name] * 1e6


def tasks_of_rows(out):
    for row in out["row"]:
        for pmu, kind in row["pmus"].items() if row["comm"] in PROFILES else ():
            yield Task(row["comm"], row["switches"], kind["counts"]["cycles"],
                       kind["counts"]["instructions"], kind.get("topdown"), pmu == "cpu_atom")


def from_stat(machine, options):
    machine.run(f"bpfpmu stat {options} -j -o out -- sh load")
    return tasks_of_rows(machine.json("out"))


def from_top(machine, options):
    shown = machine.run(f"bpfpmu top -b -d 100 {options} -j -- sh load")
    return tasks_of_rows(shown.json("stderr"))


def from_recording(machine, options, rate="-F 166"):
    """The model's cores run at 0.5 GHz, so this rate samples as many cycles apart as the default
    does at 3 GHz."""
    return tasks_of_rows(machine.run(f"bpfpmu record {options} {rate} -o out -- sh load && "
                                     "bpfpmu report -j out").json())


def from_serve(machine, options):
    page = Page(machine.run(f"""
        bpfpmu serve --by process --listen 127.0.0.1:9000 {options} 2>said & server=$!
        until grep -q serving said; do kill -0 $server || exit; sleep 0.1; done
        sh load; sleep 0.2; wget -qO- http://127.0.0.1:9000/metrics; kill $server; wait""").stdout)
    for labels, cycles in page.series("bpfpmu_cycles_total"):
        if labels.get("comm") not in PROFILES or not cycles:
            continue
        slots = {found["category"]: value for name in SLOT_METRICS
                 for found, value in page.series(name, **labels)}
        whole = sum(slots.get(part, 0) for part in (*LEVEL_1, "smt_contention"))
        yield Task(labels["comm"],
                   sum(page.one(f"bpfpmu_{kind}_switches_total", pid=labels["pid"],
                                comm=labels["comm"]) for kind in ("voluntary", "involuntary")),
                   cycles, page.one("bpfpmu_instructions_total", **labels),
                   {part: value / whole for part, value in slots.items()} if whole else None,
                   labels.get("pmu") == "cpu_atom")


def expected_parts(machine, level, on_e_core):
    if machine.chip == "zen3" or not machine.kernel_knows_chip:
        return set()
    details = (["branch_mispredicts", "fetch_latency", "resource_bound"] if on_e_core else
               ["branch_mispredicts", "fetch_latency"] if machine.chip in ("skl", "icl") else
               LEVEL_2)
    return {*LEVEL_1, *(details if level == 2 else ())}


def rotates(machine, level):
    """Level 1 never takes turns, and level 2 only where no set of counters holds it."""
    return level == 2 and machine.chip in ("zen4", "skl", "spr-guest")


@pytest.mark.chips
@pytest.mark.parametrize("level", [1, 2])
@pytest.mark.parametrize("read", [from_stat, from_top, from_serve, from_recording],
                         ids=["stat", "top", "serve", "record"])
def test_tasks_that_share_a_cpu_get_their_known_ipc_and_topdown(machine, watchdog, read, level):
    # Starting a task is a burst of kernel code that only one group sees.
    scale, allowed_points = (2, 3) if rotates(machine, level) else (1, 0.5)
    write_load(machine, scale)
    tasks = list(read(machine, f"--td-level {level}"))
    assert len(tasks) == TASKS * machine.cpus
    for task in tasks:
        own = scale * task.own_instructions
        # The rest is the kernel's, with our own programs at each switch.
        assert own <= task.instructions <= own * 2, task
        truth = known(task.name, own, task.instructions)
        # There cycles come from APERF, which runs on while the sampler has the PMU stopped.
        from_aperf = read is from_recording and level == 2 and task.on_e_core
        if machine.kernel_knows_chip or machine.chip != "adl":
            assert task.cycles / task.instructions == approx(
                truth.cpi * (2 if task.on_e_core else 1), rel=0.006 if from_aperf else 0.005), task
        parts = {part for part, share in (task.topdown or {}).items() if share is not None}
        assert parts >= expected_parts(machine, level, task.on_e_core), task
        assert not (task.on_e_core and "memory_bound" in parts)
        if parts:
            bound = 0.6 if from_aperf else allowed_points
            assert worst_points(task.topdown, truth) <= bound, task


@pytest.mark.machines("zen4", "skl")
def test_sampling_at_the_default_rate_moves_the_results_little(machine):
    """With the watchdog on, these chips take cycles from APERF, which counts the interrupts too."""
    write_load(machine)
    tasks = list(from_recording(machine, "", rate=""))
    assert len(tasks) == TASKS
    for task in tasks:
        truth = known(task.name, task.own_instructions, task.instructions)
        assert task.cycles / task.instructions == approx(truth.cpi, rel=0.02), task
        assert worst_points(task.topdown, truth) <= 1.5, task
