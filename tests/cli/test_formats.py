"""The three formats, from real counts."""

import csv
import io

import pytest

from made_up import MadeUpSysfs, slot_mix


def test_topdown_reaches_every_format(machine):
    sysfs = MadeUpSysfs(machine)
    work = sysfs.workload(work=slot_mix(ipc=2, retiring=0.5, memory_bound=0.3, slots=2000))
    sysfs.stat(work, "--td-level 2")
    report = "bpfpmu report --by thread --comm '^work$' out"
    row = next(csv.DictReader(io.StringIO(machine.run(f"{report} --format csv").stdout)))
    assert [row[key] for key in ("comm", "ipc", "retiring", "memory_bound")] == \
        ["work", "2", "0.5", "0.3"]

    lines = [line.split() for line in machine.run(report).stdout.splitlines()]
    cells = {heading: cell for above, line in zip(lines, lines[1:])
             if above[-1:] == ["NAME"] for heading, cell in zip(above, line)}
    assert [cells[key].rstrip("+") for key in ("IPC", "%RETIRE", "%MEMORY")] == \
        ["2.00", "50.0", "30.0"]


@pytest.mark.parametrize("name, in_json, in_csv", [
    ("12345678901234\\303\\251", "12345678901234\ufffd", "12345678901234\ufffd"),
    ("=1+1,\\033[H\"", '=1+1,\x1b[H"', "'=1+1,\\x1b[H\""),
], ids=["cut in a character", "formula and escape"])
def test_any_name_stays_text(machine, name, in_json, in_csv):
    machine.write("rename", f"printf '{name}' >/proc/$$/comm")
    machine.run("""for format in table json csv; do
            bpfpmu stat --format $format -o $format -- sh rename
        done
        bpfpmu record --no-samples -- sh rename""")
    assert machine.json("json").one("row")["comm"] == in_json
    assert machine.run("bpfpmu report -j").json().one("row")["comm"] == in_json
    assert next(csv.DictReader(io.StringIO(machine.read("csv").decode())))["comm"] == in_csv
    assert in_csv.lstrip("'") in machine.read("table").decode()


def test_output_that_cannot_be_written_is_a_failure(machine):
    assert "No space left" in machine.run("bpfpmu stat --duration 10ms >/dev/full", status=1).stderr
