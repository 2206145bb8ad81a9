"""Counts inside a function, or between two probes. A probe belongs to a file, so each test probes
a copy of its own, and never the machine's libraries."""

import csv
import io
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from chips import PROFILES, worst_points
from harness import WORKLOADS
from known_calls import CALL, STAT, attached
from serving import Cgroups, running, serve

pytestmark = pytest.mark.serial

COPY = "cp $(command -v calls) .;"
PROBED = ("host", "arm64", "riscv64", "ppc64le", "x86_64-5.10", "x86_64-6.1", "x86_64-6.12")
EXACT = pytest.mark.machines("x86_64-6.12")
BETWEEN = 5  # system calls that the workload makes between two calls


def assert_counted(out, line, calls, each):
    """Calls are exact everywhere. So are their counts, unless the host hid a switch in one."""
    __tracebackhide__ = True
    assert line["calls"] == calls, out
    if "partial" in line["flags"]:
        assert out.may_hide_switches and out.one("end")["lost"]["hidden_switches"], out
        assert line["counts"][CALL] <= calls * each, out
    else:
        assert (line["counts"][CALL], line["per_call"][CALL]) == (calls * each, each), out


def stat(machine, arguments):
    machine.run(f"{COPY} {STAT} {arguments}")
    return machine.json("out")


@pytest.mark.machines(*PROBED)
def test_calls_inside_and_outside_a_function_are_exact_for_each_thread(machine):
    out = stat(machine, "--by thread --function ./calls:work -- ./calls work 200 3")
    assert len({line["tid"] for line in out["region"]}) == len(out["region"]) == 3
    for line in out["region"]:
        assert (line["function"], line["binary"], line["comm"]) == ("work", "./calls", "calls")
        assert_counted(out, line, 200, 3)
        assert line["cpu_ns"] <= line["wall_ns"] and line["probe_ns"] > 0
    assert_counted(out, out.one("region_total"), 600, 3)
    assert out.count(CALL) + out.unattributed(CALL) == 600 * (3 + BETWEEN)


@pytest.mark.machines(*PROBED)
@pytest.mark.long
def test_recursion_tail_calls_and_migrations(machine):
    due = {"descend": 4, "by_tail": 4, "by_library": 2, "by_pointer": 4,
           "wander": len(os.sched_getaffinity(0)) if machine.name == "host" else machine.cpus}
    modes = "descend tail library pointer wander"
    out = stat(machine, " ".join(f"--function ./calls:{name}" for name in due)
               + f" -- sh -c 'for mode in {modes}; do ./calls $mode 20; done'")
    for name, each in due.items():
        total = out.one("region_total", function=name)
        assert_counted(out, total, 20, each)
        assert total["unfinished_calls"] == 0
    assert out.one("region_total", function="wander")["migrations"] >= 19 * (due["wander"] > 1)


@EXACT
def test_a_call_that_leaves_for_a_library_unfollowed_is_partial(machine):
    out = stat(machine, "--function ./calls:by_library -- ./calls callback 20")
    total = out.one("region_total")
    assert (total["calls"], total["counts"][CALL], total["flags"]) == (20, 20, ["partial"])
    assert any("jumping to another file" in note for note in out.one("header")["notes"])


@pytest.mark.machines("host", "arm64")
def test_calls_left_by_longjmp_are_unfinished_and_count_nothing(machine):
    out = stat(machine, "--function ./calls:escape -- ./calls escape 41")
    assert_counted(out, out.one("region_total"), 20, 1)
    assert out.one("region_total")["unfinished_calls"] == 21


@EXACT
def test_preempted_calls_count_only_their_own_thread(machine):
    out = stat(machine, "--by thread --function ./calls:work -- taskset -c 0 ./calls work 5 4 9000")
    assert out.one("region_total")["involuntary_switches"] > 4
    for line in out["region"]:
        assert_counted(out, line, 5, 9000)
    total = out.one("region_total")
    assert total["cpu_ns"] < 0.6 * total["wall_ns"]
    assert total["cpu_ns"] + total["wait_ns"] == pytest.approx(total["wall_ns"], rel=0.05)


