"""make install and make deb, and what they install beside the program."""

import re
import shutil
import subprocess

import pytest

from event_lists import LIST_PATH, MADE_UP_CPU, make_options
from harness import BPFPMU, ROOT

pytestmark = pytest.mark.serial

COUNT_FAULTS = "stat -e page-faults -j -o out -- sh -c 'echo 5000 | fault_on_request'"


def bpfpmu(*arguments):
    return subprocess.check_output([BPFPMU, *arguments], text=True)


def commands():
    found = re.findall(r"^  ([a-z]+) ", bpfpmu("--help"), re.M)
    assert {"top", "serve"} <= set(found)
    return found


def options(command):
    columns = re.findall(r"^ {2,6}(-\S.*?)(?:  |$)", bpfpmu(command, "--help"), re.M)
    return {option for column in columns
            for option in re.findall(r"(?:^|, )(--?\w[\w-]*)", column)}


def assert_counted(machine):
    out = machine.json("out")
    total = out.one("total")["counts"]["page-faults"]
    # The total leaves out a slice with a hidden switch, which can hold other tasks' faults too.
    assert 5000 - out.unattributed("page-faults") <= total < 6000


@pytest.mark.tools
def test_the_deb_installs_runs_stat_and_is_removed(machine):
    package = machine.run(f"make -s -C {ROOT} deb PACKAGE_DIR=$PWD "
                          f"{make_options(machine.workdir)}").stdout.split()[-1]
    # The real dpkg, on overlays that vanish with the mount namespace. /run is hidden from the
    # package's scripts, so that they leave this machine's systemd alone.
    machine.write("install", f"""
        set -e
        mount -t tmpfs none layers
        mount -t tmpfs none /run
        for folder in /usr /etc /var; do
            mkdir layers$folder layers$folder.work
            mount -t overlay none $folder \\
                -o lowerdir=$folder,upperdir=layers$folder,workdir=layers$folder.work
        done
        rm -f /var/lib/dpkg/lock*
        dpkg --no-triggers -i {package}
        /usr/bin/bpfpmu {COUNT_FAULTS}
        test -s /usr/lib/systemd/system/bpfpmu.service
        dpkg --no-triggers -P bpfpmu
        test ! -e /usr/bin/bpfpmu""")
    machine.run("mkdir layers; unshare -m sh install", timeout=120)
    assert_counted(machine)
    assert "libbpf" in machine.run(f"dpkg-deb -f {package} Depends").stdout
    contents = machine.run(f"dpkg-deb -c {package}").stdout
    for path in "man1/bpfpmu.1.gz", "completions/bpfpmu", "doc/bpfpmu/copyright", "sidecar.yaml":
        assert path in contents
    for path in LIST_PATH, "bpfpmu/event-lists/LICENSE":
        assert path in contents


@pytest.mark.tools
def test_a_clone_builds_installs_and_runs_stat(machine):
    if not (ROOT / ".git").exists():
        pytest.skip("this tree is not a git checkout")
    machine.run(f"""set -e
        git -c safe.directory='*' clone -q --depth 1 file://{ROOT} clone
        make -s -C clone -j{machine.cpus} CFLAGS=-O0 install PREFIX=$PWD/prefix \\
            {make_options(machine.workdir)}
        rm -rf clone
        prefix/bin/bpfpmu {COUNT_FAULTS}""", timeout=500)
    assert_counted(machine)


def test_uninstall_removes_all_that_install_staged(machine):
    make = (f"make -s -C {ROOT} DESTDIR=\"$PWD/a stage\" PREFIX=/opt/x "
            f"{make_options(machine.workdir)}")
    machine.run(f"{make} install")
    unit = machine.read("a stage/opt/x/lib/systemd/system/bpfpmu.service")
    assert b"ExecStart=/opt/x/bin/bpfpmu serve" in unit
    listed = machine.run("'a stage/opt/x/bin/bpfpmu' list --names events", env=MADE_UP_CPU)
    assert "toy.loads" in listed.stdout.split()
    assert machine.run(f"{make} uninstall; find 'a stage' -type f").stdout == ""


def test_install_goes_on_without_the_lists_and_says_so(machine):
    result = machine.run(f"make -s -C {ROOT} install PREFIX=$PWD EVENT_LISTS=$PWD/lists LINUX=$PWD")
    assert "has no tools/perf/pmu-events/arch" in result.stderr
    assert "without the vendors' lists" in result.stderr
    for option in "-e inst_retired.any", "-M tma_l2_bound":
        assert "'make events'" in machine.run(f"bin/bpfpmu stat {option} true", status=2).stderr


@pytest.mark.tools
def test_systemd_accepts_the_unit(machine):
    if not shutil.which("systemd-analyze"):
        pytest.skip("systemd-analyze is not installed")
    result = machine.run(f"make -s -C {ROOT} install PREFIX=$PWD "
                         f"{make_options(machine.workdir)} && "
                         "systemd-analyze verify --man=no lib/systemd/system/bpfpmu.service")
    assert "bpfpmu" not in result.stdout + result.stderr


@pytest.mark.tools
def test_the_man_page_has_every_option_and_no_others(machine):
    rendered = machine.run(f"groff -man -ww -Tascii -P-cbou -rHY=0 {ROOT}/docs/bpfpmu.1")
    assert rendered.stderr == ""
    described = set(re.findall(r"(?<![\w-])--?[A-Za-z][\w-]*", rendered.stdout))
    offered = set().union(*map(options, commands()))
    assert "--listen" in offered
    assert offered - described == set()
    assert {option for option in described - offered if option.startswith("--")} <= {"--version"}
    assert all(f"bpfpmu {command}" in rendered.stdout for command in commands())


@pytest.mark.parametrize("words, expected", [
    ("s", {"stat", "serve"}),
    ("serve --li", {"--listen", "--limit", "--linger"}),
    ("stat --by c", {"comm", "cgroup", "container", "cpu"}),
    ("stat --by = process,cp", {"process,cpu"}),
    ("top --sort wa", {"wait_ns", "wait_percent"}),
    ("report --sort to", {"total"}),
    ("report --show functions,c", {"functions,callers", "functions,causes"}),
    ("stat --require ipc,ret", {"ipc,retiring"}),
    ("stat -e cycles,minor-f", {"cycles,minor-faults"}),
    ("stat -- fault_on_req", {"fault_on_request"}),
    ("stat -- ls --li", set()),
])
def test_completion(machine, words, expected):
    machine.write("complete", f"""
        . {ROOT}/packaging/completion.bash
        COMP_WORDS=(bpfpmu {words})
        COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
        _bpfpmu bpfpmu
        echo "${{COMPREPLY[@]}}" """)
    assert set(machine.run("bash complete").stdout.split()) == expected
