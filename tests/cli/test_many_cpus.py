"""A machine with more CPUs than an interval's end may wake."""

import pytest

from known_calls import STAT, assert_exact

pytestmark = [pytest.mark.slow, pytest.mark.machines("x86_64-64cpus")]

ON_EVERY_CPU = " ".join(f"fork [ name=on{cpu} cpu={cpu} calls={cpu + 1} sleep=300 calls=100 ]"
                        for cpu in range(64))


@pytest.mark.parametrize("by, key", [("process", "comm"), ("cpu", "cpu")])
def test_work_on_each_of_64_cpus_is_exact(machine, by, key):
    machine.run(f"{STAT} -a -I 200 --by {by} -- steps {ON_EVERY_CPU} join")
    assert_exact(machine.json("out"), {cpu if key == "cpu" else f"on{cpu}": cpu + 101
                                       for cpu in range(64)}, key)


def test_an_interval_ends_without_waking_every_idle_cpu(machine):
    machine.run(f"{STAT} -a -I 500 -- sleep 7")
    out = machine.json("out")
    # A switch reads the counters once, and so does the start on each CPU. The rest woke a CPU.
    cost, intervals = out.one("end")["cost"], len(out["total"])
    assert intervals >= 5 and cost["counter_reads"] - cost["switches"] - 64 < 32 * intervals
    elapsed_ns = sum(total["interval_ns"] for total in out["total"])
    assert sum(line["cpu_ns"] for line in out["total"] + out["idle"]) == pytest.approx(
        64 * elapsed_ns, rel=0.01)
