"""Boots a small Debian with systemd as its first process, and runs one script in it as a unit."""

import shutil
import subprocess
import tempfile
from pathlib import Path

import debian_archive
import emulator
from cache import LabError, call
from guests import Guest

PACKAGES = ["base-files", "base-passwd", "busybox-static", "containerd", "coreutils", "dash",
            "dbus", "mount", "podman", "runc", "systemd", "systemd-container", "util-linux"]
# An initramfs can't be left by pivot_root, which runtimes and systemd's sandboxes call.
INIT = """#!/bin/busybox sh
busybox mkdir /new; busybox mount -t tmpfs -o mode=755,size=2g root /new
for part in /*; do [ $part = /new ] || busybox cp -a $part /new; done
exec busybox switch_root /new /lib/systemd/systemd --unit=check.service
"""
UNIT = """[Unit]
Wants=dbus.service
After=dbus.service
SuccessAction=poweroff-immediate
FailureAction=poweroff-immediate
[Service]
Type=oneshot
Environment=HOME=/root
ExecStart=/bin/sh -c 'sh -ex /check >/dev/ttyS1 2>/dev/ttyS0; busybox sleep 1'
"""


def run(script, install, timeout):
    """`install(root)` adds files. Returns the script's output, and the console's."""
    guest = Guest("x86_64", kernel="6.1")
    tree = debian_archive.tree("whole-system", "bookworm", "amd64", PACKAGES)
    with tempfile.TemporaryDirectory(prefix="bpfpmu-system-") as name:
        folder, root = Path(name), Path(name) / "root"
        shutil.copytree(tree, root, symlinks=True,
                        ignore=shutil.ignore_patterns("doc", "locale", "man", "cni"))
        for path, text in ("init", INIT), ("check", script), ("etc/machine-id", "1" * 32 + "\n"), \
                ("etc/systemd/system/check.service", UNIT):
            (root / path).write_text(text)
        (root / "init").chmod(0o755)
        for kind in "passwd", "group":
            shutil.copy(root / f"usr/share/base-passwd/{kind}.master", root / "etc" / kind)
        install(root)
        call("sh", "-c", "find . | cpio --create --format=newc -O ../initramfs", cwd=root)
        share = emulator.qemu_tree() / "usr/share"
        try:
            subprocess.run(
                [*emulator.qemu_with_board(guest), "-L", share / "qemu", "-L", share / "seabios",
                 "-accel", "tcg", "-smp", "2", "-m", "3072", "-nodefaults", "-nic", "none",
                 "-display", "none", "-no-reboot", "-serial", f"file:{folder}/console",
                 "-serial", f"file:{folder}/output",
                 "-kernel", guest.kernel_source.image(guest.arch),
                 "-initrd", folder / "initramfs", "-append",
                 "console=ttyS0 quiet panic=-1 mitigations=off systemd.mask=serial-getty@ttyS0"],
                stdin=subprocess.DEVNULL, timeout=timeout, check=True)
        except subprocess.SubprocessError as error:
            raise LabError(f"{error}\n{(folder / 'console').read_text(errors='replace')[-4000:]}")
        return [(folder / part).read_text(errors="replace") for part in ("output", "console")]
