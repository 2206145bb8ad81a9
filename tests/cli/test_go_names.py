"""Stripped Go programs, whose names are only in the runtime's own table."""

import re

import pytest

import made_stacks
from profiled import profile, report, share

pytestmark = pytest.mark.tools

PROGRAM = """package main
%s
type mill struct{ x uint64 }

//go:noinline
func (m *mill) churn() {
    for i := 0; i < 100000000; i++ { m.x = m.x*6364136223846793005 + m.x>>7 }
}

func main() { m := &mill{1}; m.churn(); println(m.x) }
"""
BUILD_ID = "0123456789abcdef"
GO = {"GOFLAGS": "", "GOTOOLCHAIN": "local", "GOPROXY": "off"}


@pytest.fixture(scope="module")
def go(tmp_path_factory):
    return {**GO, "GOCACHE": tmp_path_factory.mktemp("go")}


def test_a_stripped_program_has_its_names(machine, go):
    machine.write("main.go", PROGRAM % "")
    machine.run("go build -ldflags='-s -w' -o p main.go", env=go)
    lines = profile(machine, "-g --all-user -- ./p")
    assert share(lines, "main.(*mill).churn") > 0.85
    assert share(lines, "main.main", "total_share") + share(lines, "runtime.main", "total_share") \
        > 0.85
    assert machine.run("bpfpmu annotate").stdout.startswith("main.(*mill).churn in ")


@pytest.mark.slow
@pytest.mark.parametrize("arch, mode, linker", [
    ("", "exe", ""), ("", "pie", ""), ("mips", "exe", ""),
    ("", "exe", "bfd"), ("", "pie", "bfd"), ("", "pie", "lld")])
def test_every_function_is_where_the_symbols_had_it(machine, go, arch, mode, linker):
    """The last byte of each is sampled without a name, as often as its place in the list."""
    machine.write("main.go", PROGRAM % ('import "C"' if linker else ""))
    flags = f"-linkmode=external -extldflags=-fuse-ld={linker}" if linker else ""
    listing = machine.run(f"""set -e
        go build -buildmode={mode} '-ldflags=-B 0x{BUILD_ID} {flags}' -o full main.go
        go build -buildmode={mode} '-ldflags=-B 0x{BUILD_ID} {flags} -s -w' -o p main.go
        readelf -lW full; go tool nm -size full""", timeout=240,
                          env={**go, "GOARCH": arch, "CGO_ENABLED": int(bool(linker))}).stdout
    offset, start = re.search(r"LOAD +(\w+) (\w+) .* R E", listing).groups()
    bias = int(start, 16) - int(offset, 16)
    ends = {int(address, 16) + int(size) - 1: name for address, size, name in re.findall(
        r"^ *(\w+) +([1-9]\d*) [Tt] ((?:main|runtime)\.[\w.(*)]+?)(?:\.abi0)?$", listing, re.M)
        if not re.fullmatch(r"runtime\.e?text", name)}
    assert len(ends) > 500
    made_stacks.write(machine.workdir / "bpfpmu.jsonl", {
        (made_stacks.Frame("[unknown]", f"{machine.workdir}/p", BUILD_ID, end - bias, end),): count
        for count, end in enumerate(ends, 1)})
    found = {line["samples"]: line["function"].split(" [")[0]
             for line in report(machine)["function"]}
    assert found == dict(enumerate(ends.values(), 1))
