"""Each export is given to the program that it is for."""

import re
from harness import ROOT
from pathlib import Path

import pytest

from walked import PERIOD, ROUNDS, Program, write_recording

LINKS = ["-pie -fPIE", "-no-pie", "-fuse-ld=lld"]
PPROF = "HOME=$PWD go tool pprof"


def llvm_tool(name):
    """Debian's PATH has these only with a version, and under that name perf2bolt is llvm-bolt."""
    return max(Path("/usr/lib").glob(f"llvm-*/bin/{name}"), default=name)


@pytest.fixture
def program(machine):
    built = Program(machine)
    write_recording(machine, built)
    return built


def test_folded_stacks_run_from_the_task_inwards(machine, program):
    assert machine.run("bpfpmu report --format FOLDED").stdout == (
        f"annotated;main;hot_loop {80 * PERIOD}\nannotated;main;usual_target {20 * PERIOD}\n")
    assert machine.run("bpfpmu report --format folded --from +1s").stdout.count("\n") == 1


def test_folded_names_cannot_add_frames_or_lines(machine, program):
    write_recording(machine, program, comm="a;b\nc 9", kind="kernel",
                    names=lambda name: "[unknown]" if name == "main" else "<[u8; 4]>::len")
    assert machine.run("bpfpmu report --format folded").stdout == (
        rf"a:b\x0ac 9;[annotated]_[k];<[u8: 4]>::len_[k] {100 * PERIOD}" "\n")


@pytest.mark.tools
def test_pprof_reads_weights_callers_and_labels(machine, program):
    machine.run("bpfpmu report --format pprof -o profile.pb.gz; rm annotated")
    top = machine.run(f"{PPROF} -top profile.pb.gz").stdout
    assert f"File: annotated\nBuild ID: {program.build_id}\nType: cpu\n" in top
    assert "Duration: 2s" in top
    rows = {line.split()[-1]: line.split() for line in top.splitlines()[-3:]}
    assert rows["hot_loop"][:2] == ["80ms", "80.00%"]
    assert rows["main"][0] == "0" and rows["main"][3] == "100ms"
    assert "100%): 5000000" in machine.run(f"{PPROF} -tags profile.pb.gz").stdout


@pytest.mark.tools
def test_pprof_has_a_type_for_each_part_of_sampled_topdown(machine):
    machine.run(f"bpfpmu report {ROOT}/tests/recordings/sampled-topdown.jsonl --format pprof -o p")
    for kind, function in ("backend_bound", "spin_memory"), ("bad_speculation", "spin_branchy"):
        top = machine.run(f"{PPROF} -top -nodecount=1 -sample_index={kind} p").stdout
        assert top.split()[-1] == function


@pytest.mark.tools
def test_a_real_recording_names_its_hot_function(machine):
    machine.run("bpfpmu record -g -- annotated 300")
    top = machine.run(f"bpfpmu report --format pprof >p; {PPROF} -top -nodecount=1 p").stdout
    assert top.split()[-1] == "hot_loop"
    folded = machine.run("bpfpmu report --format folded").stdout.splitlines()
    hottest = max(folded, key=lambda line: int(line.split()[-1]))
    assert re.fullmatch(r"annotated;.*main;hot_loop \d+", hottest)


@pytest.mark.parametrize("flags", ["-pie -fPIE", "-no-pie"])
@pytest.mark.tools
def test_pprof_keeps_apart_files_with_code_at_one_address(machine, flags):
    loop = ("__attribute__((noipa, aligned(4096))) void %s(void)"
            "{ for (volatile long i = 0; i < %d; i++); }\n")
    machine.write("l.c", loop % ("in_library", 9e7))
    machine.write("p.c", loop % ("in_program", 3e7) +
                  "void in_library(void); int main(void) { in_program(); in_library(); }")
    machine.run(f"""cc -O1 -shared -fPIC l.c -o libl.so; cc -O1 {flags} p.c $PWD/libl.so -o p
        bpfpmu record -g -F 3000 -- ./p; bpfpmu report --format pprof -o profile""")
    raw = machine.run(f"{PPROF} -raw profile").stdout
    spans = sorted((int(start, 16), int(limit, 16))
                   for start, limit in re.findall(r"^\d+: (0x\w+)/(0x\w+)/", raw, re.MULTILINE))
    assert len(spans) > 2 and all(a[1] <= b[0] for a, b in zip(spans, spans[1:]))
    flat = re.search(r"(\S+) .* in_program", machine.run(f"{PPROF} -top profile").stdout)[1]
    listing = machine.run(f"{PPROF} -disasm in_program profile", status=None).stdout
    # Go's copy of pprof finds nothing in a file that has moved, not even another's samples.
    expected = [flat] if flags == "-no-pie" else []
    assert re.findall(r"(\S+) +\S+ \(flat, cum\)", listing) == expected


@pytest.mark.parametrize("flags", LINKS)
@pytest.mark.tools
def test_perf2bolt_places_every_branch(machine, flags):
    program = Program(machine, flags)
    write_recording(machine, program)
    log = machine.run(f"""bpfpmu report --format bolt -o branches
        {llvm_tool('perf2bolt')} annotated --pa -p branches -o fdata""").stdout
    assert re.search(r"traces mismatching disassembled function contents: 0\b", log)
    assert re.search(r"out of range traces involving unknown regions: 0\b", log.lower())
    rows = [line.split() for line in machine.read("fdata").decode().splitlines()]
    calls = {row[4].split("/")[0]: int(row[7]) for row in rows
             if row[1].startswith("hot_loop") and row[5] == "0"}
    assert calls == {"direct_step": 600, "usual_target": 600, "other_target": 200}
    assert sum(int(row[6]) for row in rows) == ROUNDS // 40


@pytest.mark.parametrize("flags", LINKS)
@pytest.mark.tools
def test_llvm_profgen_finds_the_hot_function_and_its_calls(machine, flags):
    write_recording(machine, Program(machine, flags))
    machine.run(f"""bpfpmu report --format profgen -o branches
        {llvm_tool('llvm-profgen')} --binary=annotated --unsymbolized-profile=branches \\
            --format=text --output=profile""")
    profile = machine.read("profile").decode()
    assert profile.startswith("hot_loop:")
    assert "usual_target:600 other_target:200" in profile and "direct_step:600" in profile


@pytest.mark.parametrize("form", ["bolt", "profgen"])
def test_optimiser_input_is_for_the_sampled_build_only(machine, program, form):
    export = f"bpfpmu report --format {form}"
    before = machine.run(f"{export}; mv annotated kept").stdout
    Program(machine, "-O1")
    machine.write("earlier", before)
    assert "build ID" in machine.run(f"{export} -o earlier", status=1).stderr
    assert machine.read("earlier").decode() == before
    assert machine.run(f"{export} --binary kept").stdout == before
    write_recording(machine, program, branches=False)
    assert "record -b" in machine.run(export, status=1).stderr


@pytest.mark.parametrize("form", ["folded", "pprof", "bolt", "profgen", "html"])
def test_a_full_disk_is_an_error(machine, program, form):
    assert "No space" in machine.run(f"bpfpmu report --format {form} >/dev/full", status=1).stderr


@pytest.mark.parametrize("form", ["folded", "pprof"])
def test_counts_alone_make_no_profile(machine, form):
    machine.run("bpfpmu stat -j -o counts -- true")
    result = machine.run(f"bpfpmu report counts --format {form} -o out", status=1)
    assert "no samples" in result.stderr
    machine.run("[ ! -e out ]")
