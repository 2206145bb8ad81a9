"""Stacks of language runtimes that we didn't write."""

import shutil
import subprocess

import pytest

from folded import Stacks
from harness import Host
from profiled import report

pytestmark = pytest.mark.tools

GO = """package main

//go:noinline
func leaf(n int) int {
    for i := 0; i < 100000; i++ {
        n = n*n + i
    }
    return n
}

//go:noinline
func middle(n int) int { return leaf(n) + 1 }

func main() {
    done := make(chan int)
    go func() {
        sum := 0
        for i := 0; i < ROUNDS; i++ {
            sum += middle(i)
        }
        done <- sum
    }()
    <-done
}
"""
GO_STACK = "^runtime.goexit[^;]*;main.main.func1;main.middle;main.leaf"


RUNTIME = """package main

import ("fmt"; "io"; "runtime"; "runtime/pprof"; "time")

var kept []byte

func main() {
    runtime.SetCPUProfileRate(5000)
    pprof.StartCPUProfile(io.Discard)
    for i := 0; i < 9000; i++ {
        for j := 0; j < 500; j++ { time.Now() }
        kept = make([]byte, 100000)
        fmt.Fprint(io.Discard, i)
        runtime.Gosched()
    }
}
"""


def build_go(host, source, arch="", options=""):
    host.write("main.go", source)
    host.run(f"go build -ldflags='-s -w' {options} -o program main.go", timeout=300,
             env={"GOARCH": arch, "GOCACHE": host.workdir / "cache", "GOFLAGS": "",
                  "GOTOOLCHAIN": "local", "GOPROXY": "off"})


@pytest.mark.parametrize("options", ["", pytest.param("-buildmode=pie", marks=pytest.mark.slow)])
def test_go_keeps_the_caller_of_a_function_without_a_frame(machine, options):
    build_go(machine, GO.replace("ROUNDS", "2000"), options=options)
    machine.run("bpfpmu record -g -- ./program")
    Stacks(machine).assert_all("main.leaf$", GO_STACK)
    assert report(machine).one("profile")["whole_share"] > 0.95


@pytest.mark.slow
def test_gos_runtime_is_crossed_where_it_switches_stacks(machine):
    build_go(machine, RUNTIME)
    machine.run("bpfpmu record -g -F 20000 -- ./program")
    stacks = Stacks(machine)
    assert stacks.share("^runtime.goexit;runtime.main;main.main;", of="time.now;") > 0.95
    # Until the kernel has the table, a handler's stack of its own is all that is copied.
    assert stacks.share("^runtime.(goexit|mcall|mstart|morestack|rt0_go);.*;runtime.sigtramp;",
                        of=r"^(?!\[cut\]).*runtime.sighandler") > 0.9
    assert report(machine).one("profile")["whole_share"] > 0.95


@pytest.mark.slow
@pytest.mark.machines("arm64", "riscv64")
def test_go_on_other_architectures(machine, tmp_path):
    host = Host(tmp_path)
    build_go(host, GO.replace("ROUNDS", "300"), machine.arch)
    machine.write("program", host.read("program"))
    machine.run("chmod +x program; bpfpmu record -g --sample cpu-clock -- ./program")
    Stacks(machine).assert_all("main.leaf$", GO_STACK)


def require(program):
    if not shutil.which(program):
        pytest.skip(f"{program} isn't installed")


@pytest.mark.slow
def test_node_is_crossed_by_frame_pointer(machine):
    require("node")
    machine.write("a.js", """
        function inner(n) { for (let i = 0; i < 1e5; i++) n = (n * 31 + i) | 0; return n }
        function outer(n) { return inner(n) + JSON.stringify([n, {n}]).length }
        for (let i = 0; i < 10000; i++) outer(i)""")
    machine.run("bpfpmu record -g -- sh -c 'echo $$ >pid; exec node --perf-basic-prof a.js'\n"
                "rm /tmp/perf-$(cat pid).map")
    assert Stacks(machine).share("^_start;.*;node::Start;", of="(inner|outer) [^;]*a.js") > 0.98


@pytest.mark.slow
def test_java_is_crossed_by_frame_pointer(machine):
    require("javac")
    machine.write("A.java", """class A { public static void main(String[] arguments) {
        for (int i = 0; i < 2000000; i++) String.format("%d", i); } }""")
    machine.run("javac A.java && bpfpmu record -g -- java -XX:+PreserveFramePointer A", timeout=200)
    assert Stacks(machine).share(r";JavaMain;.*JavaCalls::call", of=r"\[anon\]") > 0.9
    assert report(machine).one("profile")["whole_share"] > 0.95


@pytest.mark.slow
def test_pythons_trampolines_for_perf_are_crossed(machine):
    python = shutil.which("python3.12") or shutil.which("python3.13")
    if not python or subprocess.run([python, "-V"], capture_output=True).returncode:
        pytest.skip("Python 3.12 or 3.13 isn't installed")
    machine.write("a.py", "def inner(n): return sum(range(n))\n"
                          "def outer(n): return inner(n) + 1\n"
                          "for i in range(6000): outer(10000)\n")
    machine.run(f"bpfpmu record -g -- sh -c 'echo $$ >pid; exec {python} -X perf a.py'\n"
                "rm /tmp/perf-$(cat pid).map")
    assert Stacks(machine).share("^_start;.*py::<module>.*py::outer.*py::inner",
                                 of="builtin_sum") > 0.98
