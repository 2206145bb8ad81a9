"""What differs between kernels, and what only a guest may be made to do."""

import re

import pytest

from guests import STANDARD_GUESTS
from known_calls import assert_exact, attached, wait_for

CALLS = "syscalls:sys_enter_getppid"
MIX = "event_mix one@0:getppid=1111 two@0:getppid=2222"
CPU_1_ONLINE = "/sys/devices/system/cpu/cpu1/online"
PARANOID = "/proc/sys/kernel/perf_event_paranoid"
WITH_CAPABILITIES = ("setpriv --reuid 1000 --regid 1000 --clear-groups "
                     "--inh-caps +bpf,+perfmon --ambient-caps +bpf,+perfmon")

hotplug_guests = pytest.mark.machines("x86_64-5.10", "x86_64-6.12", "arm64-smp")


def assert_mix_is_exact(out):
    assert (out.count(CALLS, comm="one"), out.count(CALLS, comm="two")) == (1111, 2222)


@pytest.mark.machines(*STANDARD_GUESTS)
def test_every_program_is_compiled_by_the_jit(machine):
    descriptors = machine.run(
        "bpfpmu stat -o out --by cgroup -e page-faults -- sh -c 'cat /proc/$PPID/fdinfo/*; :'")
    compiled = re.findall(r"prog_jited:\s*(\d)", descriptors.stdout)
    assert set(compiled) == {"1"}, compiled


@pytest.mark.machines("x86_64-5.10", "mips64el")
def test_a_btf_file_stands_in_for_the_kernels(machine):
    machine.run("cp /sys/kernel/btf/vmlinux saved.btf")
    without_btf = "unshare -m sh -c 'mount -t tmpfs none /sys/kernel/btf && exec \"$@\"' -"
    refusal = machine.run(f"{without_btf} bpfpmu stat --duration 10ms", status=1).stderr
    assert "--btf" in refusal and len(refusal.splitlines()) == 1

    machine.run(f"{without_btf} bpfpmu stat --btf saved.btf -j -o out --by thread -e {CALLS} "
                f"-- {MIX}")
    assert_mix_is_exact(machine.json("out"))


@pytest.mark.machines("x86_64-cgroup1", "x86_64-5.10", "x86_64-6.12")
@pytest.mark.parametrize("spelling", ["name", "full path"])
def test_a_cgroup_is_counted_with_only_one_kind_of_hierarchy(machine, spelling):
    is_v1 = machine.name == "x86_64-cgroup1"
    mounted = {line.split()[2] for line in machine.run("cat /proc/mounts").stdout.splitlines()}
    assert mounted & {"cgroup", "cgroup2"} == {"cgroup" if is_v1 else "cgroup2"}

    group = f"/sys/fs/cgroup{'/perf_event' if is_v1 else ''}/shop"
    machine.write("work", f"""
        event_mix outsider:getppid=4000
        echo $$ >{group}/cgroup.procs
        event_mix member:getppid=200
        echo $$ >{group}/till/cgroup.procs
        event_mix member:getppid=30
    """)
    machine.run(f"""
        trap 'rmdir {group}/till {group}' EXIT
        mkdir -p {group}/till
        bpfpmu stat -j -o out -G {'shop' if spelling == 'name' else group} --by cgroup \\
            -e {CALLS} -- sh work
    """)
    counts = {row["cgroup"]: row["counts"][CALLS] for row in machine.json("out")["row"]}
    assert counts == {"/shop": 200, "/shop/till": 30}


@pytest.mark.machines("x86_64-6.12", "arm64")
def test_debians_paranoid_level_gets_its_remedy_and_the_remedy_works(machine):
    count = f"{WITH_CAPABILITIES} bpfpmu stat -j -e page-faults -- true"
    assert machine.run(f"cat {PARANOID}").stdout == "3\n"
    refusal = machine.run(count, status=125).stderr
    assert len(refusal.splitlines()) == 1
    assert re.search(r"perf_event_paranoid is 3.* set it to 2", refusal)
    assert "CAP_SYS_ADMIN" in refusal

    out = machine.run(f"trap 'echo 3 >{PARANOID}' EXIT; echo 2 >{PARANOID}; {count}").json("stderr")
    assert out.one("row", comm="true")["counts"]["page-faults"] > 0


@pytest.mark.machines("x86_64-5.10")
def test_a_kernel_that_charges_maps_to_locked_memory_gets_that_remedy(machine):
    count = f"{WITH_CAPABILITIES} bpfpmu stat -j -e page-faults -- true"
    at_level_2 = f"trap 'echo 3 >{PARANOID}' EXIT; echo 2 >{PARANOID}"
    assert "ulimit -l" in machine.run(f"{at_level_2}; {count}", status=125).stderr
    out = machine.run(f"{at_level_2}; ulimit -l unlimited; {count}").json("stderr")
    assert out.one("row", comm="true")["counts"]["page-faults"] > 0


