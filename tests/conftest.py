"""Runs the same shell scripts on the host and in emulated guests.

    def test_counts_faults(machine):                      # the host only
        out = machine.run("bpfpmu stat -j -o out -- true; cat out").json()
        assert out.one("total")["cpu_ns"] > 0
        assert [row["comm"] for row in out["row"]] == ["true"]

    @pytest.mark.everywhere                               # the host and each standard guest
    @pytest.mark.machines("arm64", "ppc64le")             # just these; "host" is a name too
    @pytest.mark.chips                                    # each x86 chip of the PMU model
    @pytest.mark.tools                                    # needs more than `make check` installs
    @pytest.mark.long                                     # takes seconds; not in `make check`
    @pytest.mark.serial                                   # would disturb others of its kind
    @pytest.mark.slow                                     # only in `make test-all`

A script is POSIX sh, with only busybox's tools in a guest. It runs as root in a scratch folder
that lasts for the test, with bpfpmu and the programs of tests/workloads on its PATH. What it
leaves running is killed when it ends. `run` fails the test unless the status is 0: pass
`status=2` to expect another, or `status=None` for any. tests/cli/support/harness.py has the rest of
`machine`, and tests/lab/guests.py names the guests. A guest's kernel log is checked after each
test.

Build with `make all workloads`; guests build their own.
`pytest --machines host,arm64` leaves out the other machines.
"""

import contextlib
import os

import pytest

pytest.register_assert_rewrite("harness")

from cache import LabError  # noqa: E402
from chips import freeze, watchdog  # noqa: E402, F401
from guests import CHIP_GUESTS, GUESTS, STANDARD_GUESTS  # noqa: E402
from harness import GuestMachine, Host  # noqa: E402
from rootfs import BuildError  # noqa: E402

MACHINES = ["host", *GUESTS]

# Distributions set these, and bpfpmu, perf and binutils would then ask servers on the Internet.
for variable in [name for name in os.environ if name.startswith("DEBUGINFOD_")]:
    del os.environ[variable]


def pytest_addoption(parser):
    parser.addoption("--machines", metavar="NAME,...",
                     help=f"run only on some of {', '.join(MACHINES)}")


def checked(names):
    if unknown := set(names) - set(MACHINES):
        raise pytest.UsageError(f"no machine {', '.join(unknown)}: there are {', '.join(MACHINES)}")
    return names


def pytest_generate_tests(metafunc):
    if "machine" not in metafunc.fixturenames:
        return
    names = []
    if metafunc.definition.get_closest_marker("everywhere"):
        names += ["host", *STANDARD_GUESTS]
    if metafunc.definition.get_closest_marker("chips"):
        names += CHIP_GUESTS
    if marker := metafunc.definition.get_closest_marker("machines"):
        names += checked(marker.args)
    if names:
        metafunc.parametrize("machine", list(dict.fromkeys(names)), indirect=True)


def machine_name(item):
    return item.callspec.params.get("machine", "host") if hasattr(item, "callspec") else "host"


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    if chosen := config.getoption("machines"):
        names = checked(chosen.split(","))
        config.hook.pytest_deselected(items=[i for i in items if machine_name(i) not in names])
        items[:] = [item for item in items if machine_name(item) in names]
    # A guest takes one test at a time and boots once. The host's tests spread over the workers, but
    # for the serial ones, which start first because they take longest.
    items.sort(key=lambda item: (MACHINES.index(machine_name(item)),
                                 not item.get_closest_marker("serial")))
    for item in items:
        name = machine_name(item)
        if name != "host" or item.get_closest_marker("serial"):
            item.add_marker(pytest.mark.xdist_group(name))
        if name in GUESTS and GUESTS[name].is_slow:
            item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="session")
def require_lab():
    """`with require_lab():` skips the test if a download or a boot fails, except in CI."""
    @contextlib.contextmanager
    def guard():
        try:
            yield
        except LabError as error:
            if isinstance(error, BuildError) or os.environ.get("CI") == "true":
                raise pytest.fail.Exception(str(error), pytrace=False) from None
            pytest.skip(str(error))

    return guard


@pytest.fixture(scope="session")
def guests():
    machines = {name: GuestMachine(name, setup) for name, setup in GUESTS.items()}
    yield machines
    for guest in machines.values():
        guest.shut_down()


@pytest.fixture
def machine(request, tmp_path, guests, require_lab):
    name = machine_name(request.node)
    if name == "host":
        yield Host(tmp_path)
        return
    for other in guests.keys() - {name}:
        guests[other].shut_down()
    with require_lab():
        guests[name].boot()
    yield guests[name]
    guests[name].finish_test()
