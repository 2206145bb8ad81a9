"""A running `bpfpmu serve`, its pages, and cgroups that look like containers."""

import contextlib
import os
import re
import secrets
import subprocess
import time
import urllib.request
from pathlib import Path

from harness import BPFPMU, WORKLOADS

SAMPLE = re.compile(r'(\w+)(?:\{(.*)\})? (\S+)')
LABEL = re.compile(r'(\w+)="((?:[^"\\]|\\.)*)"')
PAGE_LIFE = 0.1
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def fetch(url, data=None):
    with DIRECT.open(url, data, timeout=30) as reply:
        return reply.read().decode()


def wait_for(condition, what, seconds=60):
    """Returns the first true result. A server that isn't up yet counts as false."""
    deadline = time.monotonic() + seconds
    while True:
        with contextlib.suppress(OSError):
            if result := condition():
                return result
        assert time.monotonic() < deadline, f"waited {seconds} s for {what}"
        time.sleep(0.1)


@contextlib.contextmanager
def running(command, **options):
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
        finally:
            process.kill()


class Page:
    """One scrape. `samples` maps (name, frozenset of labels) to a value."""

    def __init__(self, text):
        self.text = text
        self.samples = {}
        for line in text.removesuffix("\n").split("\n"):
            if line.startswith("#"):
                continue
            name, labels, value = SAMPLE.fullmatch(line).groups()
            key = name, frozenset((label, re.sub(r"\\(.)", r"\1", text))
                                  for label, text in LABEL.findall(labels or ""))
            assert key not in self.samples, f"a series is repeated: {line}"
            self.samples[key] = float(value)

    def series(self, name, **wanted):
        """The labels and the value of each matching series."""
        return [(dict(labels), value) for (found, labels), value in self.samples.items()
                if found == name and labels >= wanted.items()]

    def values(self, label):
        return {value for _, labels in self.samples for name, value in labels if name == label}

    def one(self, name, **wanted):
        found = self.series(name, **wanted)
        assert len(found) == 1, f"{len(found)} of {name} {wanted} in:\n{self.text[:8000]}"
        return found[0][1]

    def faults(self, **wanted):
        return sum(value for _, value in
                   self.series("bpfpmu_events_total", event="page-faults", **wanted))

    def unattributed_faults(self):
        """What hidden switches took. Each may take one slice, with other tasks' faults in it."""
        hidden = self.one("bpfpmu_hidden_switches_total")
        switches = self.series("bpfpmu_switches_total", type="unattributed")
        assert len(switches) <= hidden and sum(value for _, value in switches) <= hidden
        return self.faults(type="unattributed")

    def assert_faults(self, due, spare=0, **wanted):
        """The matching rows have the faults that are due, and at most `spare` more. Any that they
        lack are unattributed."""
        __tracebackhide__ = True
        rows = self.series("bpfpmu_cpu_seconds_total", **wanted)
        assert rows, f"no row has {wanted} in:\n{self.text[:8000]}"
        found = self.faults(**wanted)
        lost = self.unattributed_faults()
        assert due - lost <= found <= due + spare, f"{found} of {due}, and {lost} unattributed"

    def fallen_since(self, earlier):
        return [key for key, value in self.samples.items()
                if key[0].endswith("_total") and value < earlier.samples.get(key, 0)]


class Exporter:
    """Takes a process that runs `serve`, with its stderr on a pipe, and waits until it listens."""

    def __init__(self, process):
        self.process = process
        said = ""
        while not (found := re.search(r"serving (http://(.*):(\d+))/metrics", said)):
            line = process.stderr.readline().decode()
            assert line, f"it ended, saying: {said}"
            said += line
        self.url, self.address = found[1], (found[2], int(found[3]))

    def scrape(self):
        """A page that holds everything that has happened so far."""
        time.sleep(PAGE_LIFE)
        return Page(fetch(self.url + "/metrics"))

    def status(self, field):
        return process_status(self.process.pid, field)

    def resident_kib(self):
        return int(self.status("VmRSS"))

    def descriptors(self):
        return len(os.listdir(f"/proc/{self.process.pid}/fd"))


def process_status(pid, field):
    return re.search(rf"^{field}:\s*(\S+)", Path(f"/proc/{pid}/status").read_text(), re.M)[1]


@contextlib.contextmanager
def serve(*arguments, env=None, wrapper=()):
    """On leaving, it must stop cleanly at SIGTERM."""
    command = [*wrapper, BPFPMU, "serve", "--listen=127.0.0.1:0", *map(str, arguments)]
    with running(command, stderr=subprocess.PIPE, env={**os.environ, **(env or {})}) as process:
        yield Exporter(process)
        process.terminate()
        assert process.wait(30) == 0, process.stderr.read()


class App:
    """A process that runs fault_on_request, with pipes to it."""
    PROGRAM = WORKLOADS / "fault_on_request"
    PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}

    def __init__(self, process):
        self.process = process
        # After this, its own code and buffers take no more faults.
        self.fault(1)

    def fault(self, count):
        self.process.stdin.write(b"%d\n" % count)
        assert int(self.process.stdout.readline()) == count

    def end(self):
        self.process.stdin.close()
        self.process.stdout.close()
        self.process.wait()


def new_id():
    return secrets.token_hex(32)


def cgroup_mounts():
    mounts = [line.split() for line in Path("/proc/self/mounts").read_text().splitlines()]
    return [(Path(mount[1]), mount[2], set(mount[3].split(","))) for mount in mounts
            if mount[2] in ("cgroup", "cgroup2")]


class Cgroups(contextlib.AbstractContextManager):
    """A cgroup of our own, in each hierarchy that bpfpmu may use, as a runtime would make."""

    def __init__(self):
        self.name = f"/bpfpmu-test-{secrets.token_hex(4)}"
        self.roots = [mount / self.name[1:] for mount, kind, options in cgroup_mounts()
                      if kind == "cgroup2" or options & {"perf_event", "cpu", "cpuacct", "pids"}]
        self.apps = []
        for root in self.roots:
            root.mkdir()

    def move(self, pid, path):
        for root in self.roots:
            (root / path).mkdir(parents=True, exist_ok=True)
            (root / path / "cgroup.procs").write_text(str(pid))

    def start(self, path, program=App.PROGRAM):
        app = App(subprocess.Popen([program], **App.PIPES))
        self.apps.append(app)
        self.move(app.process.pid, path)
        return app

    def remove(self, path):
        for root in self.roots:
            (root / path).rmdir()

    def __exit__(self, *exception):
        for app in self.apps:
            app.end()
        # runc makes its parents in every hierarchy.
        for mount, _, _ in cgroup_mounts():
            for folder, _, _ in os.walk(mount / self.name[1:], topdown=False):
                os.rmdir(folder)
