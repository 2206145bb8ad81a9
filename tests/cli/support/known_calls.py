"""Checks on counts of the one system call that the workloads `steps`, `ping_pong` and `crowd` make.
"""

from collections import Counter

CALL = "syscalls:sys_enter_sched_rr_get_interval"
STAT = f"bpfpmu stat -e {CALL} -j -o out"


def calls(line):
    """A row whose only slice was hidden has no count."""
    return line["counts"][CALL] or 0


def total_of(out, *kinds):
    return sum(calls(line) for kind in kinds for line in out[kind])


def assert_exact(out, expected, key="comm", beside=0):
    """Rows have exactly the expected calls by `key`, and other rows have none. Where the host hid a
    switch, the row is flagged and its shortfall is in "unattributed", which may also have some of
    the calls that were made `beside` the target."""
    __tracebackhide__ = True
    found, flagged = Counter(), set()
    for row in out["row"]:
        found[row[key]] += calls(row)
        assert set(row["flags"]) <= {"partial"}, row
        if row["flags"]:
            flagged.add(row[key])
    unattributed = out.unattributed(CALL)
    assert not flagged or out.one("end")["lost"]["hidden_switches"], out
    for name in {*found, *expected}:
        due = expected.get(name, 0)
        assert due - (unattributed if name in flagged else 0) <= found[name] <= due, \
            f"{name} has {found[name]}, not {due}:\n{out}"
    shortfall = sum(expected.values()) - sum(found.values())
    assert shortfall <= unattributed <= shortfall + beside, out
    assert_total(out, sum(found.values()), sum(expected.values()))


def assert_total(out, in_rows, due):
    """The total has what the rows have, and is flagged if that is less than is due."""
    __tracebackhide__ = True
    assert total_of(out, "total") == in_rows <= due, out
    assert in_rows == due or any("partial" in total["flags"] for total in out["total"]), out


def attached(stat_options, before, after="touch go"):
    """A script: `before` starts a workload, and `after` runs once bpfpmu is counting it."""
    return f"""
        {before}
        {STAT} -I 100 {stat_options} & counter=$!
        until grep -qs '"total"' out; do kill -0 $counter || exit 9; sleep 0.02; done
        {after}
        wait $counter"""


def wait_for(*files):
    return "".join(f"until [ -s {file} ]; do sleep 0.02; done\n" for file in files)
