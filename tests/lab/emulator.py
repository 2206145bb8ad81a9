"""Boots a guest under QEMU, and runs scripts in it through agent.c."""

import contextlib
import os
import select
import signal
import struct
import subprocess
import tempfile
import time
from pathlib import Path

import debian_archive
import model_qemu
import rootfs
from cache import LabError, call
from guests import CHIPS

APPEND, RUN, KEYS, RESIZE, CANCEL = b"A", b"R", b"K", b"W", b"C"
READY, OUTPUT, ERRORS, STATUS = b"r", b"o", b"e", b"s"
HEADER = struct.Struct("<BcH")
FRAME_MARK = 0xf5
MAX_PAYLOAD = 2048
BOOT_LIMIT = 300
REPLY_LIMIT = 60
PMU_INTERRUPT = ("1", "7", "65284")  # on the virt board: the eighth of each CPU's own, by level


def qemu_tree():
    """Debian 12's own QEMU lacks POWER's branch records and RISC-V's privilege filter."""
    packages = [f"qemu-system-{name}" for name in ("arm", "mips", "ppc", "riscv", "x86")]
    return debian_archive.tree("qemu", "trixie", call("dpkg", "--print-architecture").strip(),
                               packages + ["opensbi"])


def qemu_with_board(guest):
    if guest.chip:
        # A name of the board's own, or bpfpmu would see QEMU's and take the chip for a guest.
        return ["env", f"PMU_MODEL_CHIP={guest.chip}", model_qemu.program(), "-M", "q35",
                "-cpu", CHIPS[guest.chip], "-smbios", "type=1,manufacturer=Model,product=Board"]
    return [*debian_archive.command_in(qemu_tree(), f"qemu-system-{guest.arch.emulator}"),
            *(guest.board or guest.arch.board).split()]


def device_tree_with_pmu(command, compatible, folder):
    tree = folder / "board.dtb"
    call(*command, "-machine", f"dumpdtb={tree}")
    call("fdtput", "-p", "-t", "s", tree, "/pmu", "compatible", compatible)
    call("fdtput", tree, "/pmu", "interrupts", *PMU_INTERRUPT)
    return tree


def qemu_command(guest, initramfs, real_time):
    arch, tree = guest.arch, qemu_tree()
    # The kernel is quiet because the console carries frames. It speaks up again if it crashes.
    kernel_options = [f"console={arch.console}", "loglevel=1", "panic=-1", "mitigations=off",
                      "cryptomgr.notests", "sysctl.net.core.bpf_jit_enable=1",
                      f"CGROUPS={guest.cgroups}", *arch.kernel_options]
    # perf writes past the log level when it finds its interrupts slow, as emulated ones can be.
    kernel_options.append("sysctl.kernel.perf_cpu_time_max_percent=0")
    if guest.cgroups == "v2":
        kernel_options.append("cgroup_no_v1=all")
    if guest.chip:
        kernel_options += ["norandmaps", "nokaslr", "dis_ucode_ldr"]
    command = [*qemu_with_board(guest),
               "-L", tree / "usr/share/qemu", "-L", tree / "usr/share/seabios",
               "-accel", "tcg", "-smp", str(guest.cpu_count), "-m", str(guest.memory_mib),
               "-nodefaults",
               "-no-user-config", "-nic", "none", "-display", "none", "-no-reboot",
               "-serial", "stdio", "-kernel", guest.kernel_source.image(arch),
               "-initrd", initramfs, "-append", " ".join(kernel_options)]
    # The model counts instructions for each CPU itself, and needs QEMU's count as its clock.
    if guest.counts_instructions or guest.chip:
        shift = 0 if guest.chip else arch.icount_shift
        command += ["-icount", f"shift={shift},sleep={'on' if real_time else 'off'}"]
    if arch.pmu_node:
        command += ["-dtb", device_tree_with_pmu(command, arch.pmu_node, initramfs.parent)]
    return command


def prepare(guest):
    qemu_with_board(guest)
    guest.kernel_source.image(guest.arch)
    rootfs.build(guest.arch)


