"""The machines that tests run scripts on, and what comes back."""

import contextlib
import json
import os
import platform
import re
import shlex
import signal
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import pytest

from cache import LabError
from emulator import Emulator

ROOT = Path(__file__).resolve().parents[3]
BPFPMU = ROOT / "build/bpfpmu"
WORKLOADS = ROOT / "build/workloads"
TIME_LIMIT = 60
# Emulation on a busy host can be this many times slower.
GUEST_SLOWDOWN = 4
KERNEL_TROUBLE = re.compile(r"BUG:|WARNING:|Oops|Call [Tt]race:|Out of memory|Unable to handle")


class JsonLines:
    """Parsed JSON Lines. lines["row"] lists the objects of one type, and lines.all every one."""

    def __init__(self, text, may_hide_switches=True):
        self.may_hide_switches = may_hide_switches
        self.all = [json.loads(line, parse_constant=self._refuse)
                    for line in text.split("\n") if line]

    @staticmethod
    def _refuse(constant):
        raise ValueError(f"{constant} is not JSON")

    def __getitem__(self, kind):
        return self.where(kind)

    def __repr__(self):
        return "\n".join(map(json.dumps, self.all))

    def where(self, kind, **fields):
        return [line for line in self.all if line["type"] == kind
                and all(line.get(key) == value for key, value in fields.items())]

    def one(self, kind, **fields):
        found = self.where(kind, **fields)
        assert len(found) == 1, f"{len(found)} {kind} lines with {fields} in:\n{self}"
        return found[0]

    def count(self, event, kind="row", **fields):
        """The sum of an event over the matching lines."""
        return sum(line["counts"][event] for line in self.where(kind, **fields))

    def unattributed(self, event):
        """What hidden switches took of an event. A guest has none."""
        hidden = self.one("end")["lost"]["hidden_switches"]
        lines = self["unattributed"]
        assert self.may_hide_switches or not hidden, f"a guest hid a switch:\n{self}"
        assert len(lines) <= hidden and not any(line["cpu_ns"] for line in lines), self
        return sum(line["counts"][event] or 0 for line in lines)


@dataclass
class Result:
    status: int
    stdout: str
    stderr: str
    may_hide_switches: bool = True

    def json(self, stream="stdout"):
        return JsonLines(getattr(self, stream), self.may_hide_switches)


class Machine:
    """Has name, arch, cpus (how many), has_pmu, chip, is_guest and workdir; and, in each
    subclass, read(name) -> bytes and write(name, data) for files in the scratch folder."""

    def run(self, script, *, status=0, timeout=TIME_LIMIT, env=None):
        __tracebackhide__ = True
        exports = "".join(f"export {name}={shlex.quote(str(value))}\n"
                          for name, value in (env or {}).items())
        ended_with, *output = self._execute(exports + script, timeout)
        result = Result(ended_with, *(stream.decode(errors="replace") for stream in output),
                        may_hide_switches=not self.is_guest)
        transcript = f"{script}\n--- stdout\n{result.stdout[-8000:]}\n--- stderr\n" \
                     f"{result.stderr[-8000:]}"
        if ended_with is None:
            pytest.fail(f"still running on {self.name} after {timeout} s:\n{transcript}")
        if status is not None and ended_with != status:
            pytest.fail(f"status {ended_with}, not {status}, on {self.name}:\n{transcript}")
        return result

    def json(self, name):
        """A JSON Lines file in the scratch folder."""
        return JsonLines(self.read(name).decode(), may_hide_switches=not self.is_guest)

    def tracepoint_id(self, name):
        """The perf config of a tracepoint such as syscalls:sys_enter_getppid."""
        tracefs = "/sys/kernel/tracing"
        # A mount namespace of its own leaves the machine's mounts as they were.
        return int(self.run(f"unshare -m sh -c '[ -d {tracefs}/events ] || "
                            f"mount -t tracefs none {tracefs}; "
                            f"cat {tracefs}/events/{name.replace(':', '/')}/id'").stdout)


class Host(Machine):
    name = "host"
    is_guest = False
    chip = None
    arch = {"aarch64": "arm64"}.get(platform.machine(), platform.machine())
    cpus = os.cpu_count()
    has_pmu = any(Path("/sys/bus/event_source/devices").glob("*/events/cpu[-_]cycles"))

    def __init__(self, workdir):
        self.workdir = workdir

    def read(self, name):
        return (self.workdir / name).read_bytes()

    def write(self, name, data):
        path = self.workdir / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data.encode() if isinstance(data, str) else data)

    def _execute(self, script, timeout):
        path = f"{BPFPMU.parent}:{WORKLOADS}:{os.environ['PATH']}"
        # Files, because a pipe would stay open for as long as any background process.
        with tempfile.TemporaryFile() as stdout, tempfile.TemporaryFile() as stderr:
            shell = subprocess.Popen(["sh", "-c", script], cwd=self.workdir,
                                     env={**os.environ, "PATH": path}, start_new_session=True,
                                     stdin=subprocess.DEVNULL, stdout=stdout, stderr=stderr)
            try:
                status = shell.wait(timeout)
                status = 128 - status if status < 0 else status
            except subprocess.TimeoutExpired:
                status = None
            finally:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(shell.pid, signal.SIGKILL)
                shell.wait()
            stdout.seek(0)
            stderr.seek(0)
            return status, stdout.read(), stderr.read()


class GuestMachine(Machine):
    is_guest = True
    workdir = Path("/tmp/test")

    def __init__(self, name, setup):
        self.name, self.arch, self.cpus = name, setup.arch.name, setup.cpu_count
        self.has_pmu, self.chip, self.kernel = setup.has_pmu, setup.chip, setup.kernel
        self.kernel_knows_chip = setup.kernel_knows_chip
        self._setup = setup
        self._emulator = self._boot_error = None

    def boot(self, extra_files=()):
        if self._boot_error:
            raise self._boot_error
        if self._emulator and self._emulator.is_running:
            return
        self.shut_down()
        try:
            self._emulator = Emulator(self._setup, extra_files)
        except LabError as error:
            self._boot_error = error
            raise
        self._reset()

    def shut_down(self):
        if self._emulator:
            self._emulator.close()
        self._emulator = None

    def finish_test(self):
        if self._emulator.is_running and KERNEL_TROUBLE.search(log := self._reset()):
            pytest.fail(f"the kernel of {self.name} complained:\n{log}", pytrace=False)

    def _reset(self):
        """Empties the scratch folder, and returns what the kernel has logged since last time."""
        log = self._checked(f"rm -rf {self.workdir}; mkdir {self.workdir}; dmesg -c")
        return log.decode(errors="replace")

    def read(self, name):
        return self._checked(f"cat {shlex.quote(str(self.workdir / name))}")

    def write(self, name, data):
        path = self.workdir / name
        self._checked(f"mkdir -p {shlex.quote(str(path.parent))} && cat >{shlex.quote(str(path))}",
                      data.encode() if isinstance(data, str) else data)

    def _checked(self, script, stdin=b""):
        status, stdout, stderr = self._send(script, TIME_LIMIT, stdin)
        assert status == 0, stderr
        return stdout

    def _execute(self, script, timeout):
        return self._send(f"cd {self.workdir}; {script}", timeout)

    def _send(self, script, timeout, stdin=b""):
        self._emulator.resume()
        try:
            outcome = self._emulator.run(script, timeout * GUEST_SLOWDOWN, stdin)
        except BaseException:
            # Left in the middle of a script, it could not serve the next test.
            self._emulator.kill()
            raise
        self._emulator.pause()
        return outcome