@pytest.mark.machines("x86_64-3cpus")
def test_events_go_on_exactly_the_online_cpus(machine):
    script = attached("-p $(cat pid) --by cpu",
                      "steps touch=pid await=go cpu=0 calls=4 cpu=2 calls=50 &\n" + wait_for("pid"),
                      "ls -l /proc/$counter/fd | grep -c perf_event; touch go")
    result = machine.run(f"trap 'echo 1 >{CPU_1_ONLINE}' EXIT; echo 0 >{CPU_1_ONLINE}\n"
                         f"cat /sys/devices/system/cpu/online\n{script}")
    assert result.stdout == "0,2\n2\n"
    assert_exact(machine.json("out"), {0: 4, 2: 50}, key="cpu")


def count_around(machine, events, before, during):
    """Counts in intervals while `during` runs. In it, `settle` waits for a whole new interval."""
    machine.run(f"""
        set -e
        trap 'echo 1 >{CPU_1_ONLINE}' EXIT
        intervals() {{ grep -c '"type":"total"' out || :; }}
        settle() {{
            until=$(($(intervals) + 2))
            until [ "$(intervals)" -ge $until ]; do kill -0 $counter; sleep 0.05; done
        }}
        {before}
        : >out
        bpfpmu stat -j -o out -I 100ms --by thread -e {events} & counter=$!
        settle
        {during}
        kill $counter
        wait $counter
    """)
    return machine.json("out")


@hotplug_guests
@pytest.mark.parametrize("while_away", ["settle", ":"], ids=["for intervals", "for a moment"])
def test_counting_resumes_on_a_cpu_that_returns(machine, while_away):
    out = count_around(machine, f"{CALLS},cycles" if machine.has_pmu else CALLS, "", f"""
        event_mix before@1:getppid=1000
        echo 0 >{CPU_1_ONLINE}
        event_mix meanwhile@0:getppid=200
        {while_away}
        echo 1 >{CPU_1_ONLINE}
        settle
        event_mix after@1:getppid=30
    """)
    assert [out.count(CALLS, comm=name) for name in ("before", "meanwhile", "after")] == \
        [1000, 200, 30]
    assert all(count is None or 0 <= count < 2**40
               for line in out.all for count in line.get("counts", {}).values())
    if machine.has_pmu:
        assert out.count("cycles", comm="after") > 0
    assert "partial" not in out["total"][-1]["flags"]


@hotplug_guests
def test_a_cpu_that_was_offline_at_the_start_is_counted_once_it_comes(machine):
    out = count_around(machine, CALLS, f"echo 0 >{CPU_1_ONLINE}", f"""
        echo 1 >{CPU_1_ONLINE}
        settle
        event_mix late@1:getppid=1000
    """)
    assert out.count(CALLS, comm="late") == 1000


@pytest.mark.machines("x86_64-6.12")
def test_time_from_before_a_cpu_was_watched_is_not_taken_from_idle(machine):
    machine.run(f"""
        intervals() {{ until [ $(grep -c '"total"' out) -ge $1 ]; do sleep 0.1; done; }}
        echo 0 >{CPU_1_ONLINE}
        : >out
        bpfpmu stat -j -o out -e page-faults -I 1s & counter=$!
        intervals 1
        echo 1 >{CPU_1_ONLINE}
        intervals $(($(grep -c '"total"' out) + 3))
        kill $counter; wait $counter""")
    out = machine.json("out")
    # The last interval is cut short.
    cpus_counted = [(total["cpu_ns"] + idle["cpu_ns"]) / total["interval_ns"]
                    for total, idle in zip(out["total"], out["idle"], strict=True)][:-1]
    before = sum(cpus < 1.5 for cpus in cpus_counted)
    assert 0 < before < len(cpus_counted)
    assert cpus_counted == pytest.approx([1] * before + [2] * (len(cpus_counted) - before), abs=0.1)


@hotplug_guests
def test_totals_never_hide_what_a_returned_cpu_missed(machine):
    machine.run(f"bpfpmu stat -j -o out -e {CALLS} -- sh -c 'echo 0 >{CPU_1_ONLINE}; "
                f"echo 1 >{CPU_1_ONLINE}; event_mix after@1:getppid=1000'")
    total = machine.json("out").one("total")
    # The shell makes one call of its own.
    missed = 1001 - total["counts"][CALLS]
    assert missed == 0 or (missed > 0 and "partial" in total["flags"])


@pytest.mark.machines("riscv64-nofilter")
def test_a_pmu_with_no_privilege_filter_counts_but_never_passes_for_filtered(machine):
    machine.run("bpfpmu stat -j -o out -- known_loop 1")
    row = machine.json("out").one("row")
    assert row["counts"]["instructions"] >= 9 * 2**20
    assert row["ipc"] == pytest.approx(1, abs=0.01)

    machine.run("bpfpmu stat -j -o out --all-user -- known_loop 1")
    row = machine.json("out").one("row")
    assert row["ipc"] is None
    assert "user" in row["missing"]["ipc"]
