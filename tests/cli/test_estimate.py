"""--accuracy auto: estimates are marked, and their errors cover the truth."""

import statistics

import pytest

from known_calls import CALL, STAT, assert_exact, assert_total, calls, total_of

pytestmark = pytest.mark.serial

AUTO = f"{STAT} --accuracy auto --by thread"
TRIPS = 200_000


def error_of(row):
    return row.get("error", {}).get(CALL, 0)


def assert_close(out, name, due):
    """Within 3%, and within twice the errors that its rows claim of what was not hidden from them.
    A right error is exceeded one time in twenty, so errors themselves are judged on many rows."""
    rows = out.where("row", comm=name)
    found = sum(map(calls, rows))
    hidden = out.unattributed(CALL)
    error = 2 * sum(error_of(row) * calls(row) for row in rows)
    assert hidden <= 0.01 * total_of(out, "total")
    assert any("estimated" in row["flags"] for row in rows)
    assert abs(found - due) <= 0.03 * due
    assert due - hidden - error <= found <= due + error
    assert all(error_of(row) < 0.1 for row in rows if calls(row) > TRIPS / 10)


@pytest.mark.parametrize("options, moves", [("", ""), ("", "-m 500"), ("-I 20", "")],
                         ids=["pinned", "migrating", "flushed"])
@pytest.mark.long
def test_a_fast_pair_is_estimated_within_its_error_and_adds_up(machine, options, moves):
    machine.run(f"{AUTO} {options} -- ping_pong {moves} -a 1 -b 5 {TRIPS}")
    out = machine.json("out")
    assert_close(out, "ping", TRIPS)
    assert_close(out, "pong", 5 * TRIPS)
    assert total_of(out, "row", "unattributed") == 6 * TRIPS
    assert_total(out, total_of(out, "row"), 6 * TRIPS)
    assert not any("estimated" in total["flags"] for total in out["total"])
    assert sum(total["switches"] for total in out["total"]) >= 2 * TRIPS * 0.999
    if not moves:
        assert out.one("end")["cost"]["counter_reads"] < TRIPS / 2


@pytest.mark.long
def test_a_hog_and_a_rare_waker_beside_the_pair_stay_exact(machine):
    machine.run(f"""{AUTO} -a -- sh -c '
        steps cpu=0 thread [ name=hog repeat=30 [ calls=100 spin=10 ] ] \\
            thread [ name=rare repeat=6 [ calls=17 sleep=100 ] ] join &
        ping_pong -a 2 {TRIPS}; wait'""")
    out = machine.json("out")
    for name, due, burst in ("hog", 3000, 100), ("rare", 102, 17):
        row = out.one("row", comm=name)
        assert "estimated" not in row["flags"]
        # A hidden switch takes one slice, which has one burst of calls at most.
        hidden = out.one("end")["lost"]["hidden_switches"] if "partial" in row["flags"] else 0
        assert due - min(burst * hidden, out.unattributed(CALL)) <= calls(row) <= due
    assert_close(out, "ping", 2 * TRIPS)


def errors_of_cpu_clock(machine):
    """The errors that a pair's estimates state, which must cover an exact count of the same run."""
    stat = "bpfpmu stat -j --by thread -e cpu-clock"
    machine.run(f"{stat} -o exact -- {stat} -o out --accuracy auto -- ping_pong -b 30 {TRIPS // 2}",
                timeout=300)
    rows = machine.json("out")["row"]
    for row in rows:
        exact = machine.json("exact").one("row", tid=row["tid"], comm=row["comm"])
        assert "estimated" in row["flags"]
        assert row["counts"]["cpu-clock"] == pytest.approx(
            exact["counts"]["cpu-clock"], rel=2 * row["error"]["cpu-clock"])
    return [row["error"]["cpu-clock"] for row in rows]


@pytest.mark.long
def test_a_counter_that_goes_with_time_follows_an_exact_count_of_the_same_run(machine):
    assert len(errors_of_cpu_clock(machine)) == 2


@pytest.mark.slow
@pytest.mark.machines("riscv64")
def test_its_error_is_narrow_where_time_goes_by_instructions(machine):
    """On the host, one sampled slice that a hypervisor held up rightly widens the error."""
    assert max(errors_of_cpu_clock(machine)) < 0.2


