"""Recordings of chosen stacks, whose right summaries can be worked out by hand."""

import re
from collections import namedtuple

import top_recording

PID = 5_000_000
Frame = namedtuple("Frame", "function binary build_id offset address",
                   defaults=["/gone/app", "", 0, 0])


def frames_of(text):
    """From "main;libc:read", the outermost first."""
    return tuple(Frame(name, f"/gone/{binary or 'app'}") for binary, _, name in
                 (frame.rpartition(":") for frame in text.split(";")))


def write(path, stacks, has_stacks=True):
    """`stacks` maps tuples of frames, or their text, to numbers of samples."""
    lines = [top_recording.thread("app", PID, 50),
             {"type": "sampling", "event": "cycles", "frequency": 99, "stacks": has_stacks},
             {"type": "sampled_thread", "number": 0, "id": PID, "process_id": PID, "pid": PID,
              "tid": PID, "comm": "app", "process_comm": "app"}]
    known = {"binary": {}, "locations": {}, "stacks": {}}

    def number(kind, key, /, **fields):
        if key not in known[kind]:
            known[kind][key] = len(known[kind])
            lines.append({"type": kind, "number": known[kind][key], **fields})
        return known[kind][key]

    for frames, count in stacks.items():
        stack = -1
        for frame in frames_of(frames) if isinstance(frames, str) else frames:
            binary = number("binary", frame.binary, kind="file", path=frame.binary,
                            build_id=frame.build_id)
            location = number("locations", frame, binary=binary, offset=hex(frame.offset),
                              address=hex(frame.address), runs=[[frame.function, 0]])
            stack = number("stacks", (stack, location), frames=[stack + 1, location])
        lines.append({"type": "samples", "thread": 0, "stacks": [stack], "counts": [count],
                      "period": {"each": 1000}})
    top_recording.write(path, [lines])


def instructions(machine, name, function):
    """A frame for each instruction of a function of the file `name`, as binutils lists them."""
    listing = machine.run(f"readelf -n {name}; "
                          f"objdump -F --no-show-raw-insn --disassemble={function} {name}").stdout
    build_id = "".join(re.findall(r"Build ID: (\w+)", listing))
    start, offset = re.search(rf"^(\w+) <{function}> \(File Offset: (\w+)", listing, re.M).groups()
    bias = int(start, 16) - int(offset, 16)
    return [Frame(function, str(machine.workdir / name), build_id, int(address, 16) - bias,
                  int(address, 16)) for address in re.findall(r"^ +(\w+):\t", listing, re.M)]
