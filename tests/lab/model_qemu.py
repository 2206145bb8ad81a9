"""Builds a QEMU for x86 that has the PMU of pmu_model/."""

import os
import shutil
from pathlib import Path

import model_hooks
from cache import cached, call, progress
from debian_archive import open_archive

MODEL = Path(__file__).resolve().with_name("pmu_model")
PROGRAM = "qemu-system-x86_64"
CONFIGURATION = [
    "--python=/usr/bin/python3", "--target-list=x86_64-softmmu", "--enable-tcg",
    "--without-default-features", "--without-default-devices", "--with-devices-x86_64=model",
    "--disable-download", "--disable-docs", "--disable-tools", "--disable-install-blobs",
    "--disable-debug-info", "--disable-werror", "--disable-fdt", "-Doptimization=1"]


def download(source, tools):
    with open_archive("trixie", call("dpkg", "--print-architecture").strip(),
                      with_source=True) as archive:
        archive.unpack_source("qemu", source)
        # Debian 12's meson is too old for it.
        for package in ("meson", "python3-pycotap"):
            archive.unpack_newest(package, tools)
    # Debian strips the firmware and the test data that these name.
    for folder in ("pc-bios", "tests"):
        (source / folder / "meson.build").write_text("")
    (source / "configs/devices/x86_64-softmmu/model.mak").write_text("CONFIG_Q35=y\n")


def program():
    model_files = {path.name: path.read_text() for path in sorted(MODEL.glob("*.[ch]"))}

    def fill(folder):
        progress("building QEMU with the x86 PMU model, which takes about 4 minutes of CPU time")
        source, tools, build = folder / "source", folder / "tools", folder / "build"
        download(source, tools)
        model_hooks.add_model(source, model_files)
        build.mkdir()
        env = {"PATH": os.environ["PATH"], "PYTHONPATH": tools / "usr/lib/python3/dist-packages"}
        call(source / "configure", *CONFIGURATION, cwd=build, env=env)
        call("sh", "-c", f"ninja {PROGRAM} >&2", cwd=build, env=env)
        shutil.copy(build / PROGRAM, folder)
        for scratch in (source, tools, build):
            shutil.rmtree(scratch)

    return cached("qemu-pmu-model", (model_files, model_hooks.HOOKS, CONFIGURATION), fill) / PROGRAM
