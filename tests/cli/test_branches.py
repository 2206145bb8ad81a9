"""Branch records: real ones from POWER's BHRB, and others fed through the same BPF code."""

import csv
import lzma

import pytest

from harness import ROOT
from profiled import feed, report

LBR_DATA = ROOT.parent / "shared/data/autofdo-gzip-lbr.txt.xz"
KERNEL = "0xffffffff81000000"


def sample(*records):
    return "1000 " + " ".join(f"{start}/{end}/{flag}/-/-/{cycles}/"
                              for start, end, flag, cycles in records) + "\n"


def edges(lines):
    return {(line["from"], line["to"]): line["count"] for line in lines["branch"]}


def ranges(machine):
    return {(line["start"], line["end"]): line["count"]
            for line in machine.json("bpfpmu.jsonl")["fed_range"]}


@pytest.mark.machines("ppc64le")
def test_bhrb_finds_calls_made_four_to_one(machine):
    machine.run("bpfpmu record -b --all-user -c 2000003 -- four_to_one 1500")
    lines = report(machine)
    direct, indirect = (sum(line["count"] for line in lines.where(
        "branch", from_function="caller", to_function=name)) for name in ("direct", "indirect"))
    assert indirect > 100
    assert direct / indirect == pytest.approx(4, rel=0.15)
    assert all(0 < int(end, 16) < 1 << 63 for edge in edges(lines) for end in edge)
    assert machine.json("bpfpmu.jsonl")["ranges"]


@pytest.fixture(scope="module")
def lbr_data():
    """From a Xeon X5660 running gzip: testdata/test.lbr of google/autofdo (Apache-2.0)."""
    if not LBR_DATA.exists():
        pytest.skip(f"{LBR_DATA} is missing")
    return lzma.decompress(LBR_DATA.read_bytes())


# The small table is emptied many times on the way.
@pytest.mark.parametrize("options", ["", "-n 128"])
def test_real_lbr_records_give_their_known_answers(machine, lbr_data, options):
    lines = feed(machine, lbr_data, options)
    branches = lines["branch"]
    assert lines.one("profile")["samples"] == 9232
    assert len(branches) == 447
    assert sum(line["count"] for line in branches) == 147712
    assert sum(line["mispredicts"] for line in branches) == 9319
    assert [(line["from"], line["to"], line["count"], line["mispredicts"])
            for line in branches[:2]] == [("0x4078ce", "0x4078b0", 21790, 0),
                                          ("0x401731", "0x401700", 18021, 1789)]
    assert ranges(machine)["0x404e80", "0x404e8e"] == 1134


def test_real_lbr_records_without_the_kernel(machine, lbr_data):
    summary = feed(machine, lbr_data, "-u").one("profile")
    assert (summary["lost"]["filtered"], summary["branch_records"]) == (178, 147712 - 178)


def loop_samples(count):
    """Samples of 16 records each, from a loop that calls one of 200 functions in turn. Every
    seventh call is mispredicted."""
    def round_trip(turn):
        function = 0x2000 + 0x40 * (turn % 200)
        return [("0x1010", hex(function), "P" if turn % 7 else "M", 0),
                (hex(function + 0x20), "0x1015", "P", 0),
                ("0x1020", "0x1030", "P", 0), ("0x1040", "0x1000", "P", 0)]

    records = [record for turn in range(4 * count) for record in round_trip(turn)]
    return "".join(sample(*reversed(records[at:at + 16])) for at in range(0, len(records), 16))


@pytest.mark.parametrize("options", ["", "-n 128"])
def test_made_up_records_give_their_known_answers(machine, options):
    lines = feed(machine, loop_samples(350), options)
    functions = range(0x2000, 0x2000 + 200 * 0x40, 0x40)
    summary = lines.one("profile")
    assert (summary["samples"], summary["branch_records"], summary["lost"]) == (350, 5600, {})
    assert edges(lines) == {("0x1020", "0x1030"): 1400, ("0x1040", "0x1000"): 1400,
                            **{("0x1010", hex(start)): 7 for start in functions},
                            **{(hex(start + 0x20), "0x1015"): 7 for start in functions}}
    assert {(line["from"], line["to"]): line["mispredicts"] for line in lines["branch"]
            if line["mispredicts"]} == {("0x1010", hex(start)): 1 for start in functions}
    # The range before a sample's oldest record is unknown.
    assert ranges(machine) == {("0x1015", "0x1020"): 1400, ("0x1030", "0x1040"): 1400,
                               ("0x1000", "0x1010"): 1050,
                               **{(hex(start), hex(start + 0x20)): 7 for start in functions}}


