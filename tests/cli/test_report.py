"""The options and formats of `report`, on one recording of two programs."""

import csv

import pytest

from harness import Host
from profiled import report, share

NASTY = "=cmd\x1b[31m,\"x\""


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    host = Host(tmp_path_factory.mktemp("report"))
    host.run("bpfpmu record -g -F 2000 -I 100 -- sh -c 'three_to_one 200; four_to_one 200'")
    return host.read("bpfpmu.jsonl").decode()


@pytest.fixture
def host(machine, recording):
    machine.write("bpfpmu.jsonl", recording)
    return machine


def test_json_is_framed_and_shares_add_up(host):
    for options in "", "--show functions":
        lines = report(host, options)
        assert (lines.all[0]["type"], lines.all[-1]["type"]) == ("header", "end")
        assert bool(lines["row"]) == (not options)
        assert sum(line["share"] for line in lines["function"]) == pytest.approx(1, abs=0.001)
        assert sum(line["samples"] for line in lines["function"]) == lines.one("profile")["samples"]


def test_regroups_tasks(host):
    assert {"three_to_one", "four_to_one"} <= {row["comm"] for row in report(host)["row"]}
    by_cgroup = report(host, "--by cgroup")
    parts = [by_cgroup.one("row"), *by_cgroup["unattributed"]]
    assert sum(part["cpu_ns"] for part in parts) == by_cgroup.one("total")["cpu_ns"]


def test_filters_narrow_tasks_and_functions_alike(host):
    everything = report(host)
    pid = everything.one("row", comm="three_to_one")["pid"]
    for options in f"-p {pid}", f"-t ' 1, {pid},'", "--comm ^three":
        lines = report(host, options)
        assert share(lines, "heavy") > 0.5 and not lines.where("function", function="caller")
        assert {row["pid"] for row in lines["row"]} == {pid}
        assert sum(line["cpu_ns"] for line in lines["row"] + lines["other"]) == \
            sum(line["cpu_ns"] for line in everything["row"])
        threads = everything.one("total")["tasks"]
        assert lines.one("total")["tasks"] == threads
        # The chosen thread was a shell until its exec, and so may be in "other" too.
        assert threads - 1 <= lines.one("other")["tasks"] <= threads


def test_a_time_range_narrows_the_functions(host):
    lines = report(host, "--to +50ms")
    assert not lines.where("function", function="caller")
    assert lines.one("profile")["samples"] < report(host).one("profile")["samples"]


def test_the_table_sums_what_the_limit_cuts(host):
    out = host.run("bpfpmu report --show FUNCTIONS --limit 2").stdout
    title, headings, *rows = out.splitlines()
    assert "at 2000 Hz" in title and headings.split()[:3] == ["%SELF", "%TOTAL", "SAMPLES"]
    assert "[other: " in rows[2]
    assert sum(float(row.split()[0]) for row in rows[:3]) == pytest.approx(100, abs=0.2)


def test_csv_matches_json(host):
    rows = list(csv.DictReader(host.run("bpfpmu report --format CSV --show functions").stdout
                               .split("\n")))
    assert [(row["function"], int(row["samples"])) for row in rows] == \
        [(line["function"], line["samples"]) for line in report(host)["function"]]


def test_names_stay_text(host, recording):
    host.write("bpfpmu.jsonl", recording.replace('"heavy"', r'"=cmd\u001b[31m,\"x\""'))
    assert share(report(host), NASTY) > 0
    assert "\x1b" not in host.run("bpfpmu report").stdout
    rows = csv.reader(host.run("bpfpmu report -x, --show functions").stdout.split("\n"))
    assert any(row and row[0].startswith("'=cmd") for row in rows)


def test_every_way_to_name_the_input_needs_no_privileges(host):
    expected = host.run("bpfpmu report; mv bpfpmu.jsonl other").stdout
    for arguments in "other", "-i other", "- <other", "other -o out; cat out":
        assert host.run(f"bpfpmu report {arguments}").stdout == expected
    assert host.run("setpriv --reuid 65534 --inh-caps -all /proc/self/fd/3 report - "
                    "3<$(command -v bpfpmu) <other").stdout == expected


def test_a_missing_line_is_named(host, recording):
    lines = recording.splitlines(keepends=True)
    host.write("bpfpmu.jsonl", "".join(line for line in lines if '"type":"binary"' not in line))
    assert '"binary" of a "locations" line' in host.run("bpfpmu report", status=1).stderr


@pytest.mark.parametrize("options, status, words", [
    ("--show branches", 1, "record -b"),
    ("--show nothing", 2, "--show takes"),
    ("--format xml", 2, "folded"),
    ("-x, --show tasks,functions", 2, "one table"),
    ("-p one", 2, "list of numbers"),
    ("-p 1", 1, "no task that ran in 'bpfpmu.jsonl' matches"),
    ("--comm ^four --to +50ms", 1, "no task that ran in that part of"),
    ("--format folded --limit 3", 2, "don't apply"),
    ("--sort nonesuch", 2, "nonesuch"),
    ("-o ./bpfpmu.jsonl", 2, "overwrite"),
    ("a b", 2, "one recording"),
    ("--show functions >/dev/full", 1, "No space"),
])
def test_refusals(host, recording, options, status, words):
    assert words in host.run(f"bpfpmu report {options}", status=status).stderr
    assert host.read("bpfpmu.jsonl").decode() == recording
