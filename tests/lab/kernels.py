"""The guests' kernels, and the Linux source that one of them is built from."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from cache import LabError, cached, call, progress
from debian_archive import open_archive

SOURCE_PACKAGE = "linux-source-6.12"
LAB = Path(__file__).resolve().parent


def source_tarball():
    def fill(folder):
        with open_archive("bookworm", "amd64") as archive:
            archive.unpack_newest(SOURCE_PACKAGE, folder)

    return cached("linux-source", SOURCE_PACKAGE, fill) / f"usr/src/{SOURCE_PACKAGE}.tar.xz"


def source_folder(path):
    """One cached folder of the Linux source, such as tools/perf/pmu-events."""
    def fill(folder):
        tarball = source_tarball()
        progress(f"unpacking {path}")
        call("tar", "-xf", tarball, "-C", folder, "--strip-components=1",
             f"{SOURCE_PACKAGE}/{path}")

    return cached("linux-folder", (SOURCE_PACKAGE, path), fill) / path


def make_btf(archive, version, folder):
    """From the kernel's debug package, as its user would, and at a path where libbpf looks."""
    vmlinux = f"usr/lib/debug/boot/vmlinux-{version}"
    archive.unpack_file(f"linux-image-{version}-dbg", vmlinux, folder)
    (folder / "boot").mkdir()
    call("pahole", "--jobs", "--skip_encoding_btf_vars", "--btf_encode_detached",
         folder / f"boot/vmlinux-{version}", folder / vmlinux)
    shutil.rmtree(folder / "usr")


@dataclass(frozen=True)
class PackagedKernel:
    release: str
    pattern: str

    def image(self, arch):
        def fill(folder):
            unpacked = folder / "package"
            with open_archive(self.release, arch.debian) as archive:
                archive.unpack_newest(f"linux-image-{self.pattern}", unpacked)
                config = next(unpacked.glob("boot/config-*"))
                if "CONFIG_DEBUG_INFO_BTF=y" not in config.read_text():
                    make_btf(archive, config.name.removeprefix("config-"), folder)
            shutil.copy(next(unpacked.glob("boot/vmlinu[xz]-*")), folder / "image")
            shutil.copy(config, folder / "config")
            shutil.rmtree(unpacked)

        return cached(f"kernel-{arch.name}", self, fill) / "image"


@dataclass(frozen=True)
class BuiltKernel:
    """For an architecture that Debian has no fit kernel for."""
    linux_arch: str
    product: str = "vmlinux"  # the file that QEMU boots

    def image(self, arch):
        wanted = [line for name in (arch.name, "built")
                  for line in (LAB / f"{name}.config").read_text().splitlines()
                  if line.startswith("CONFIG_")]

        def fill(folder):
            tarball = source_tarball()
            progress(f"building the {arch.name} kernel, which takes about 15 minutes of CPU time")
            source = folder / "source"
            source.mkdir()
            call("tar", "-xf", tarball, "-C", source, "--strip-components=1")
            make = ("make", "-s", "-C", source, f"ARCH={self.linux_arch}",
                    f"CROSS_COMPILE={arch.triplet}-")
            # The variables of a calling make must not reach the kernel's.
            env = {"PATH": os.environ["PATH"]}
            (source / "wanted").write_text("".join(f"{line}\n" for line in wanted))
            call(*make, "KCONFIG_ALLCONFIG=wanted", "allnoconfig", env=env)
            if dropped := set(wanted) - set((source / ".config").read_text().splitlines()):
                raise LabError(f"the kernel's configuration dropped {' '.join(sorted(dropped))}")
            call(*make, f"-j{len(os.sched_getaffinity(0))}", Path(self.product).name, env=env)
            if self.product == "vmlinux":
                call(f"{arch.triplet}-strip", "--strip-debug", source / self.product)
            shutil.copy(source / self.product, folder / "image")
            shutil.copy(source / ".config", folder / "config")
            shutil.rmtree(source)

        return cached(f"kernel-{arch.name}", (SOURCE_PACKAGE, wanted), fill) / "image"
