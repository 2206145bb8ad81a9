"""Builds the programs for a guest, and packs them with their libraries as its root file system."""

import fcntl
import os
import re
import shlex
import shutil
from pathlib import Path

import built_sysroot
import debian_archive
from cache import LabError, cached, call, progress
from guests import ARCHES

LAB = Path(__file__).resolve().parent
ROOT = LAB.parents[1]
# The host's own shell and tools, where busybox's would behave differently.
TOOLS = ["bin/busybox", "bin/dash", *(f"usr/bin/{name}" for name in (
    "chrt", "nsenter", "prlimit", "setpriv", "taskset", "unshare"))]
TOOL_PACKAGES = ["busybox", "dash", "libc-bin", "ncurses-base", "util-linux"]


class BuildError(LabError):
    """The fault is in the checkout, not in this machine's set-up."""


def sysroot(arch):
    """The libraries that `make` needs on the host, for another architecture."""
    if not arch.debian:
        return built_sysroot.tree(lambda: sysroot(ARCHES["arm64"]))
    lists = "\n".join(path.read_text() for path in ROOT.glob("scripts/packages/build*.txt"))
    libraries = sorted(set(re.findall(r"^\S+-dev\b", lists, re.MULTILINE)))
    return debian_archive.tree(f"sysroot-{arch.name}", arch.release, arch.debian,
                               libraries + TOOL_PACKAGES)


def linker_folder(arch):
    """Holds the `ld` of the sysroot's own release, whose static libraries have relocations that an
    older one crashes on."""
    tree = debian_archive.tree(f"linker-{arch.name}", arch.release,
                               call("dpkg", "--print-architecture").strip(),
                               [f"binutils-{arch.triplet}"])

    def fill(folder):
        command = debian_archive.command_in(tree, f"{arch.triplet}-ld.bfd")
        (folder / "ld").write_text(f'#!/bin/sh\nexec {shlex.join(map(str, command))} "$@"\n')
        (folder / "ld").chmod(0o755)

    return cached(f"ld-{arch.name}", tree, fill)


def build(arch, target="guest-programs"):
    """Returns the folder of the up-to-date cross build."""
    sysroot(arch)
    call(f"{arch.triplet}-gcc", "--version")
    folder = ROOT / "build" / arch.name
    folder.mkdir(parents=True, exist_ok=True)
    if not (folder / "bpfpmu").exists():
        progress(f"building bpfpmu for {arch.name}")
    # One lock for all architectures, because they share the BPF skeletons.
    with open(ROOT / "build/lab.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        try:
            call("make", "-s", f"-j{os.cpu_count()}", "-C", ROOT, f"ARCH={arch.name}",
                 target, env={**os.environ, "MAKEFLAGS": ""})
        except LabError as error:
            raise BuildError(error) from None
    return folder


def copy(source, target):
    target.parent.mkdir(parents=True, exist_ok=True)
    target.unlink(missing_ok=True)
    shutil.copy(source, target)


def copy_libraries(arch, programs, staging):
    root = sysroot(arch)
    folders = [root / "lib" / arch.triplet, root / "usr/lib" / arch.triplet]
    # glibc opens libgcc_s by itself when a thread exits.
    needed, copied = {"libgcc_s.so.1"}, set()
    while programs:
        headers = call("readelf", "--dynamic", "--segments", "--wide", *programs,
                       env={**os.environ, "LC_ALL": "C"})
        for loader in set(re.findall(r"program interpreter: /(.*)\]", headers)):
            copy(root / loader, staging / loader)
        needed.update(re.findall(r"Shared library: \[(.*)\]", headers))
        programs = []
        for name in needed - copied:
            library = next((f / name for f in folders if (f / name).exists()), None)
            if not library:
                raise LabError(f"the {arch.name} guest has no {name}")
            copy(library, staging / "lib" / arch.triplet / name)
            programs.append(library)
        copied |= needed


def is_elf(path):
    with open(path, "rb") as file:
        return file.read(4) == b"\x7fELF"


def pack(guest, extra_files, folder):
    """Returns an initramfs, made in `folder`."""
    arch = guest.arch
    built, root, staging = build(arch), sysroot(arch), folder / "root"
    programs = {f"bin/{Path(tool).name}": root / tool for tool in TOOLS}
    programs["sbin/agent"] = built / "agent"
    programs["init"] = LAB / "init"
    workloads = [built / "workloads" / source.stem for source in ROOT.glob("tests/workloads/*.c")]
    for program in [built / "bpfpmu", *workloads, *extra_files]:
        programs[f"usr/local/bin/{program.name}"] = program
    for name, program in programs.items():
        copy(program, staging / name)
        (staging / name).chmod(0o755)
    (staging / "bin/sh").symlink_to("dash")
    shutil.copytree(root / "lib/terminfo" if (root / "lib/terminfo/x").exists()
                    else root / "usr/share/terminfo", staging / "usr/share/terminfo")
    shutil.copytree(root / "usr/lib/locale/C.utf8", staging / "usr/lib/locale/C.utf8")
    if (btf := guest.kernel_source.image(arch).with_name("boot")).exists():
        shutil.copytree(btf, staging / "boot")
        call("chmod", "-R", "a+rX", staging / "boot")
    if arch.debian:
        copy_libraries(arch, [path for path in programs.values() if is_elf(path)], staging)
    names = "\n".join(str(path.relative_to(staging)) for path in sorted(staging.rglob("*")))
    call("cpio", "--create", "--format=newc", "--owner=0:0", "-O", folder / "initramfs",
         input=names, cwd=staging)
    shutil.rmtree(staging)
    return folder / "initramfs"