def assert_covered(rows, event, due_of, doubt_per_switch=0):
    """Nine rows in ten are within their errors, and the doubt about what they are due. Returns the
    errors of those that are estimated."""
    def is_covered(row):
        count, due = row["counts"][event] or 0, due_of(row)
        error = row.get("error", {}).get(event, 0) * max(count, 1)
        error += doubt_per_switch * row["switches"]
        return count - error <= due and (due <= count + error or "partial" in row["flags"])

    estimated = [row for row in rows if "estimated" in row["flags"]]
    if len(estimated) < len(rows) / 2:  # estimates begin below a mean slice of 50 µs
        pytest.skip("this machine doesn't switch fast enough for the threads to be estimated")
    assert statistics.mean(map(is_covered, estimated)) >= 0.9
    return [row["error"].get(event, 0) for row in estimated]


@pytest.mark.parametrize("every", [1, 50], ids=["steady", "bursty"])
@pytest.mark.parametrize("threads, hz, wakes, runs, widest", [
    (2, 100_000, 2000, 10, 0.5), (20, 100_000, 10_000, 1, 0.25), (200, 1000, 300, 1, 2),
    (2000, 100, 100, 1, 0.5)])
@pytest.mark.long
def test_the_errors_of_waking_threads_cover_the_truth(machine, threads, hz, wakes, runs, widest,
                                                      every):
    rows = []
    for _ in range(runs):
        machine.run(f"taskset -c 0 {AUTO} -- crowd {threads} {threads} {hz} {wakes} {every}")
        out = machine.json("out")
        own = [row for row in out["row"] if row["comm"].startswith("due=")]
        assert len(own) == threads
        rows += own
    errors = assert_covered(rows, CALL, lambda row: int(row["comm"][4:]))
    assert every > 1 or statistics.median(errors) < widest


@pytest.mark.parametrize("every", [pytest.param(1, marks=pytest.mark.slow), 50],
                         ids=["steady", "bursty"])
@pytest.mark.parametrize("threads, wakes, runs", [
    pytest.param(2, 2000, 10, marks=pytest.mark.slow), (40, 200, 1),
    pytest.param(2000, 100, 1, marks=pytest.mark.slow)])
@pytest.mark.machines("zen4", "spr")
def test_the_errors_of_cycles_cover_an_exact_count_of_the_same_run(machine, threads, wakes, runs,
                                                                   every):
    stat = "bpfpmu stat -j -e cycles --by thread"
    rows, exact = [], {}
    for _ in range(runs):
        machine.run(f"{stat} -o exact -- {stat} -o out --accuracy auto -- "
                    f"crowd {threads} {threads} 100000 {wakes} {every}", timeout=600)
        exact |= {row["tid"]: row["counts"]["cycles"] for row in machine.json("exact")["row"]}
        rows += [row for row in machine.json("out")["row"] if row["comm"].startswith("due=")]
    # The two read at different moments of a switch. Among 2,000 threads, that alone puts two exact
    # counts up to 450 cycles apart for each switch.
    errors = assert_covered(rows, "cycles", lambda row: exact[row["tid"]],
                            doubt_per_switch=450 if threads == 2000 else 0)
    assert statistics.median(errors) < 0.5


def test_a_cpu_that_switches_slowly_stays_exact(machine):
    machine.run(f"{AUTO} -- steps cpu=0 thread [ name=a repeat=300 [ calls=3 spin=1 yield ] ] "
                "thread [ name=b repeat=300 [ calls=5 spin=1 yield ] ] join")
    assert_exact(machine.json("out"), {"a": 900, "b": 1500})


def test_top_estimates_by_default_and_marks_it_in_every_format(machine):
    def ping_line(options):
        text = machine.run(f"bpfpmu {options} --by thread -e {CALL} -- "
                           f"ping_pong -a 1 {TRIPS // 4}").stderr
        return next(line for line in text.splitlines() if "pong" not in line and "ping" in line)

    table = ping_line("top -b")
    assert "estimated ±" in table and ("+" if "partial" in table else "~") in table
    assert "estimated" in ping_line("top --format csv")
    assert "estimated" not in ping_line("stat --format csv")


@pytest.mark.machines("arm64")
@pytest.mark.slow
def test_estimates_hold_while_the_counters_rotate(machine):
    events = ",".join(["instructions:u"] * 10)

    def pong(options):
        machine.run(f"bpfpmu stat -j -o out --by thread {options} -- ping_pong -b 3 20000")
        return machine.json("out").one("row", comm="pong")

    truth = pong("-e instructions:u")["counts"]["instructions:u"]
    row = pong(f"--accuracy auto -e {events}")
    assert {"estimated", "scaled"} <= set(row["flags"])
    for event, count in row["counts"].items():
        assert abs(count - truth) <= row["error"][event] * count, event
        # Few samples fall in each group's turns. Left unscaled, a count would be half of this.
        assert count == pytest.approx(truth, rel=0.25), event