class Emulator:
    """A running guest. Unless real_time is set, one that counts instructions skips idle time."""

    def __init__(self, guest, extra_files=(), real_time=False):
        self._unread = b""
        with tempfile.TemporaryDirectory(prefix="bpfpmu-guest-") as folder:
            initramfs = rootfs.pack(guest, extra_files, Path(folder))
            self._complaints = tempfile.TemporaryFile()
            self._qemu = subprocess.Popen(
                ["setpriv", "--pdeathsig", "KILL", *qemu_command(guest, initramfs, real_time)],
                stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self._complaints,
                bufsize=0, start_new_session=True)
            ready = HEADER.pack(FRAME_MARK, READY, 0)
            deadline = time.monotonic() + BOOT_LIMIT
            while ready not in self._unread:
                if not self._read(deadline):
                    self._give_up(f"did not boot in {BOOT_LIMIT} s")
            self._unread = self._unread.partition(ready)[2]

    @property
    def is_running(self):
        return self._qemu.poll() is None

    def kill(self):
        self._qemu.kill()
        self._qemu.wait()

    def close(self):
        self.kill()
        self._qemu.communicate()
        self._complaints.close()

    def pause(self):
        """A guest that skips idle time would otherwise spin."""
        self._qemu.send_signal(signal.SIGSTOP)

    def resume(self):
        self._qemu.send_signal(signal.SIGCONT)

    def _give_up(self, reason):
        self.kill()
        self._complaints.seek(0)
        last_words = self._unread[-8000:] + self._complaints.read()
        raise LabError(f"the guest {reason}\n{last_words.decode(errors='replace')}")

    def _read(self, deadline, also_watch=()):
        timeout = None if deadline is None else max(0, deadline - time.monotonic())
        readable, _, _ = select.select([self._qemu.stdout, *also_watch], [], [], timeout)
        if timeout == 0 or self._qemu.stdout not in readable:
            return False
        data = os.read(self._qemu.stdout.fileno(), 65536)
        if not data:
            self._give_up("stopped")
        self._unread += data
        return True

    def receive(self, deadline=None, also_watch=()):
        """The next (kind, payload), or None at the deadline or when another file has input."""
        while True:
            if len(self._unread) >= HEADER.size:
                mark, kind, size = HEADER.unpack_from(self._unread)
                if mark != FRAME_MARK:
                    while self._read(time.monotonic() + 2):
                        pass
                    self._give_up("crashed")
                end = HEADER.size + size
                if len(self._unread) >= end:
                    payload, self._unread = self._unread[HEADER.size:end], self._unread[end:]
                    return kind, payload
            if not self._read(deadline, also_watch):
                return None

    def send(self, kind, payload=b""):
        frame = HEADER.pack(FRAME_MARK, kind, len(payload)) + payload
        # If QEMU has gone, the next receive says why.
        with contextlib.suppress(BrokenPipeError):
            self._qemu.stdin.write(frame.hex().encode())

    def start(self, script, stdin=b"", window_size=b""):
        job = os.fsencode(script) + b"\0" + stdin
        # A piece at a time, because the console has no flow control.
        for offset in range(0, len(job), MAX_PAYLOAD):
            self.send(APPEND, job[offset:offset + MAX_PAYLOAD])
            if self.receive(time.monotonic() + REPLY_LIMIT) != (READY, b""):
                self._give_up("does not answer")
        self.send(RUN, window_size)

    def run(self, script, timeout, stdin=b""):
        """Returns (status, stdout, stderr). The status is None if time ran out."""
        self.start(script, stdin)
        streams = {OUTPUT: bytearray(), ERRORS: bytearray()}
        status = self._collect(streams, timeout)
        if status is None:
            self.send(CANCEL)
            if self._collect(streams, REPLY_LIMIT) is None:
                self._give_up("hangs")
        return status, bytes(streams[OUTPUT]), bytes(streams[ERRORS])

    def _collect(self, streams, timeout):
        deadline = time.monotonic() + timeout
        while frame := self.receive(deadline):
            kind, payload = frame
            if kind == STATUS:
                return payload[0]
            streams[kind] += payload
        return None
