"""Opening recordings: one of each format version, and the same as people save or damage it."""

import gzip
import json

import pytest

from harness import ROOT

# Recorded by version 0.1.0, with system calls standing in for hardware events. Never rewrite it.
VERSION_1 = (ROOT / "tests/recordings/version-1.jsonl").read_bytes()
LINES = VERSION_1.splitlines(keepends=True)
TOTALS = [number for number, line in enumerate(LINES) if b'"type":"total"' in line]


def report(machine, data, options="", status=0):
    machine.write("in", data)
    return machine.run(f"bpfpmu report -j --by thread {options} in", status=status)


def edited(number, **changes):
    line = json.dumps({**json.loads(LINES[number]), **changes}).encode() + b"\n"
    return b"".join([*LINES[:number], line, *LINES[number + 1:]])


def test_version_1_opens(machine):
    result = report(machine, VERSION_1)
    assert result.stderr == ""
    out = result.json()
    fast, slow = out.one("row", comm="fast"), out.one("row", comm="slow")
    assert (fast["ipc"], fast["topdown"]["retiring"], fast["flags"]) == (2, 0.7, [])
    assert (slow["ipc"], slow["topdown"]["backend_bound"]) == (0.25, 0.6)
    assert fast["counts"] == {"cycles": 40000, "instructions": 80000}
    assert sum(function["share"] for function in out["function"]) == pytest.approx(1, abs=0.01)


VARIANTS = {
    "crlf": VERSION_1.replace(b"\n", b"\r\n"),
    "blank lines": b"\n" + VERSION_1.replace(b"\n", b"\n \t\n"),
    "byte order mark": b"\xef\xbb\xbf" + VERSION_1,
    "no last newline": VERSION_1.rstrip(),
    "gzip": gzip.compress(VERSION_1),
    "keys sorted": b"".join(json.dumps(json.loads(line), sort_keys=True).encode() + b"\n"
                            for line in LINES),
    "later additions": edited(1, novelty=[1]).replace(b"\n", b'\n{"type":"novelty"}\n', 2),
}


@pytest.mark.parametrize("name", VARIANTS)
def test_the_way_it_was_saved_makes_no_difference(machine, name):
    assert report(machine, VARIANTS[name]) == report(machine, VERSION_1)


def test_joined_recordings_add_up(machine):
    fast = report(machine, VERSION_1 * 2).json().one("row", comm="fast")
    assert (fast["counts"]["cycles"], fast["ipc"]) == (80000, 2)


@pytest.mark.parametrize("tail", [b"", LINES[TOTALS[0] + 1], LINES[TOTALS[1]][:-20], b"\0" * 4096],
                         ids=["at a total", "after a line", "in a total", "zeros"])
def test_a_file_cut_short_opens_to_its_last_whole_interval(machine, tail):
    result = report(machine, b"".join(LINES[:TOTALS[0] + 1]) + tail)
    assert "cut short" in result.stderr
    assert result.json().one("total")["cpu_ns"] == json.loads(LINES[TOTALS[0]])["cpu_ns"]


REFUSED = {
    "late names": (LINES[0] + b'{"type":"late_names","pid":1,"runs":[[7,1]]}\n' +
                   b"".join(LINES[1:]), 'line 2: a "late_names" line needs'),
    "empty": (b"", "is empty"),
    "only a header": (LINES[0], "before the \"total\""),
    "perf": (b"PERFILE2h\0\0\0", "line 1: this is perf's"),
    "csv": (b"type,time\nrow,1\n", "line 1: this isn't a bpfpmu recording"),
    "other json": (b'{"event":"cycles"}\n', 'line 1: it has no "type"'),
    "headless": (b"".join(LINES[1:]), 'line 1: a recording starts with a "header"'),
    "newer": (edited(0, version=2), "line 1: its format is version 2"),
    "torn": (b"".join([LINES[0], LINES[1][:50], b"\n", *LINES[2:]]), "line 2: it isn't a line of"),
    "negative": (edited(1, cpu_ns=-1), 'line 2: "cpu_ns"'),
    "unknown PMU": (edited(1, pmus={"gpu": {}}), 'line 2: "pmus"'),
    "timeless": (edited(TOTALS[0], time="noon"), f"line {TOTALS[0] + 1}: a total needs"),
    "long": (edited(1, comm="x" * 2**20), "line 2: it is longer than 1 MiB"),
    "deep": (edited(1, novelty=json.loads("[" * 32 + "]" * 32)), "line 2: it nests more than 32"),
    "other events": (VERSION_1 + edited(0, pmus=[]), f"line {len(LINES) + 1}: this header has"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_bad_file_is_refused_with_its_line_and_cause(machine, name):
    data, cause = REFUSED[name]
    result = report(machine, data, status=1)
    assert cause in result.stderr
    assert (result.stdout, result.stderr.count("\n")) == ("", 1)


def test_a_row_that_went_missing_is_noticed(machine):
    assert f"line {TOTALS[0] + 1}: the rows before" in report(machine, edited(1, type="Row")).stderr


def test_endless_junk_is_refused(machine):
    assert "1 MiB" in machine.run("bpfpmu report /dev/zero", status=1).stderr


@pytest.mark.parametrize("options, status, cause", [
    ("--from teatime", 2, "teatime"),
    ("--from +2s --to +1s", 2, "later than"),
    ("--to 2001-01-01", 1, "it runs from"),
])
def test_a_bad_range_names_the_cause(machine, options, status, cause):
    assert cause in report(machine, VERSION_1, options, status).stderr


def test_counts_alone_are_enough(machine):
    row = {"time": 1798218000.25, "interval_ns": 10**9, "cpu_ns": 10**9,
           "counts": {"cycles": 3 * 10**9, "instructions": 57 * 10**8},
           "coverage": {"cycles": 1.0, "instructions": 0.5}}
    lines = [{"type": "header", "version": 1, "events": ["cycles", "instructions"]},
             {"type": "row", "pid": 812, "tid": 815, "comm": "worker", **row},
             {"type": "total", **row}, {"type": "end"}]
    out = report(machine, "\n".join(map(json.dumps, lines))).json().one("row", tid=815)
    assert (out["ipc"], out["flags"]) == (1.9, ["scaled"])


def test_the_output_of_stat_opens(machine):
    machine.run("bpfpmu stat -j -I 20 -o out -- sh -c 'sleep 0.05; /bin/true'")
    faults = sum(row["faults"] for row in machine.json("out").where("row", comm="sleep"))
    assert machine.run("bpfpmu report -j out").json().one("row", comm="sleep")["faults"] == faults
    assert faults > 0
    assert "counted by process" in machine.run("bpfpmu report --by thread out", status=1).stderr
