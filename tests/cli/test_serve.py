"""`serve`: what it exports, for how long, and what clients can't do to it."""

import contextlib
import os
import socket
import tempfile
import time
import urllib.error
from pathlib import Path

import pytest

from serving import App, Cgroups, Page, fetch, new_id, serve, wait_for

CAP_SYS_ADMIN, CAP_PERFMON, CAP_BPF = 1 << 21, 1 << 38, 1 << 39


@pytest.fixture
def cgroups():
    with Cgroups() as made:
        yield made


@pytest.fixture(scope="module")
def exporter():
    with serve("-p", os.getpid()) as started:
        yield started


def serve_faults(cgroups, *arguments, **options):
    return serve("-G", cgroups.name, "-e", "page-faults", *arguments, **options)


def read_to_end(client):
    reply = b""
    with contextlib.suppress(ConnectionResetError):
        while chunk := client.recv(65536):
            reply += chunk
    return reply


def exchange(exporter, request):
    with socket.create_connection(exporter.address, timeout=20) as client:
        with contextlib.suppress(ConnectionError):
            client.sendall(request)
        return read_to_end(client)


def test_each_container_has_its_own_count(cgroups):
    first, second = new_id(), new_id()
    apps = cgroups.start(f"docker/{first}"), cgroups.start(f"docker-{second}.scope")
    with serve_faults(cgroups, "--node", "rack-7") as exporter:
        apps[0].fault(1000)
        apps[1].fault(234)
        page = exporter.scrape()
    page.assert_faults(1000, container_id=first)
    page.assert_faults(234, container_id=second)
    assert page.faults() >= 1234
    assert all(("node", "rack-7") in labels for _, labels in page.samples)
    assert not page.values("pid") and not page.values("cpu")


def test_what_is_not_measured_is_absent_and_has_a_reason(machine, exporter):
    if machine.has_pmu:
        pytest.skip("this machine measures IPC")
    page = exporter.scrape()
    assert page.series("bpfpmu_cpu_seconds_total")
    for name in "cycles", "instructions", "topdown_slots":
        assert not page.series(f"bpfpmu_{name}_total")
    assert page.series("bpfpmu_missing_info", metric="ipc")[0][0]["reason"]


def test_reports_its_own_cost_and_losses(exporter):
    page = exporter.scrape()
    assert page.one("bpfpmu_self_cpu_seconds_total", part="loader") > 0
    assert page.one("bpfpmu_self_memory_bytes", part="loader") > 1 << 20
    assert page.one("bpfpmu_lost_tasks_total") == 0
    assert page.one("bpfpmu_lost_command_lines_total") == 0


def test_an_ended_container_lingers_then_goes_and_a_sleeping_one_stays(cgroups):
    ended, asleep = new_id(), new_id()
    apps = cgroups.start(ended), cgroups.start(asleep)
    with serve_faults(cgroups, "--linger=1s", "-I", 100) as exporter:
        for app in apps:
            app.fault(500)
        end_time = time.monotonic()
        apps[0].end()
        cgroups.remove(ended)
        wait_for(lambda: ended not in exporter.scrape().values("container_id"), "the row to go")
        assert time.monotonic() - end_time >= 1
        time.sleep(0.5)
        exporter.scrape().assert_faults(500, container_id=asleep)


def test_a_user_that_no_longer_runs_goes(cgroups):
    app = cgroups.start(new_id())
    with serve_faults(cgroups, "--by", "user", "--linger=1s", "-I", 100) as exporter:
        app.fault(500)
        exporter.scrape().assert_faults(500, user="root")
        app.end()
        wait_for(lambda: not exporter.scrape().values("user"), "the row to go")


def test_a_container_that_lives_between_two_scrapes_is_counted(cgroups):
    with serve_faults(cgroups, "-I", "1h") as exporter:
        app = cgroups.start(brief := new_id())
        app.fault(5000)
        app.end()
        cgroups.remove(brief)
        exporter.scrape().assert_faults(5000, spare=49, container_id=brief)


def test_rows_beyond_the_limit_are_summed_as_other(cgroups):
    apps = [cgroups.start(new_id()) for _ in range(5)]
    with serve_faults(cgroups, "--limit", 2) as exporter:
        for app in apps:
            app.fault(100)
        page = exporter.scrape()
    assert len(page.values("container_id")) == page.one("bpfpmu_rows") == 2
    page.assert_faults(300, type="other")
    for container in page.values("container_id"):
        page.assert_faults(100, container_id=container)
    assert page.faults() >= 500