@EXACT
def test_hidden_switches_make_calls_partial_and_never_too_high(machine):
    machine.run(f"{COPY} BPFPMU_HIDE_SWITCHES=2 {STAT} --function ./calls:linger "
                "-- sh -c './calls linger 8 & ./calls empty 1; wait'")
    total = machine.json("out").one("region_total")
    assert total["calls"] == 8 and "partial" in total["flags"]
    assert (total["counts"][CALL] or 0) <= 8


@pytest.mark.machines("arm64")
def test_instructions_of_a_call_are_within_100_of_the_known_count(machine):
    machine.run(f"{COPY} bpfpmu stat -j -o out -e instructions:u,cycles:u "
                "--function ./calls:nine_thousand -- ./calls loop 200")
    each = machine.json("out").one("region_total")["per_call"]
    assert each["instructions:u"] == pytest.approx(9000, abs=100)
    for figure in "median_cycles", "p99_cycles", "max_cycles":
        assert each[figure] == pytest.approx(2 * 9000, abs=200)


@pytest.mark.machines("arm64")
def test_the_probes_own_cost_is_kept_out(machine):
    machine.run(f"{COPY} bpfpmu stat -j -o out -e instructions --function ./calls:nine_thousand "
                "-- ./calls loop 200")
    total = machine.json("out").one("region_total")
    # The guest's clock counts instructions, at 2 ns each.
    assert total["probe_ns"] / 200 > 2 * 2000
    assert total["per_call"]["instructions"] == pytest.approx(9000, rel=0.1)
    assert abs(total["counts"]["instructions"] - 200 * 9000) <= \
        total["error"]["instructions"] * total["counts"]["instructions"]
    assert "estimated" in total["flags"]


@pytest.mark.machines("arm64")
def test_median_percentile_and_maximum_of_a_calls_time(machine):
    machine.run(f"{COPY} bpfpmu stat -j -o out --off-cpu --function ./calls:nap -- ./calls nap 100")
    total = machine.json("out").one("region_total")
    each = total["per_call"]
    assert each["median_ns"] == pytest.approx(1.1e6, rel=0.1)
    assert each["p99_ns"] == pytest.approx(30.1e6, rel=0.01)
    assert each["p99_ns"] <= each["max_ns"] < 31e6
    assert each["wall_ns"] == pytest.approx(total["wall_ns"] / 100)
    assert total["sleep_ns"] + total["cpu_ns"] + total["wait_ns"] == \
        pytest.approx(total["wall_ns"], rel=0.02)
    assert total["voluntary_switches"] == 100


@pytest.mark.machines("zen4", "spr")
def test_a_function_has_its_own_topdown_and_its_caller_another(machine):
    machine.run("cp $(command -v bottleneck) .; bpfpmu stat -j -o out -M 'cpi=cycles/instructions' "
                "--topdown --function work_memory --function work_fast -- ./bottleneck nest 30")
    out = machine.json("out")
    for name in "memory", "fast":
        line = out.one("region", function=f"work_{name}")
        assert line["calls"] == 3
        assert worst_points(line["topdown"], PROFILES[name]) < 1
        assert line["metrics"]["cpi"] == pytest.approx(PROFILES[name].cpi, rel=0.02)
        assert worst_points(out.one("row")["topdown"], PROFILES[name]) > 10


@pytest.mark.machines("zen4")
def test_rotating_events_are_scaled_inside_a_function(machine):
    events = "cycles,instructions," + ",".join(8 * ["branches"])
    machine.run(f"cp $(command -v bottleneck) .; bpfpmu stat -j -o out -e {events} "
                "--function work_memory -- ./bottleneck nest 40")
    total = machine.json("out").one("region_total")
    scaled = {name: count for name, count in total["counts"].items() if "branches" in name}
    assert "scaled" in total["flags"] and len(scaled) == 8
    for name, count in scaled.items():
        # The model's branches are a fixed share of the instructions.
        assert count == pytest.approx(sum(scaled.values()) / 8, rel=0.05), name


@pytest.mark.machines("zen4")
def test_a_loop_at_the_start_is_pointed_out_and_counts_that_hold_probes_are_doubted(machine):
    events = "cycles,instructions," + ",".join(8 * ["branches"])
    machine.run(f"cp $(command -v bottleneck) .; bpfpmu stat -j -o out -e {events} "
                "--function spin_memory -- ./bottleneck naps memory 3 50000")
    out = machine.json("out")
    assert any("jumps back to its first instruction" in note for note in out.one("header")["notes"])
    assert out.one("region_total")["error"]["instructions"] > 0.5


