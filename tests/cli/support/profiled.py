"""Recordings with samples, and what `report` says of them."""

from harness import ROOT

FEED = ROOT / "build/bpf/branch_feed"


def report(machine, options=""):
    return machine.run(f"bpfpmu report -j {options}").json()


def profile(machine, arguments, options=""):
    """Records at a rate that makes a short run enough. Shell code may follow the arguments."""
    machine.run(f"bpfpmu record -F 3000 {arguments}")
    return report(machine, options)


def share(lines, function, field="share", **fields):
    return sum(line[field] for line in lines.where("function", function=function, **fields))


def feed(machine, text, options=""):
    """Makes a recording of branch records, in the syntax of tests/bpf/branch_feed.c."""
    machine.write("records", text)
    machine.run(f"{FEED} {options} <records >bpfpmu.jsonl")
    return report(machine)
