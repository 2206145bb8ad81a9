"""Keeps downloads and builds outside the checkout. Several checkouts can use it at once."""

import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

FOLDER = Path(os.environ.get("BPFPMU_LAB_CACHE") or
              Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "bpfpmu-lab")


class LabError(Exception):
    """A guest could not be set up, or stopped working."""


def progress(message):
    print(f"lab: {message}", file=sys.stderr, flush=True)


def call(*command, **options):
    """Returns a program's output, or raises LabError with the end of its complaints."""
    try:
        done = subprocess.run(command, capture_output=True, text=True, errors="replace",
                              input=options.pop("input", ""), **options)
    except FileNotFoundError:
        raise LabError(f"{command[0]} is missing: run scripts/install-packages build test")
    if done.returncode != 0:
        raise LabError(f"{' '.join(map(str, command))} failed:\n{done.stderr[-3000:]}")
    return done.stdout


def cached(name, recipe, fill):
    """The folder that fill(folder) made. It is made again when the recipe changes."""
    folder = FOLDER / f"{name}-{hashlib.sha256(repr(recipe).encode()).hexdigest()[:8]}"
    if folder.exists():
        return folder
    try:
        FOLDER.mkdir(parents=True, exist_ok=True)
        lock = open(f"{folder}.lock", "w")
    except OSError as error:
        raise LabError(f"cannot write to the cache, which BPFPMU_LAB_CACHE moves: {error}")
    with lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            progress(f"waiting for another process to finish {name}")
            fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            partial = Path(f"{folder}.partial")
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir()
            fill(partial)
            partial.rename(folder)
    return folder