def test_half_records_are_counted_apart_and_end_nothing(machine):
    lines = feed(machine, 5 * sample(("0x30", "0x10", "P", 0), (0, "0x20", "P", 0),
                                     ("0x18", 0, "P", 0), (0, 0, "-", 0), ("0x50", "0x14", "M", 0)))
    assert edges(lines) == {("0x30", "0x10"): 5, ("0x50", "0x14"): 5}
    assert [line["share"] for line in lines["branch"]] == [0.5, 0.5]
    assert lines.one("profile")["lost"] == {"incomplete": 10}
    assert ranges(machine) == {}
    assert "Incomplete branch records, which are in no share: 10" in \
        machine.run("bpfpmu report").stdout


def test_wrong_path_records_are_dropped_without_breaking_the_range(machine):
    lines = feed(machine, sample(("0x30", "0x10", "P", 0), ("0x90", "0x99", "W", 0),
                                 ("0x50", "0x20", "M", 0)))
    assert set(edges(lines)) == {("0x30", "0x10"), ("0x50", "0x20")}
    assert ranges(machine) == {("0x20", "0x30"): 1}
    assert lines.one("profile")["lost"] == {"wrong_path": 1}


def test_a_kernel_address_at_either_end_is_kept_out(machine):
    lines = feed(machine, sample(("0x30", "0x10", "P", 0), (KERNEL, "0x20", "P", 0),
                                 ("0x18", KERNEL, "P", 0), ("0x50", "0x14", "P", 0)), "-u")
    assert len(edges(lines)) == 2 and ranges(machine) == {}
    assert lines.one("profile")["lost"] == {"filtered": 2}


def test_a_sample_in_the_excluded_mode_keeps_its_branches(machine):
    on_time = sample(("0x30", "0x10", "P", 0))
    lines = feed(machine, on_time + 2 * on_time.replace("1000", "0"), "-u")
    assert edges(lines) == {("0x30", "0x10"): 3}
    assert (lines.one("profile")["samples"], lines.one("profile")["lost"]) == (1, {"filtered": 2})


def test_impossible_ranges_are_counted(machine):
    lines = feed(machine, sample(("0x200030", "0x10", "P", 0), ("0x10", "0x20", "P", 0),
                                 ("0x50", "0x14", "P", 0)))
    assert lines.one("profile")["lost"] == {"bad_ranges": 2}


def test_a_full_table_loses_nothing_in_silence(machine):
    text = "".join(sample((hex(0x1000 + i), "0x10", "P", 0)) for i in range(100))
    summary = feed(machine, text, "-n 64 -l").one("profile")
    assert (summary["branch_records"], summary["lost"]) == (64, {"branches": 36})


def test_each_of_hundreds_of_cpus_has_room_for_a_quarter_of_a_second(machine):
    text = "".join(f"{cpu}:{0x1000 + i:x}\n" for i in range(250) for cpu in range(384))
    summary = feed(machine, text, "-c 384 -l").one("profile")
    assert (summary["samples"], summary["lost"]) == (250 * 384, {})


def test_a_cpu_that_fills_its_table_takes_no_room_from_another(machine):
    """CPU 384 has no table, like one that is plugged in when the spare ones are gone."""
    text = "".join(f"{cpu}:{0x1000 + i:x}\n" for cpu, count in
                   ((0, 300), (383, 266), (7, 256), (384, 1)) for i in range(count))
    summary = feed(machine, text, "-c 384 -l").one("profile")
    assert (summary["samples"], summary["lost"]) == (3 * 256, {"samples": 44 + 10 + 1})


def test_tables_by_count_and_by_mispredicts(machine):
    feed(machine, 3 * sample(("0x30", "0x10", "P", 4)) + sample(("0x30", "0x10", "P", 0))
         + sample(("0x70", "0x60", "M", 20)))
    by_count, by_misses = ([line.split() for line in table.splitlines()[2:]] for table in
                           machine.run("bpfpmu report --show branches").stdout.split("\n\n"))
    assert [row[:6] for row in by_count] == [["80.0", "4", "0", "0.0", "4.00", "0x30"],
                                             ["20.0", "1", "1", "100.0", "20.00", "0x70"]]
    assert by_misses == by_count[1:]
    rows = list(csv.DictReader(machine.run("bpfpmu report --show branches -x,").stdout.split("\n")))
    assert [(row["from"], row["count"], row["mispredicts"]) for row in rows] == \
        [("0x30", "4", "0"), ("0x70", "1", "1")]


def test_mispredicts_that_the_cpu_does_not_tell_are_not_zero(machine):
    branch = feed(machine, sample(("0x30", "0x10", "-", 0))).one("branch")
    assert branch["mispredicts"] is None and branch["mean_cycles"] is None
    assert set(branch["missing"]) == {"mispredicts", "mean_cycles"}
    assert "MISSED" not in machine.run("bpfpmu report").stdout
