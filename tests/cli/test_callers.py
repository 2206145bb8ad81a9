"""Callers, binaries and the order by %TOTAL, in `report` and `top`."""

import csv

import pytest

import made_stacks
from profiled import report
from tmux import Terminal

STACKS = {
    "main;parse;libc:copy": 40,
    "main;emit;flush;libc:copy": 15,
    "main;parse;flush;libc:copy": 5,
    "main;walk;walk;visit;walk;walk": 20,
    "main;parse": 10,
    "main;parse;libc:[unknown 0x40]": 6,
    "main;libc:sort;less": 3,
    "main;rare;libc:copy": 1,
}


@pytest.fixture
def host(machine):
    made_stacks.write(machine.workdir / "bpfpmu.jsonl", STACKS)
    return machine


def table(machine, options):
    return machine.run(f"bpfpmu report {options}").stdout.splitlines()[1:]


def test_a_tree_runs_from_each_hot_function_to_its_callers(host):
    assert table(host, "--show callers --limit 2")[:16] == [
        " %SELF  %TOTAL  BINARY  FUNCTION <- CALLER",
        "  61.0    61.0  libc    copy",
        "  40.0    40.0  app     <- parse",
        "  40.0    40.0  app        main",
        "  20.0    20.0  app     <- flush",
        "  15.0    15.0  app        <- emit",
        "  15.0    15.0  app           main",
        "   5.0     5.0  app        <- parse",
        "   5.0     5.0  app           main",
        "   1.0     1.0          <- [1 small caller]",
        "",
        "  20.0    20.0  app     walk",
        "  20.0    20.0  app     <- visit",
        "  20.0    20.0  app        walk",
        "  20.0    20.0  app        main",
        "For the other 9, use --limit or --function."]


def test_a_path_that_ends_as_the_one_above_is_folded(machine):
    made_stacks.write(machine.workdir / "bpfpmu.jsonl", {
        "a;b;c;d;loop;one": 40, "a;b;c;d;loop;two": 30, "x;b;c;d;loop;three": 20,
        "a;b;c;d;loop;four": 10})
    trees = "\n".join(line[24:] for line in table(machine, "--show callers")[1:]).split("\n\n")
    assert [" ".join(tree.split()) for tree in trees[:3]] == [
        "one <- loop d c b a", "two <- loop [4 more as above, to a]", "three <- loop d c b x"]
    assert trees[3].split()[:7] == "four <- loop d c b a".split()


@pytest.mark.parametrize("name", ["flush", "' FLUS '"])
def test_one_function_can_be_chosen(host, name):
    assert [line.split() for line in table(host, f"--function {name}")[1:6]] == [
        ["0.0", "20.0", "app", "flush"], ["0.0", "15.0", "app", "<-", "emit"],
        ["0.0", "15.0", "app", "main"], ["0.0", "5.0", "app", "<-", "parse"],
        ["0.0", "5.0", "app", "main"]]


def test_each_functions_callers_add_up_to_its_shares(host):
    lines = report(host, "--show functions,callers")
    assert lines.one("caller", function="copy", caller="rare")["share"] == 0.01
    for function in lines["function"]:
        callers = lines.where("caller", function=function["function"])
        for field in ["share", "total_share"] if function["function"] != "main" else []:
            assert sum(line[field] for line in callers) == pytest.approx(function[field])
    rows = list(csv.DictReader(host.run("bpfpmu report -x, --show callers").stdout.split("\n")))
    assert [(row["function"], row["caller"], row["inlined"]) for row in rows] == \
        [(line["function"], line["caller"], "false") for line in lines["caller"]]


def test_a_binary_counts_once_in_a_stack(host):
    assert [(line["binary"], line["share"], line["total_share"], line["unnamed_share"])
            for line in report(host, "--show binaries")["binary_total"]] == [
        ("/gone/libc", 0.67, 0.7, 0.06), ("/gone/app", 0.33, 1, 0)]
    assert [line.split() for line in table(host, "--show binaries --sort total --limit 1")[:3]] == [
        ["%SELF", "%TOTAL", "%UNNAMED", "SAMPLES", "BINARY"],
        ["33.0", "100.0", "0.0", "33", "/gone/app"], ["67.0", "6.0", "67", "[other:", "1", "more]"]]


@pytest.mark.parametrize("column, first", [
    *((name, ["main", "copy", "parse"]) for name in ["total", "' %TOTAL '", "total_share"]),
    *((name, ["copy", "walk", "parse"]) for name in ["%SELF", "cpu_ns"])])
def test_functions_sort_by_either_share(host, column, first):
    lines = report(host, f"--sort {column} --limit 3")
    assert [line["function"] for line in lines["function"]] == first and lines["row"]


def test_says_what_is_missing(host):
    assert "no function named absent" in host.run("bpfpmu report --function absent",
                                                  status=1).stderr
    made_stacks.write(host.workdir / "bpfpmu.jsonl", {"main": 1}, has_stacks=False)
    for options in "--show callers", "--sort total":
        assert "record -g" in host.run(f"bpfpmu report {options}", status=1).stderr
    assert "total_share" not in report(host, "--show binaries").one("binary_total")


def test_names_stay_text(machine):
    made_stacks.write(machine.workdir / "bpfpmu.jsonl", {"a\x1b[2J\n;b\x1b:c": 1})
    out = machine.run("bpfpmu report --show callers,binaries").stdout
    assert r"<- a\x1b[2J\x0a" in out and r"/gone/b\x1b" in out and "\x1b" not in out


def test_top_sorts_by_total_and_follows_callers(host):
    with Terminal(host.workdir, lines=40) as top:
        top.enter("bpfpmu top --replay bpfpmu.jsonl")
        top.wait("REPLAY", "quit")
        top.press("Enter")
        top.wait_selected(r"61\.0 +61\.0 +61 copy")
        top.press("c")
        top.wait("callers of copy", r"40\.0 <- parse +app\n.* main +app\n.* 20\.0 <- flush")
        top.press("Down", "Down", "Down", "c")
        top.wait("callers of flush", r"0\.0 +15\.0 <- emit", without="copy")
        top.press("Escape")
        top.wait("callers of copy")
        top.press("Escape")
        top.wait("SAMPLES")
        top.press("s")
        top.wait_selected(r"0\.0 +100\.0 +0 main")


def test_top_says_when_a_recording_has_no_stacks(machine):
    made_stacks.write(machine.workdir / "bpfpmu.jsonl", {"main": 1}, has_stacks=False)
    with Terminal(machine.workdir) as top:
        top.enter("bpfpmu top --replay bpfpmu.jsonl")
        top.wait("REPLAY", "quit")
        top.press("Enter", "c")
        top.wait("record -g", without="%TOTAL")


def test_live_top_takes_stacks_once_callers_are_asked_for(machine):
    with Terminal(machine.workdir, lines=40) as top:
        top.enter("bpfpmu top -d 0.1 -- three_to_one 60000")
        top.wait(r"\d three_to_one")
        top.press("Enter")
        top.wait_selected(r"^ +[\d.]+ +\d{2,} .*heavy")
        assert "%TOTAL" not in top.screen()
        top.press("c")
        top.wait("callers of heavy", r"<- work +three_to_one\n.* main +three_to_one")
        top.press("Escape")
        top.wait("%TOTAL", r"^ +0\.0 +(9\d|100)\.\d +0 .*work ")