def test_the_table_has_whole_calls_and_a_long_call_no_warning(machine):
    table = machine.run(f"{COPY} bpfpmu stat --function empty -- ./calls empty 5000").stderr
    assert "Inside empty, of ./calls:" in table and " 5,000 " in table
    assert stat(machine, "--function linger -- ./calls linger 2").one("region_total")["too_short"] \
        is False


@pytest.mark.machines("arm64")
def test_an_empty_function_is_too_short(machine):
    table = machine.run(f"{COPY} bpfpmu stat --function empty -- ./calls empty 200").stderr
    assert "Warning: empty is too short to measure" in table
    repeated = machine.run("bpfpmu stat -r 2 -j -o - --function empty -- ./calls empty 20").stdout
    assert "too short to measure beside its probes" in repeated


@pytest.mark.machines("arm64")
def test_two_copies_of_a_function_measure_the_same(machine):
    machine.run(f"{COPY} cp calls other; bpfpmu stat -j -o out "
                "--function ./calls:nine_thousand --function ./other:nine_thousand "
                "-- sh -c './calls loop 50; ./other loop 50'")
    # A mean would hold the ticks that fell in a call.
    first, second = (total["per_call"]["median_cycles"]
                     for total in machine.json("out")["region_total"])
    assert first == pytest.approx(second, rel=0.03)


@pytest.mark.machines("host", "arm64", "x86_64-5.10")
def test_between_two_usdt_probes_that_have_semaphores(machine):
    out = stat(machine, "--between ./calls:begin,./calls:calls:end -- ./calls marks 50")
    assert out.one("region_total")["function"] == "begin,calls:end"
    assert_counted(out, out.one("region_total"), 50, 3)


def test_between_two_functions(machine):
    out = stat(machine, "--between ' by_tail , work ' -- ./calls tail 50")
    assert_counted(out, out.one("region_total"), 50, 1)


@pytest.mark.parametrize("binary", ["calls", "./calls"])
def test_a_running_process_whose_file_was_replaced_with_intervals(machine, binary):
    machine.run(COPY + attached(
        f"-p $pid --function {binary}:linger",
        "mkfifo go; ./calls linger 6 gated <go & pid=$!; exec 3>go\n"
        "until [ /proc/$pid/exe -ef calls ]; do sleep 0.02; done; rm calls; cp /bin/true calls",
        "echo >&3"))
    out = machine.json("out")
    totals = out["region_total"]
    assert sum(total["calls"] for total in totals) == 6
    assert len(totals) == len(out["total"]) and sum(total["calls"] > 0 for total in totals) > 1


def test_a_program_that_only_a_container_can_see(machine):
    with Cgroups() as cgroups:
        join = "".join(f"echo $$ >{root}/cgroup.procs; " for root in cgroups.roots)
        machine.write("container", f"{join} mount -t tmpfs none /mnt; cp {WORKLOADS}/calls /mnt; "
                                   "exec /mnt/calls work 30 gated")
        machine.run(attached(
            f"-G {cgroups.name} --function /mnt/calls:work",
            "mkfifo go; unshare -m sh container <go & pid=$!; exec 3>go\n"
            "until grep -qs /mnt/calls /proc/$pid/maps; do sleep 0.02; done",
            "echo >&3; wait $pid; kill $counter"))
    assert sum(total["calls"] for total in machine.json("out")["region_total"]) == 30


def test_other_processes_calls_are_not_counted(machine):
    machine.run(f"{COPY} ./calls linger 30 & {STAT} --function linger -- ./calls linger 3")
    assert machine.json("out").one("region_total")["calls"] == 3


def test_csv_has_the_regions_in_place_of_the_tasks(machine):
    machine.run(f"{COPY} bpfpmu stat -x, -o out --sort calls --function work --function descend "
                "-- ./calls work 7")
    text = machine.read("out").decode()
    assert [(line["type"], line["function"], line["calls"])
            for line in csv.DictReader(io.StringIO(text))] == \
        [("region", "work", "7"), ("region_total", "work", "7"), ("region_total", "descend", "0")]


@EXACT
@pytest.mark.parametrize("gate, new, status", [
    (CALL, "calls work 10 1 4", 1), (CALL, "./other work 10 1 3; calls descend 9", 0),
    ("work:calls", "./other work 20 1 0", 1), (CALL, "calls descend 10", 125)])
