"""What is particular to 32-bit kernels and small machines."""

import pytest

from harness import ROOT, Host
from known_calls import CALL

LOOP = 9 * 2**20
MIB = 2**20
BOTH = pytest.mark.machines("armhf", "riscv32")
SMALL = pytest.mark.machines("armhf-128m", "riscv32-128m")


def assert_counted(machine, row, known):
    """QEMU's RV32 counts the kernel too, whatever it is asked. But there an instruction takes one
    nanosecond, so the scheduler's clock is a second count of the same."""
    count = row["counts"]["instructions:u"]
    if machine.arch == "riscv32":
        assert known <= count <= known * 1.02 and count == pytest.approx(row["cpu_ns"], rel=0.003)
    else:
        assert known <= count <= known * 1.0001
    assert row["flags"] == []


@BOTH
@pytest.mark.parametrize("accuracy", ["exact", "auto"])
def test_the_loop_is_counted_whole(machine, accuracy):
    loop = machine.run(f"bpfpmu stat -j -o out --accuracy {accuracy} -e instructions:u "
                       "-- known_loop child").json()
    row = machine.json("out").one("row", pid=loop.one("loop")["pid"])
    assert_counted(machine, row, LOOP)


@BOTH
def test_a_count_past_32_bits_is_right(machine):
    """In one interval, and with nothing else to run."""
    rounds = 2**32 // LOOP + 5
    machine.run(f"bpfpmu stat -I 10m -j -o out -e instructions:u -- known_loop {rounds}",
                timeout=120)
    row = machine.json("out").one("row")
    assert_counted(machine, row, rounds * LOOP)
    assert row["cpu_ns"] > 2**32


@BOTH
def test_a_recording_opens_on_the_host(machine, tmp_path):
    machine.run(f"bpfpmu record -g --cmdline -e instructions,{CALL} --sample cpu-clock -- sh -c "
                "'steps calls=7; three_to_one 100; dd if=/dev/zero of=/dev/null count=50000'")
    host = Host(tmp_path)
    host.write("bpfpmu.jsonl", machine.read("bpfpmu.jsonl"))
    there, here = (side.run("bpfpmu report -j --by comm,process").json()
                   for side in (machine, host))
    assert here["row"] == there["row"] and here.count(CALL) == 7
    assert here.one("row", comm="steps")["cmdline"] == "steps calls=7"
    assert here.one("function", function="heavy")["samples"] > 10
    named = [line for line in here["function"] if line["binary"] == "[kernel]"]
    assert sum(line["samples"] for line in named if "unknown" not in line["function"]) > 10


@BOTH
def test_a_file_past_4_gib_is_read(machine):
    """Its size is refused by a 32-bit stat(2), though what follows the recording is only a hole."""
    machine.run("bpfpmu stat -j -o out -- true; truncate -s 5G out")
    assert "longer than 1 MiB" in machine.run("bpfpmu report out", status=1).stderr


@BOTH
def test_a_cgroup_is_found_by_its_whole_id(machine):
    machine.run(f"""mkdir -p /sys/fs/cgroup/outer/inner
        bpfpmu stat -j -o out -e {CALL} -G outer --by cgroup -- sh -c '
            steps calls=5; echo $$ >/sys/fs/cgroup/outer/inner/cgroup.procs; exec steps calls=7'
        rmdir /sys/fs/cgroup/outer/inner /sys/fs/cgroup/outer""")
    row = machine.json("out").one("row")
    assert (row["cgroup"], row["counts"][CALL]) == ("/outer/inner", 7)


@BOTH
@pytest.mark.slow
def test_doctor_and_the_commands_say_what_cannot_work(machine):
    checks = {line["name"]: line for line in machine.run("bpfpmu doctor -j").json()["check"]}
    assert [checks[name]["status"] for name in ("kernel", "ipc", "stacks", "regions")] == [
        "ok", "ok", "limited", "missing"]
    refusal = machine.run("bpfpmu stat --function work -- calls work 1", status=125).stderr
    assert "64-bit" in refusal
    refusal = machine.run("bpfpmu record --call-graph dwarf -- true", status=125).stderr
    assert "can't unwind by table" in refusal
    if machine.name == "armhf":
        refusal = machine.run("bpfpmu stat --neighbours -p 1 -- true", status=125).stderr
        assert checks["neighbours"]["remedy"] in refusal
    assert checks["sleep_stacks"]["status"] == "missing"
    assert "64-bit kernel" in machine.run("bpfpmu record --off-cpu -- true", status=125).stderr


@pytest.mark.machines("armhf")
def test_the_cores_own_events_are_known_by_name(machine):
    events = machine.run("bpfpmu doctor --events -j").json()
    assert events.one("event", name="l2d_cache_refill_rd")["config"] == "0x52"
    machine.run("bpfpmu stat -j -o out -e inst_retired:u,instructions:u -- known_loop 1")
    assert len(set(machine.json("out").one("row")["counts"].values())) == 1


@pytest.mark.machines("armhf")
def test_thumb_code_is_annotated_on_the_host_even_when_stripped(machine, tmp_path):
    machine.run("bpfpmu record -- three_to_one 100")
    host = Host(tmp_path)
    host.write("bpfpmu.jsonl", machine.read("bpfpmu.jsonl").replace(
        b"/usr/local/bin/three_to_one", bytes(tmp_path / "program")))
    host.run(f"arm-linux-gnueabihf-objcopy -w -N '$*' {ROOT}/build/armhf/workloads/three_to_one "
             "program")
    listing = host.run("bpfpmu annotate heavy").stdout
    assert "bne" in listing and "unknown" not in listing


@SMALL
def test_stat_and_top_fit_a_small_machine(machine):
    machine.run("""bpfpmu stat -j -o stat --duration 1
        bpfpmu top --format json --output top -n 2 -d 0.5 --cmdline --by thread,cgroup""")
    for name in "stat", "top":
        cost = machine.json(name).one("end")["cost"]
        assert MIB < cost["resident_bytes"] + cost["kernel_bytes"] < 12 * MIB, cost


@pytest.mark.slow
@pytest.mark.machines("armhf-smp")
def test_two_cpus_count_alike(machine):
    machine.run(f"bpfpmu stat -j -o out -e {CALL} --by comm -- sh -c "
                "'taskset 1 steps calls=5000 & taskset 2 steps calls=7000; wait'")
    assert machine.json("out").one("row", comm="steps")["counts"][CALL] == 12000
