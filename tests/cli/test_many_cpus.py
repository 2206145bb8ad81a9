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
    machine.write("look", """grep -c '"total"' out
        awk '/CAL:/ { for (i = 2; i <= 65; i++) sum += $i; print sum }' /proc/interrupts""")
    first, before, last, after = map(int, machine.run(
        f"{STAT} -a -I 500 -- sh -c 'sleep 2; sh look; sleep 5; sh look'").stdout.split())
    assert last - first >= 5 and after - before < 32 * (last - first)
    out = machine.json("out")
    elapsed_ns = sum(total["interval_ns"] for total in out["total"])
    assert sum(line["cpu_ns"] for line in out["total"] + out["idle"]) == pytest.approx(
        64 * elapsed_ns, rel=0.01)