def test_a_gate_is_on_the_function(machine, gate, new, status):
    machine.run("cp $(command -v calls) other; "
                f"bpfpmu compare -q --warmup 0 --max-runs 12 -e {CALL} "
                f"--function calls:work --function ./other:work --fail-above {gate}=5 "
                f"'calls work 10 1 3' '{new}'", status=status)


def test_repeated_runs_have_a_series_for_each_function(machine):
    out = machine.run(f"{COPY} bpfpmu stat -j -o - -r 2 --function work --function by_tail "
                      "-- ./calls tail 6 | grep -v ^done").json()
    assert {"work:calls", "by_tail:per_call.p99_ns"} <= {line["metric"] for line in out["summary"]}
    assert all(run["metrics"]["by_tail:calls"] in (6, None) for run in out["run"])


def test_serve_exports_calls_and_their_histogram(machine):
    program = shutil.copy(WORKLOADS / "calls", machine.workdir)
    with serve("--by", "comm", "--function", f"{program}:nap",
               "--function", f"{program}:work") as exporter:
        machine.run("./calls nap 25; ./calls work 4")
        page = exporter.scrape()
    nap = {"function": "nap", "binary": str(program), "comm": "calls"}
    assert page.one("bpfpmu_region_calls_total", **nap) == 25
    assert page.one("bpfpmu_region_calls_total", function="work") == 4
    assert page.one("bpfpmu_region_call_seconds_sum", **nap) >= 0.054
    buckets = {labels["le"]: calls for labels, calls in
               page.series("bpfpmu_region_call_seconds_bucket", **nap)}
    assert (buckets["0.000262144"], buckets["+Inf"]) == (0, 25) and buckets["0.016777216"] < 25
    types = [line.split()[2] for line in page.text.splitlines() if line.startswith("# TYPE")]
    assert len(types) == len(set(types)) and "bpfpmu_region_call_seconds" in types


@pytest.mark.long
def test_the_target_outlives_a_sigkill_in_the_middle_of_a_call(machine):
    result = machine.run(COPY + f"""
        ./calls linger 40 & pid=$!
        {STAT} -I 50 -p $pid --function ./calls:linger & counter=$!
        until grep -qs '"calls":1' out; do kill -0 $counter || exit 9; sleep 0.02; done
        kill -KILL $counter; wait $pid""")
    assert result.stdout == "done\n"


CPP = """#include <cstdio>
#include <stdexcept>
namespace shop {
__attribute__((noipa)) int price(int turn) {
    if (turn % 2 == 0) throw std::runtime_error("closed");
    return turn;
}
__attribute__((noipa)) int price(int turn, long more) { return turn + more; }
}
asm(".text; .type vector,@function; vector: vpbroadcastb %esi, %ymm16; ret; .size vector, .-vector;"
    "table: .byte 0x06, 0x07; .size table, 2");
static inline int twice(int value) { return 2 * value + puts(""); }
int main(int count, char **) {
    int caught = 0;
    for (int turn = 0; turn < 40; turn++)
        try { shop::price(turn); } catch (const std::exception &) { caught++; }
    fprintf(stdout, "caught %d", caught + shop::price(0, 0));
    return !twice(count);
}
"""


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    program = tmp_path_factory.mktemp("shop") / "shop"
    subprocess.run(["g++", "-O2", "-g", "-x", "c++", "-", "-o", program], input=CPP.encode(),
                   check=True)
    return program


def test_exceptions_still_unwind_through_a_probed_function(machine, shop):
    result = machine.run(f"{STAT} --function '{shop}:shop::price(int)' -- {shop}")
    total = machine.json("out").one("region_total")
    assert result.stdout == "caught 20\n"
    assert (total["calls"], total["unfinished_calls"]) == (20, 20)


