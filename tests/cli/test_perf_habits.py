"""What someone types who is used to perf."""

import pytest
from pytest import approx

from chips import PROFILES
from harness import ROOT

UNUSED_UID = 61234


def test_record_says_what_it_samples_and_each_sample_weighs_what_it_took(machine):
    said = machine.run("bpfpmu record --sample cpu-clock -c 100 -o out -- steps spin=30").stderr
    profile = machine.run("bpfpmu report -j out").json().one("profile")
    assert profile["period"] >= 10_000 and f"became {profile['period']}" in said
    said = machine.run("bpfpmu record -e page-faults -c 1000000 -o out -- steps spin=30").stderr
    assert "the period of -c" in said and "use --sample page-faults" in said
    for options in "-e page-faults --sample page-faults", "-e cycles,cpu-clock", "":
        assert "--sample page" not in machine.run(f"bpfpmu record {options} -o out -- true").stderr


@pytest.mark.machines("x86_64-6.12")
def test_the_highest_frequency_is_the_kernels_limit(machine):
    # The kernel takes a new rate only while it also limits the time that samples take.
    machine.run("""share=/proc/sys/kernel/perf_cpu_time_max_percent
        rate=/proc/sys/kernel/perf_event_max_sample_rate
        old_share=$(cat $share) old_rate=$(cat $rate)
        echo 25 >$share; echo 500 >$rate
        bpfpmu record -F ' Max' -o fastest -- steps spin=30
        bpfpmu record -c 20000 -o throttled -- steps spin=30
        echo $old_rate >$rate; echo $old_share >$share""")
    assert machine.run("bpfpmu report -j fastest").json().one("profile")["frequency"] == 500
    assert machine.run("bpfpmu report -j throttled").json().one("profile")["period"] == 2_000_000


def test_a_user_is_a_target(machine):
    machine.run(f"""mkfifo ready
        setpriv --reuid {UNUSED_UID} sh -c 'echo; while :; do sleep 0.02; done' >ready &
        read line <ready
        bpfpmu stat -u {UNUSED_UID} --duration 1 --by comm -j -o out
        echo $! >pid; bpfpmu stat -u root --duration 0.2 -j -o roots""")
    assert not machine.json("roots").where("row", pid=int(machine.read("pid")))
    out = machine.json("out")
    assert out.one("header")["target"] == f"user {UNUSED_UID}"
    assert {row["comm"] for row in out["row"]} == {"sh", "sleep"}
    for options, words in [("-u nonesuch", "no user 'nonesuch'"), ("-u root -p 1", "choose one"),
                           (f"-u {UNUSED_UID + 1}", "has no process")]:
        assert words in machine.run(f"bpfpmu stat {options}", status=2).stderr


def test_the_duration_is_an_event(machine):
    machine.run("bpfpmu stat -e Duration_Time,page-faults,system_time -j -o out -- sleep 0.1")
    total = machine.json("out").one("total")
    assert total["metrics"] == approx({"duration_time": total["interval_ns"],
                                       "system_time": total["system_ns"]})
    assert list(total["counts"]) == ["page-faults"]


def test_stdio_and_a_bare_function_are_accepted(machine):
    machine.run(f"bpfpmu record -- {ROOT}/build/examples/compute_bound")
    name = machine.run("bpfpmu report -j").json()["function"][0]["function"]
    assert machine.run("bpfpmu report --stdio").stdout == machine.run("bpfpmu report").stdout
    usual = machine.run(f"bpfpmu annotate --function {name}").stdout
    machine.run(f"cp /bin/true {name}")
    for arguments in f"--stdio {name}", f"bpfpmu.jsonl {name}", f"{name} -i bpfpmu.jsonl":
        assert machine.run(f"bpfpmu annotate {arguments}").stdout == usual
    assert "%CPU" in machine.run("bpfpmu top --stdio --replay bpfpmu.jsonl").stdout


@pytest.mark.parametrize("typed, words", [
    ("stat -A true", "use --by cpu"), ("stat --timeout=5 true", "--duration"),
    ("record -m 128 true", "leave it out"), ("report -g", "--show callers"),
    ("top -K", "--all-user"), ("diff", "bpfpmu compare"), ("record -j nope true", "any_call"),
    ("stat -e cycles/x/h true", "bad event modifier 'h'")])
def test_other_habits_get_the_equivalent(machine, typed, words):
    assert words in machine.run(f"bpfpmu {typed}", status=2).stderr


def test_a_software_event_is_not_passed_off_as_a_guests(machine):
    machine.run("bpfpmu stat -e page-faults:G,page-faults:HD -j -o out -- true")
    row = machine.json("out").one("row")
    assert "guests" in row["missing"]["page-faults:G"] and row["counts"]["page-faults:HD"] > 0


@pytest.mark.machines("arm64")
def test_guests_the_host_and_pinning(machine):
    events = ",".join(["instructions"] * 7 + ["instructions:D", "instructions:G", "instructions:H"])
    machine.run(f"bpfpmu stat -e {events} -j -o out -- known_loop 10")
    row = machine.json("out").one("row")
    assert row["coverage"]["instructions:D"] == 1 > row["coverage"]["instructions"]
    assert row["counts"]["instructions:H"] == approx(row["counts"]["instructions:D"], rel=0.1)
    assert row["counts"]["instructions:G"] == 0


@pytest.mark.machines("zen4")
def test_details_add_the_rates_beside_topdown(machine):
    machine.run("bpfpmu stat -d -d -j -o out -- bottleneck spin branchy 100")
    row = machine.json("out").one("row")
    profile = PROFILES["branchy"]
    # The model has a branch in five instructions, and 6 slots a cycle; a mispredict wastes 50.
    mispredicts = profile.cpi * 6 * profile.topdown["branch_mispredicts"] / 50
    assert row["metrics"]["ghz"] == approx(0.5, rel=0.02)
    assert row["metrics"]["branch_miss_percent"] == approx(100 * 5 * mispredicts, rel=0.05)
    assert row["topdown"]["bad_speculation"] == approx(0.5, abs=0.05)


@pytest.mark.machines("spr")
def test_a_branch_filter_keeps_only_calls_and_makes_no_ranges(machine):
    machine.run("bpfpmu record -j 'Any_Call, u' -o out -- steps calls=20000")
    recording = machine.json("out")
    assert recording["branches"] and not recording["ranges"]
    assert "-j left some out" in machine.run("bpfpmu report --format bolt out", status=1).stderr
