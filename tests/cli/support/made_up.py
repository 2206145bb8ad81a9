"""A made-up sysfs whose hardware events are system-call tracepoints, for machines with no PMU.

    sysfs = MadeUpSysfs(machine)        # a `cpu` PMU with cycles, instructions, slots and topdown
    work = sysfs.workload(fast=slot_mix(ipc=2, retiring=0.7), slow=slot_mix(ipc=0.25))
    out = sysfs.stat(work)              # or any command, with sysfs.option

The threads `fast` and `slow` then have exactly those figures. That checks planning, BPF, formulas
and output; it says nothing about silicon. stand_in.py does the same for raw event codes.

A host may hide a switch, so there each thread makes its calls with no switch among them. Its row is
then exact, but may still be flagged `partial`, and the total may hold calls of other programs.
Tests of totals and of threads that interleave belong in a guest.
"""

import ctypes
import functools
import shlex
import struct

# As in tests/workloads/event_mix.c.
CALLS = ["getppid", "getpgid", "getsid", "getuid", "geteuid", "getgid", "getegid", "getresuid",
         "getresgid", "getgroups", "getpriority", "ioprio_get", "sched_getparam",
         "sched_getscheduler", "sched_get_priority_max", "sched_get_priority_min",
         "getcpu", "getitimer", "getrusage", "times"]
IPC_EVENTS = ["cpu-cycles", "instructions"]
LEVEL1_EVENTS = ["topdown-retiring", "topdown-bad-spec", "topdown-fe-bound", "topdown-be-bound"]
LEVEL2_EVENTS = ["topdown-heavy-ops", "topdown-br-mispredict", "topdown-fetch-lat",
                 "topdown-mem-bound"]
SLOTS_EVENTS = [*IPC_EVENTS, "slots", *LEVEL1_EVENTS, *LEVEL2_EVENTS]
TRACEPOINT_TYPE = 2
PERF_EVENT_OPEN = {"x86_64": 298, "arm64": 241, "riscv64": 241, "ppc64le": 319}


def slot_mix(ipc=1.0, retiring=0.25, bad_speculation=0.05, frontend_bound=0.1, *, slots=8000,
             heavy_operations=0, branch_mispredicts=0, fetch_latency=0, memory_bound=0):
    """Counts for a core that is 4 wide. Backend bound is the rest; advice needs 100,000 slots."""
    backend_bound = 1 - retiring - bad_speculation - frontend_bound
    shares = [1 / 4, ipc / 4, 1, retiring, bad_speculation, frontend_bound, backend_bound,
              heavy_operations, branch_mispredicts, fetch_latency, memory_bound]
    return {event: round(share * slots) for event, share in zip(SLOTS_EVENTS, shares)}


@functools.cache
def hold_open(arch, tracepoint_id):
    """The last close of a tracepoint takes tens of milliseconds, so tests never make it."""
    disabled = 1
    attr = struct.pack("IIQ24xQ16x", TRACEPOINT_TYPE, 64, tracepoint_id, disabled)
    close_on_exec = 8
    return ctypes.CDLL(None).syscall(ctypes.c_long(PERF_EVENT_OPEN[arch]), attr,
                                     *map(ctypes.c_long, [0, -1, -1, close_on_exec]))


known_ids = {}


def call_id(machine, call):
    key = machine.name, call
    if key not in known_ids:
        known_ids[key] = machine.tracepoint_id(f"syscalls:sys_enter_{call}")
        if not machine.is_guest:
            hold_open(machine.arch, known_ids[key])
    return known_ids[key]


class MadeUpSysfs:
    """Writes the tree in the machine's scratch folder. With events=None it starts with no PMU."""

    def __init__(self, machine, events=SLOTS_EVENTS):
        self.machine = machine
        self.path = f"{machine.workdir}/sysfs"
        self.option = f"--sysfs {self.path}"
        self.calls, self.env = {}, {}
        machine.run("""
            mkdir -p sysfs/bus/event_source/devices sysfs/devices/system/cpu
            ln -s /sys/fs /sys/kernel sysfs/
            for name in online possible present; do
                ln -s /sys/devices/system/cpu/$name sysfs/devices/system/cpu/
            done
            for name in software tracepoint msr; do
                ln -s /sys/bus/event_source/devices/$name sysfs/bus/event_source/devices/
            done""")
        if events is not None:
            self.add_pmu("cpu", events)

    def tracepoint_for(self, event):
        if event not in self.calls:
            self.calls[event] = CALLS[len(self.calls)]
        return call_id(self.machine, self.calls[event])

    def write(self, files, folder=""):
        paths = {f"sysfs/{folder}/{name}": text for name, text in files.items()}
        folders = " ".join({path.rpartition("/")[0] for path in paths})
        self.machine.run(f"mkdir -p {folders}\n" + "\n".join(
            f"echo {shlex.quote(str(text))} >{path}" for path, text in paths.items()))

    def write_pmu(self, name, files):
        self.write(files, f"bus/event_source/devices/{name}")

    def add_pmu(self, name, events, cpus=None):
        """A hybrid part has one PMU for each kind of core, each with its list of `cpus`."""
        self.write_pmu(name, {
            "type": TRACEPOINT_TYPE, "format/event": "config:0-63",
            **{f"events/{event}": f"event={self.tracepoint_for(event):#x}" for event in events},
            **({} if cpus is None else {"cpus": cpus})})

    def workload(self, options="", cpus=None, **threads):
        """The command that runs a thread of each name with its counts, pinned as `cpus` says.
        For a long-lived one, pass options="-r 0 -s 10"."""
        def describe(name, counts):
            place = f"@{cpus[name]}" if name in (cpus or {}) else ""
            calls = ",".join(f"{self.calls[event]}={count}" for event, count in counts.items()
                             if count or event in self.calls)
            return shlex.quote(f"{name}{place}:{calls}")

        # A workload that never ends stays an ordinary task, as a real-time one can't change cgroup.
        program = "event_mix" if self.machine.is_guest or "-r 0" in options else "event_mix -u"
        return " ".join([program, options, *(describe(*item) for item in threads.items())])

    def run(self, command, arguments="", **options):
        """Runs that command of bpfpmu on this tree."""
        return self.machine.run(f"bpfpmu {command} {self.option} {arguments}", env=self.env,
                                **options)

    def stat(self, work, options=""):
        self.run("stat", f"--by thread -j -o out {options} -- {work}")
        return self.machine.json("out")