@pytest.mark.parametrize("options, status, words", [
    ("--function SHOP:shop::price", 125, ["ambiguous", "shop::price(int) at 0x", "(int, long) at"]),
    ("--function SHOP:shop::prise", 125, ["no function shop::prise", "did you mean shop::price?"]),
    ("--function SHOP:twice", 125, ["twice is inlined"]),
    ("--function SHOP:puts", 125, ["only calls puts", "libc.so.6:puts"]),
    ("--function SHOP:vector", 125, ["can't probe vector safely", "vector instruction"]),
    ("--between SHOP:main,vector", 125, ["can't probe vector safely"]),
    ("--between SHOP:main,table", 125, ["may be of data"]),
    ("--function SHOP:0x1", 125, ["no function 0x1"]),
    ("--function ./absent:main", 125, ["can't open ./absent", "No such file"]),
    ("--function /etc/passwd:main", 125, ["not an ELF program"]),
    ("--function SHOP:", 2, ["isn't BINARY:NAME"]),
    ("--function SHOP:main -C 0", 2, ["can't go with -C"]),
    ("--between SHOP:main", 2, ["two places"]),
    ("--between SHOP:main,main", 2, ["are one"]),
    (f"--between {WORKLOADS}/calls:begin,ennd", 125, ["did you mean end?"]),
    (" ".join(f"--function f{i}" for i in range(9)), 2, ["at most 8"]),
])
def test_a_bad_name_gets_its_cause_and_nothing_runs(machine, shop, options, status, words):
    result = machine.run(f"bpfpmu stat {options.replace('SHOP', str(shop))} -- touch ran",
                         status=status)
    assert all(word in result.stderr for word in words), result.stderr
    assert not (machine.workdir / "ran").exists()


@pytest.mark.machines("x86_64-6.12")
def test_a_library_by_its_short_name_and_an_alias_and_a_resolver(machine):
    script = "calls work 40 gated <go & pid=$!; exec 3>go\n" \
             "until grep -qs calls /proc/$pid/comm && grep -qs libc /proc/$pid/maps\n" \
             "do sleep 0.1; done"
    result = machine.run(attached("-p $pid --function libc:sched_rr_get_interval",
                                  f"mkfifo go; {script}",
                                  "bpfpmu stat -p $pid --function libc:memcpy; echo >&3"))
    totals = machine.json("out")["region_total"]
    assert sum(total["calls"] for total in totals) == 40 * (3 + BETWEEN)
    assert "memcpy" in result.stderr and "one of several versions" in result.stderr


GO = """package main
//go:noinline
func grow(depth int) int { var room [256]int; if depth > 0 { room[depth%256] = grow(depth - 1) }
    return room[depth%256] + 1 }
func main() { println(grow(5000)) }
"""


@pytest.mark.tools
def test_go_code_is_refused_with_the_reason(machine):
    machine.write("main.go", GO)
    machine.run("go build -o p main.go", env={"GOCACHE": machine.workdir / "cache", "GOFLAGS": "",
                                              "GOPROXY": "off"})
    for option in "--function ./p:main.grow", "--between ./p:main.main,main.grow":
        assert "is Go code" in machine.run(f"bpfpmu stat {option} -- ./p", status=125).stderr


@pytest.mark.machines("mips64el")
def test_returns_are_refused_on_mips(machine):
    result = machine.run("bpfpmu stat --function work -- calls work 1", status=125)
    assert "can't decode this architecture's code" in result.stderr


@pytest.mark.slow
def test_postgresql_has_one_call_for_each_query(machine):
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"))
    as_nobody = ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups"]
    with tempfile.TemporaryDirectory() as folder:
        shutil.chown(folder, "nobody")
        postgres = shutil.copy(programs / "postgres", folder)
        subprocess.run([*as_nobody, programs / "initdb", "-N", "-U", "test", f"{folder}/data"],
                       cwd=folder, check=True)
        with running([*as_nobody, postgres, "-D", f"{folder}/data", "-k", folder, "-h", "", "-F"],
                     cwd=folder) as server:
            connect = f"-h {folder} -U test"
            machine.write("query.sql", "select count(*) from generate_series(1, 1000);\n")
            machine.run(f"until {programs}/pg_isready {connect}; do sleep 0.1; done\n" + attached(
                f"-p {server.pid} --between postgres:query__start,query__done", "",
                f"{programs}/pgbench {connect} -n -f query.sql -c 4 -t 250 postgres; "
                "kill $counter"))
            server.terminate()
            server.wait()
    out = machine.json("out")
    assert sum(total["calls"] for total in out["region_total"]) == 4 * 250
    assert len({line["pid"] for line in out["region"]}) == 4
    assert not any(total["unfinished_calls"] for total in out["region_total"])