@pytest.mark.long
def test_a_thousand_containers_come_and_go(cgroups):
    steady = cgroups.start(steady_id := new_id())
    with serve_faults(cgroups, "--linger=200ms", "-I", 10) as exporter:
        page, sizes = exporter.scrape(), []
        descriptors = exporter.descriptors()
        for _ in range(20):
            for _ in range(50):
                app = cgroups.start(path := f"docker-{new_id()}.scope")
                app.fault(10)
                app.end()
                cgroups.remove(path)
            steady.fault(10)
            earlier, page = page, exporter.scrape()
            assert not page.fallen_since(earlier)
            sizes.append(exporter.resident_kib())
        wait_for(lambda: exporter.scrape().values("container_id") == {steady_id}, "rows to go")
        wait_for(lambda: exporter.descriptors() <= descriptors, "descriptors to be closed")
    page.assert_faults(200, container_id=steady_id)
    assert page.one("bpfpmu_lost_tasks_total") == 0
    assert sizes[-1] - sizes[4] < 512, sizes


@pytest.mark.parametrize("name, label", [
    (b'a"} 1\n\\x{', 'a"} 1\\x0a\\x{'),
    (b"\x1b[2Jcaf\xc3", "\\x1b[2Jcaf\ufffd"),
])
def test_names_stay_text_in_labels(cgroups, tmp_path, name, label):
    program = Path(tempfile.mkdtemp(dir=tmp_path), os.fsdecode(name))
    program.symlink_to(App.PROGRAM)
    app = cgroups.start('odd "\\ name', program)
    with serve_faults(cgroups, "--by", "process,cgroup") as exporter:
        app.fault(7)
        page = exporter.scrape()
    page.assert_faults(7, comm=label, pid=str(app.process.pid),
                       cgroup=cgroups.name + '/odd "\\ name')


def test_keeps_only_the_capabilities_it_needs(exporter):
    kept = int(exporter.status("CapPrm"), 16)
    paranoid = int(Path("/proc/sys/kernel/perf_event_paranoid").read_text())
    assert kept & ~CAP_BPF == CAP_PERFMON | (CAP_SYS_ADMIN if paranoid > 2 else 0)
    assert exporter.status("NoNewPrivs") == "1"


def test_routes(exporter):
    assert fetch(exporter.url + "/healthz") == "ok\n"
    assert Page(fetch(exporter.url + "/metrics?x=1")).one("bpfpmu_build_info") == 1
    head = exchange(exporter, b"HEAD /metrics HTTP/1.1\r\n\r\n")
    assert b"text/plain; version=0.0.4" in head and head.endswith(b"\r\n\r\n")
    with pytest.raises(urllib.error.HTTPError, match="404"):
        fetch(exporter.url + "/metric")


@pytest.mark.parametrize("request_bytes, status", [
    (b"\x00\xff nonsense\r\n\r\n", b"400"),
    (b"GET /" + b"a" * 10000 + b" HTTP/1.1\r\n\r\n", b"400"),
    (b"GET /metrics HTTP/1.1\r\n" + b"A: b\r\n" * 3000 + b"\r\n", b"400"),
    (b"GET /metrics HTTP/1.1\r\nContent-Length: 99999999999\r\n\r\n", b"413"),
    (b"POST /metrics HTTP/1.1\r\nContent-Length: 0\r\n\r\n", b"501"),
], ids=["malformed", "long line", "many headers", "large body", "method"])
def test_refuses_bad_requests(exporter, request_bytes, status):
    assert exchange(exporter, request_bytes).split()[1] == status
    assert fetch(exporter.url + "/healthz") == "ok\n"


@pytest.mark.long
def test_closes_a_request_that_trickles_and_answers_others_meanwhile(exporter):
    with socket.create_connection(exporter.address) as slow, pytest.raises(ConnectionError):
        slow.sendall(b"GET /metrics HTTP/1.1\r\nA: ")
        for _ in range(200):
            assert exporter.scrape().one("bpfpmu_build_info") == 1
            slow.sendall(b"a")


def test_too_many_connections_close_the_oldest_and_let_a_scrape_through(exporter):
    descriptors = exporter.descriptors()
    with contextlib.ExitStack() as stack:
        idle = [stack.enter_context(socket.create_connection(exporter.address, timeout=20))
                for _ in range(120)]
        assert fetch(exporter.url + "/healthz") == "ok\n"
        assert exporter.descriptors() <= descriptors + 64
        assert read_to_end(idle[0]) == b""
    wait_for(lambda: exporter.descriptors() <= descriptors, "descriptors to be closed")


def test_outlives_clients_that_leave_without_reading(exporter):
    for _ in range(50):
        with socket.create_connection(exporter.address) as client:
            client.sendall(b"GET /metrics HTTP/1.1\r\n\r\n" * 20)
    assert exporter.scrape().one("bpfpmu_build_info") == 1


