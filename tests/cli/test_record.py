"""record: its file, and the flight recorder."""

import pytest

from known_calls import CALL, assert_exact, calls, total_of

QUICK = "bpfpmu record --no-samples"


def await_intervals(count):
    return f"until [ $(grep -s type.:.total bpfpmu.jsonl | wc -l) -ge {count} ]; do sleep .05; done"


@pytest.mark.machines("host", "arm64")
@pytest.mark.serial
def test_a_report_gives_the_recorded_counts(machine):
    machine.run(f"bpfpmu record -I 20 -e {CALL} -- steps name=leader calls=7 "
                "thread [ name=one repeat=5 [ calls=100 sleep=10 ] ] "
                "thread [ name=two repeat=5 [ calls=300 sleep=10 ] ] join")
    recorded = machine.json("bpfpmu.jsonl")
    assert [recorded.all[0]["type"], recorded.all[-1]["type"]] == ["header", "end"]
    assert len(recorded["total"]) > 1
    for out in (recorded, machine.run("bpfpmu report -j --by thread").json()):
        assert_exact(out, {"leader": 7, "one": 500, "two": 1500})
    process = machine.run("bpfpmu report -j").json().one("row")
    assert (calls(process), process["tasks"]) == (total_of(recorded, "row"), 3)


def test_by_cpu_needs_per_cpu(machine):
    machine.run(f"{QUICK} -- true")
    assert "--per-cpu" in machine.run("bpfpmu report --by cpu", status=1).stderr
    last = machine.cpus - 1
    machine.run(f"taskset -c {last} {QUICK} --per-cpu -- true")
    assert machine.run("bpfpmu report -j --by cpu").json().one("row")["cpu"] == last


def test_the_file_is_private_and_the_last_one_is_kept(machine):
    machine.run(f"echo precious >bpfpmu.jsonl; umask 0; SUDO_UID=1234 {QUICK} -- sh -c 'exit 7'",
                status=7)
    assert machine.read("bpfpmu.jsonl.old") == b"precious\n"
    assert machine.run("stat -c '%a %u' bpfpmu.jsonl").stdout == "600 1234\n"


def test_a_run_that_cannot_start_leaves_the_file(machine):
    machine.run("echo precious >bpfpmu.jsonl; bpfpmu record --sample nonsense -- true", status=2)
    assert machine.read("bpfpmu.jsonl") == b"precious\n"


def test_symbolic_links_are_not_followed(machine):
    machine.run("echo precious >kept; ln -s kept link; touch out; ln -s kept out.old; "
                "ln -s kept .out.new")
    assert "symbolic link" in machine.run(f"{QUICK} -o link --duration 10ms", status=1).stderr
    machine.run(f"{QUICK} -o out --keep 10ms -I 10 --duration 100ms")
    assert machine.read("kept") == b"precious\n"


def test_a_full_disk_leaves_whole_intervals(machine):
    result = machine.run(f"""mkdir disk; unshare -m sh -c '
        mount -t tmpfs -o size=32k none disk
        {QUICK} -I 10 -o disk/out; echo $?; cp disk/out .'""")
    assert result.stdout == "1\n"
    assert "No space left" in result.stderr
    report = machine.run("bpfpmu report -j out")
    assert "cut short" in report.stderr
    recorded = machine.json("out")
    assert recorded.all[-1]["type"] == "total"
    assert report.json().one("total")["cpu_ns"] == sum(t["cpu_ns"] for t in recorded["total"])


def test_a_recording_can_be_piped(machine):
    out = machine.run(f"{QUICK} -o - -- true | gzip | bpfpmu report -j -").json()
    assert out.one("row")["comm"] == "true"


def test_a_flight_recorder_stays_in_bounds_is_readable_and_survives_sigkill(machine):
    result = machine.run("""
        mkdir disk; unshare -m sh -ec '
        mount -t tmpfs -o size=72k none disk  # 64k, and a last page for each of two files
        event_mix -r 0 -b 2 -s 5 steady:getppid=1 & work=$!
        bpfpmu record -g -p $work -I 10 --max-size 64k -o disk/out & recorder=$!
        until grep -qs type.:.total disk/out; do sleep 0.05; done
        : >firsts
        until [ $(uniq firsts | wc -l) -ge 12 ]; do
            kill -0 $recorder
            bpfpmu report -j disk/out >/dev/null
            grep -m1 type.:.total disk/out >>firsts
            sleep 0.05
        done
        bpfpmu record -o disk/out --duration 10ms 2>second || true
        kill -9 $recorder $work; wait $recorder 2>/dev/null || true
        cp disk/out .'""")
    assert "cut short" not in result.stderr
    assert b"another bpfpmu" in machine.read("second")
    assert len(machine.read("out")) <= 64 * 1024
    report = machine.run("bpfpmu report -j --by thread out")
    assert "cut short" in report.stderr
    assert report.json().one("row", comm="steady")["cpu_ns"] > 0


@pytest.mark.long
def test_a_planted_spike_stands_out_and_comes_first_in_its_range(machine):
    machine.run(f"""
        mkfifo go
        steps name=steady repeat=100000 [ spin=1 sleep=90 ] & steady=$!
        (read _ <go; exec steps name=spike spin=250) & spike=$!
        {QUICK} -I 100 -p $steady,$spike & recorder=$!
        {await_intervals(10)}
        echo >go; wait $spike
        seen=$(grep -c type.:.total bpfpmu.jsonl)
        {await_intervals("$((2 * seen))")}
        kill $steady; wait $recorder""")
    first = machine.run("bpfpmu report -j").json()["standout"][0]
    assert first["comm"] == "spike"
    table = machine.run("bpfpmu report").stdout
    start, end = table.split("ROSE MOST\n")[1].split()[:2]
    for ends in (f"--from {start} --to {end}", f"--from {first['from']} --to {first['to']}"):
        out = machine.run(f"bpfpmu report -j --by comm {ends}").json()
        assert out["row"][0]["comm"] == "spike"
        assert out.one("total")["interval_ns"] == pytest.approx(
            (first["to"] - first["from"]) * 1e9, abs=2e7)
    assert not machine.run("bpfpmu report -j --to +500ms").json().where("row", comm="spike")


@pytest.mark.parametrize("options, cause", [
    ("--max-size 100", "16k"),
    ("--max-size 5parsecs", "5parsecs"),
    ("--keep soon", "soon"),
    ("--keep 1m -o -", "regular file"),
    ("-F 99 -c 1000", "give one"),
    ("--no-samples -g", "--no-samples"),
])
def test_bad_usage_names_the_cause(machine, options, cause):
    assert cause in machine.run(f"bpfpmu record --duration 10ms {options}", status=2).stderr
