"""Recordings with made-up branch records, for a machine that has no hardware for them.

The records come from walking the real disassembly of tests/workloads/annotated.c, as binutils
prints it, and deciding each branch as the source does. So they test what reads a recording, and
say nothing about silicon.
"""

import json
import re
from collections import Counter, namedtuple

import pytest

from harness import ROOT

SOURCE = ROOT / "tests/workloads/annotated.c"
ROUNDS = 800
PERIOD = 1_000_000
Instruction = namedtuple("Instruction", "address offset function mnemonic operand")


class Program:
    def __init__(self, machine, flags="-pie -fPIE", name="annotated"):
        if machine.arch != "x86_64":
            pytest.skip("the walk knows only x86's branches")
        self.path = f"{machine.workdir}/{name}"
        listing = machine.run(f"""
            gcc -O2 -g -Wl,--build-id {flags} {SOURCE} -o './{name}'
            readelf -n './{name}'; objdump -dF --no-show-raw-insn -j .text './{name}'""").stdout
        self.build_id = "".join(re.findall(r"Build ID: (\w+)", listing))
        self.code = []
        for line in listing.splitlines():
            if heading := re.match(r"(\w+) <(.*)> \(File Offset: (\w+)\):", line):
                function, bias = heading[2], int(heading[1], 16) - int(heading[3], 16)
            elif parts := re.match(r" +(\w+):\t(\S+) *(\S*)", line):
                address = int(parts[1], 16)
                self.code.append(
                    Instruction(address, address - bias, function, *parts.groups()[1:]))

    def find(self, function, mnemonic=""):
        return [each for each in self.code
                if each.function == function and each.mnemonic.startswith(mnemonic)]

    def at(self, operand):
        return next(each for each in self.code if each.address == int(operand, 16))

    def after(self, instruction):
        return self.code[self.code.index(instruction) + 1]

    def walk(self):
        """The taken branches of ROUNDS turns of the loop, as (from, to, mispredicted)."""
        closing = next(jump for jump in self.find("hot_loop", "j")
                       if self.at(jump.operand).address < jump.address)
        taken = []
        for turn in range(1, ROUNDS + 1):
            now, returns = self.at(closing.operand), []
            while now != closing:
                to, missed = None, False
                if now.mnemonic == "call":
                    returns.append(self.after(now))
                    to = self.at(now.operand) if now.operand[0] != "*" else \
                        self.find("other_target" if turn % 4 == 3 else "usual_target")[0]
                elif now.mnemonic.startswith("ret"):
                    to = returns.pop()
                elif now.mnemonic.startswith("j") and turn % 4 == 0:
                    to, missed = self.at(now.operand), turn % 40 == 0
                if to:
                    taken.append((now, to, missed))
                now = to or self.after(now)
            taken.append((closing, self.at(closing.operand), False))
        return taken


def sampled_thread(number, comm):
    return {"type": "sampled_thread", "number": number, "id": number + 1, "process_id": 1,
            "pid": 5_000_000, "tid": 5_000_000 + number, "comm": comm, "process_comm": comm}


def definitions(program, names, kind):
    """Location N is instruction N. Stack N is that instruction, called from main."""
    yield {"type": "binary", "number": 0, "kind": kind, "path": program.path,
           "build_id": program.build_id}
    for number, each in enumerate(program.code):
        yield {"type": "locations", "number": number, "binary": 0, "offset": hex(each.offset),
               "address": hex(each.address), "runs": [[names(each.function), 0]]}
    caller = program.code.index(program.find("main", "call")[-1])
    yield {"type": "stacks", "number": 0, "frames": [0, caller]}
    for number in range(len(program.code)):
        yield {"type": "stacks", "number": number + 1, "frames": [1, number]}


def edge_lines(program, taken, thread):
    def ends(first, second):
        start = program.code.index(first)
        return {"thread": thread, "from": [start], "to": [program.code.index(second) - start]}

    missed = Counter((source, to) for source, to, was_missed in taken if was_missed)
    for edge, count in Counter((source, to) for source, to, _ in taken).items():
        yield {"type": "branches", **ends(*edge), "counts": [count], "mispredicts": [missed[edge]],
               "predicted": [count - missed[edge]]}
    for edge, count in Counter((old[1], new[0]) for old, new in zip(taken, taken[1:])).items():
        yield {"type": "ranges", **ends(*edge), "counts": [count]}


def write_recording(machine, program, *, names=str, comm="annotated", kind="file", branches=True):
    """Two seconds. In the first, hot_loop's first two divisions get 60 and 20 samples. In the
    second, usual_target gets 20. Two threads share the branches."""
    first, second = program.find("hot_loop", "div")[:2]
    seconds = [{first: 60, second: 20}, {program.find("usual_target")[0]: 20}]
    taken = program.walk() if branches else []
    sampling = {"type": "sampling", "event": "cpu-clock", "frequency": 1000, "stacks": True,
                "branches": branches}
    lines = [{"type": "header", "version": 1, "arch": "x86_64", "events": []},
             sampled_thread(0, comm), sampled_thread(1, comm), *definitions(program, names, kind)]
    for number, samples in enumerate(seconds):
        usage = {"time": 1_800_000_001 + number, "interval_ns": 10**9,
                 "cpu_ns": PERIOD * sum(samples.values())}
        half = taken[number * len(taken) // 2:][:len(taken) // 2]
        lines += [sampling, *edge_lines(program, half, number)]
        lines += [{"type": "samples", "thread": 0, "stacks": [program.code.index(where) + 1],
                   "counts": [count], "period": {"each": PERIOD}}
                  for where, count in samples.items()]
        lines += [{**sampled_thread(0, comm), "type": "row", **usage}, {"type": "total", **usage}]
    machine.write("bpfpmu.jsonl", "".join(json.dumps(line) + "\n"
                                          for line in [*lines, {"type": "end"}]))
