"""serve --profiles, the route that Parca and Pyroscope scrape."""

import gzip
import re
import socket
import subprocess
import time
import urllib.error

import pytest

from harness import WORKLOADS
from serving import DIRECT, Cgroups, fetch, new_id, running, serve, wait_for

ROUTE = "/debug/pprof/profile"


def status_of(url):
    try:
        with DIRECT.open(url, timeout=60) as reply:
            gzip.decompress(reply.read())
            return reply.status, ""
    except urllib.error.HTTPError as error:
        return error.code, error.read().decode()


def test_the_route_is_off_by_default(machine):
    with serve() as exporter:
        assert status_of(exporter.url + ROUTE)[0] == 404
        assert ROUTE not in fetch(exporter.url + "/")
    assert "is for --profiles" in machine.run("bpfpmu serve -F 99", status=2).stderr


@pytest.mark.long
def test_one_request_is_sampled_at_a_time_and_for_a_bounded_time():
    with running(["sleep", "100"]) as idle, serve("--profiles", "-p", idle.pid) as exporter:
        for seconds in "61", "0", "-1", "1.5", "soon", "":
            assert status_of(f"{exporter.url}{ROUTE}?seconds={seconds}") == (
                400, "seconds takes a whole number from 1 to 60\n")
        before = exporter.descriptors()
        with socket.create_connection(exporter.address) as first:
            first.sendall(f"GET {ROUTE}?seconds=60 HTTP/1.0\r\n\r\n".encode())
            wait_for(lambda: exporter.descriptors() > before + 5, "sampling")
            assert status_of(f"{exporter.url}{ROUTE}?seconds=1")[0] == 503
            assert exporter.scrape().samples
        wait_for(lambda: exporter.descriptors() <= before, "sampling to end with its client", 20)
        start = time.monotonic()
        assert status_of(f"{exporter.url}{ROUTE}?seconds=1")[0] == 200
        assert time.monotonic() - start >= 1
        with socket.create_connection(exporter.address) as last:
            last.sendall(f"GET {ROUTE} HTTP/1.0\r\n\r\n".encode())
            wait_for(lambda: exporter.descriptors() > before + 5, "sampling")
            exporter.process.terminate()
            assert exporter.process.wait(20) == 0


@pytest.mark.tools
def test_pprof_fetches_whole_stacks_with_container_labels(machine):
    container = new_id()
    program = ["setpriv", "--reuid=1234", "./three_to_one", "60000"]
    with Cgroups() as cgroups, running(program, cwd=WORKLOADS, stdout=subprocess.DEVNULL) as work:
        cgroups.move(work.pid, f"docker-{container}.scope")
        with serve("--profiles", "-F", 997, "-p", work.pid) as exporter:
            machine.run(f"no_proxy=127.0.0.1 PPROF_TMPDIR=. go tool pprof -symbolize=none -proto "
                        f"-output taken '{exporter.url}{ROUTE}?seconds=2'")
    pprof = "go tool pprof -symbolize=none"
    top = machine.run(f"{pprof} -top -cum -tagfocus container={container} taken").stdout
    shares = {name: float(share) for share, name in re.findall(r"([\d.]+)% +(\S+)$", top, re.M)}
    assert shares["_start"] > 95 and shares["main"] > 95
    assert re.search(r"Duration: 2(\.\d+)?s", top)


@pytest.mark.long
def test_threads_that_comm_leaves_out_are_in_no_profile():
    quiet = {"cwd": WORKLOADS, "stdout": subprocess.DEVNULL}
    with running(["./three_to_one", "60000"], **quiet) as work, running(["yes"], **quiet) as other:
        with serve("--profiles", "--comm", "^three", "-p", f"{work.pid},{other.pid}") as exporter:
            with DIRECT.open(f"{exporter.url}{ROUTE}?seconds=1", timeout=60) as reply:
                strings = gzip.decompress(reply.read())
    assert b"heavy" in strings and b"bin/yes" not in strings
