"""Overloads, and static functions of one name, are different functions in every view."""

import json
import re

import pytest

from harness import ROOT
from profiled import profile, report, share

FLAGS = f"-O2 -g -fno-omit-frame-pointer -fno-optimize-sibling-calls -I{ROOT}/tests/workloads"
HEAD = """
#include <stdlib.h>
#include "burn.h"
#define SPIN(ms) for (long end = cpu_ms() + (ms); cpu_ms() < end;) burn(100000)
"""
OVERLOADS = HEAD + """
NAMED void convert(int ms) { SPIN(ms); }
NAMED void convert(double ms) { SPIN((long)ms); }
int main(int, char **argv) { convert(atoi(argv[1])); convert(atof(argv[2])); }
"""
STATIC = HEAD + "static NAMED void step(long ms) { SPIN(ms); } void %s(long ms) { step(ms); }\n"
CALLER = HEAD + """
void first(long), second(long);
int main(int argc, char **argv) { first(atoi(argv[1])); second(atoi(argv[2])); }
"""


def build_overloads(machine, flags=""):
    machine.write("p.cc", OVERLOADS)
    machine.run(f"c++ {FLAGS} {flags} -o p p.cc")
    return "convert(int)", "convert(double)"


def build_statics(machine, flags="", files=("a.c", "b.c")):
    machine.run("mkdir -p x y")
    machine.write(files[0], STATIC % "first")
    machine.write(files[1], STATIC % "second")
    machine.write("main.c", CALLER)
    machine.run(f"cc {FLAGS} {flags} -o p main.c {' '.join(files)}")
    return "step [a.c]", "step [b.c]"


def build_twins(machine):
    """Not even their files' names differ."""
    build_statics(machine, files=("x/util.c", "y/util.c"))
    starts = re.findall(r"0*(\w+) t step", machine.run("nm -n p").stdout)
    return [f"step [util.c 0x{start}]" for start in starts]


def annotated(machine, function):
    heading = machine.run(f"bpfpmu annotate --function '{function}'").stdout
    name, samples = re.match(r"(.*) in /.*\n(\d+) samples", heading).groups()
    return name, int(samples)


def changes(machine, old, new):
    lines = machine.run(f"bpfpmu compare -j {old} {new}").json()["function_change"]
    return {line["name"]: line for line in lines}


@pytest.mark.parametrize("build", [build_overloads, build_statics, build_twins])
def test_each_has_its_own_samples_in_every_view(machine, build):
    more, less = build(machine)
    # The two run in different intervals, so neither interval has both.
    lines = profile(machine, "-g -I 30 -- ./p 150 50")
    assert share(lines, more) > 2 * share(lines, less) > 0.3
    folded = machine.run("bpfpmu report --format folded").stdout
    page = machine.run("bpfpmu report --format html").stdout
    pprof = machine.run("bpfpmu report --format pprof | gzip -d | strings").stdout
    for name in more, less:
        periods = re.findall(rf";{re.escape(name)}(?:;\w+_\[i\])* (\d+)$", folded, re.M)
        assert sum(map(int, periods)) == share(lines, name, "period")
        assert name in page and name in pprof
        assert annotated(machine, name) == (name, share(lines, name, "samples"))
    assert annotated(machine, re.match(r"\w+", more)[0])[0] == more
    assert {more, less} <= changes(machine, "bpfpmu.jsonl", "bpfpmu.jsonl").keys()


def test_an_overload_is_found_however_it_is_typed(machine):
    build_overloads(machine)
    profile(machine, "-- ./p 60 20")
    for typed in "_Z7convertd", " void convert( double )", "CONVERT(DOUBLE)":
        assert annotated(machine, typed)[0] == "convert(double)"


@pytest.mark.parametrize("build", [build_overloads, build_statics])
def test_compare_matches_each_across_builds(machine, build):
    falls, rises = build(machine)
    machine.run("bpfpmu record -F 3000 -o old -- ./p 120 30")
    build(machine, "-falign-functions=256")
    machine.run("bpfpmu record -F 3000 -o new -- ./p 30 120")
    found = changes(machine, "old", "new")
    assert found[falls]["old_samples"] > 2 * found[falls]["new_samples"] > 0
    assert found[rises]["new_samples"] > 2 * found[rises]["old_samples"] > 0


def test_a_recording_without_details_has_them_as_one(machine):
    names = build_overloads(machine)
    apart = profile(machine, "-- ./p 60 20; mv bpfpmu.jsonl new; cp new bpfpmu.jsonl")
    samples = sum(share(apart, name, "samples") for name in names)
    lines = [json.loads(line) for line in machine.read("new").splitlines()]
    for line in lines:
        line.pop("details", None)
    machine.write("bpfpmu.jsonl", "".join(json.dumps(line) + "\n" for line in lines))
    assert share(report(machine), "convert", "samples") == samples
    assert annotated(machine, "convert") == ("convert", samples)
    both = changes(machine, "bpfpmu.jsonl", "new")["convert"]
    assert both["old_samples"] == both["new_samples"] == samples
