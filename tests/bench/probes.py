"""The time that --function adds to a call, beside an empty uprobe and return probe."""

import functools
import re
import shutil
import subprocess
import tempfile
import time

from figures import interleaved, ratio
from observers import BPFPMU, bpfpmu, serving, watching, workload
from switches import EMPTY_PROGRAM, switch_ns

CALLS = 200
SETTING_PROBES = 0.5  # seconds, in which a tool may sleep without being ready


def offset_of(program, function):
    listing = subprocess.check_output(["objdump", "-F", f"--disassemble={function}", program],
                                      text=True)
    return re.search(rf"<{function}> \(File Offset: (0x\w+)\)", listing)[1]


def added_ns(caller, command):
    alone = switch_ns(caller)
    with watching(command):
        time.sleep(SETTING_PROBES)
        return switch_ns(caller) - alone


def measure(rounds):
    with tempfile.TemporaryDirectory() as folder:
        program = shutil.copy(workload("calls"), folder)
        with serving(program, "timed", CALLS) as caller:
            target = ["-p", str(caller.pid), "--function", "small"]
            commands = {
                "pair": [EMPTY_PROGRAM, program, offset_of(program, "small")],
                "default": [BPFPMU, "stat", *target],
                "six": bpfpmu("stat", *target),
            }
            added = interleaved(rounds, {name: functools.partial(added_ns, caller, command)
                                         for name, command in commands.items()})
    yield ratio("A call under `--function`, with the default events", added["default"],
                added["pair"], "an empty pair", "ns", 2)
    yield ratio("The same, with six events", added["six"], added["pair"], "an empty pair", "ns", 2)
