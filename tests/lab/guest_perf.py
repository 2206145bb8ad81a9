"""A perf that knows the modelled chips, with libraries of its own, for the x86 guests."""

import tarfile
from pathlib import Path

import debian_archive
from cache import call

LOADER = "ld-linux-x86-64.so.2"
PERF = f"./{LOADER} --library-path . ./perf"  # where the archive was unpacked


def pack_perf(archive):
    tree = debian_archive.tree("perf", "trixie", "amd64", ["linux-perf"])
    libraries, perf = tree / "usr/lib/x86_64-linux-gnu", tree / "usr/bin/perf"
    listed = call(libraries / LOADER, "--library-path", libraries, "--list", perf).split()
    with tarfile.open(archive, "w", dereference=True) as tar:
        for path in {perf, *(Path(word) for word in listed if word.startswith(str(tree)))}:
            tar.add(path, path.name)