def test_refuses_scrapes_while_large_replies_lie_unread(cgroups):
    apps = [cgroups.start(new_id()) for _ in range(5)]
    request = b"GET /metrics HTTP/1.1\r\n\r\n"
    with serve_faults(cgroups, "--node", "n" * 100000) as exporter:
        for app in apps:
            app.fault(1)
        with contextlib.ExitStack() as stack:
            statuses = []
            while b"503" not in statuses and len(statuses) < 20:
                client = stack.enter_context(socket.create_connection(exporter.address, 20))
                client.sendall(request)
                statuses.append(client.recv(12).split()[1])
            assert (statuses[0], statuses[-1]) == (b"200", b"503")
            assert fetch(exporter.url + "/healthz") == "ok\n"
        wait_for(lambda: exchange(exporter, request).startswith(b"HTTP/1.1 200"), "a scrape")


def test_listens_on_loopback_unless_told_otherwise(machine):
    def announced(arguments):
        return machine.run("unshare -n sh -c "
                           f"'ip link set lo up; bpfpmu serve --duration 10ms {arguments}'").stderr

    assert "http://127.0.0.1:9779/metrics" in announced("")
    assert "http://127.0.0.2:80/metrics" in announced('--listen " 127.0.0.2:80 "')
    everywhere = announced("--listen :9779")
    assert "http://[::]:9779/" in everywhere or "http://0.0.0.0:9779/" in everywhere


def test_a_port_in_use_is_named(machine, exporter):
    address = "%s:%d" % exporter.address
    result = machine.run(f"bpfpmu serve --listen {address}", status=1)
    assert address in result.stderr and "in use" in result.stderr


@pytest.mark.parametrize("option, value", [
    ("--listen", "9779"), ("--listen", "127.0.0.1:65536"), ("--listen", "::1"),
    ("--listen", "http://127.0.0.1:1"), ("--limit", "0"), ("--linger", "soon"), ("--by", "galaxy"),
])
def test_bad_options_are_named(machine, option, value):
    assert value in machine.run(f"bpfpmu serve {option} {value}", status=2).stderr


def serve_in_guest(machine, arguments, script, before=""):
    """Runs `script` once serve answers, and returns the page that follows."""
    return Page(machine.run(f"""
        {before}
        bpfpmu serve {arguments} &
        until wget -qO /dev/null http://127.0.0.1:9779/healthz; do
            kill -0 $! || exit
            sleep 0.1
        done
        {script}
        wget -qO- http://127.0.0.1:9779/metrics""").stdout)


@pytest.mark.machines("x86_64-6.12")
def test_containers_and_the_rest_are_exact_where_no_switch_is_hidden(machine):
    ids = [new_id() for _ in range(4)]
    # After a first request, an app's own code and buffers take no more faults.
    machine.write("apps", f"""
        top=/sys/fs/cgroup/served
        fault() {{ echo $2 >in$1; read reply <out$1; }}
        for id in {' '.join(ids)}; do
            mkfifo in$id out$id; mkdir -p $top/$id
            fault_on_request <>in$id 1<>out$id & apps="$apps $!"
            echo $! >$top/$id/cgroup.procs
            fault $id 1
        done
        trap 'kill $apps; wait $apps; rmdir $top/*/ $top' EXIT""")
    page = serve_in_guest(machine, "-G served -e page-faults --limit 2", f"""
        fault {ids[0]} 1000; fault {ids[1]} 234
        until wget -qO- http://127.0.0.1:9779/metrics | grep -q '^bpfpmu_rows 2'; do sleep 0.1; done
        fault {ids[2]} 50; fault {ids[3]} 6; sleep 0.2""", before=". ./apps")
    assert [page.faults(container_id=each) for each in ids] == [1000, 234, 0, 0]
    assert (page.faults(type="other"), page.faults()) == (56, 1290)
    assert page.one("bpfpmu_faults_total", container_id=ids[0]) == 1000
    assert page.one("bpfpmu_coverage_ratio", container_id=ids[0]) == 1
    assert 0 < page.one("bpfpmu_cpu_seconds_total", container_id=ids[0]) < 10
    assert page.one("bpfpmu_hidden_switches_total") == 0


@pytest.mark.machines("arm64")
def test_exports_cycles_and_instructions_from_a_pmu(machine):
    page = serve_in_guest(machine, "--by comm --all-user", "known_loop 1")
    instructions = page.one("bpfpmu_instructions_total", comm="known_loop")
    assert instructions == pytest.approx(9 << 20, rel=0.05)
    assert page.one("bpfpmu_cycles_total", comm="known_loop") == pytest.approx(2 * instructions,
                                                                               rel=0.01)


@pytest.mark.machines("x86_64-5.10")
def test_follows_hotplug_after_giving_up_capabilities(machine):
    page = serve_in_guest(machine, "--by comm -e page-faults -I 50", """
        echo 0 >/sys/devices/system/cpu/cpu1/online; sleep 0.3
        echo 1 >/sys/devices/system/cpu/cpu1/online; sleep 0.5
        echo 3000 | taskset 2 fault_on_request >/dev/null""")
    assert 3000 <= page.faults(comm="fault_on_reques") < 3300
