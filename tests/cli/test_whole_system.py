"""The unit under a real systemd, beside real containerd, Podman and systemd-nspawn."""

import gzip
import re
import shutil

import pytest

import whole_system
from harness import ROOT, JsonLines
from serving import Page

SCRIPT = """
    wait_for() { until "$@" >/dev/null 2>&1; do sleep 1; done; }
    ask() { busybox wget -q -O - "http://127.0.0.1:9779$1"; }
    mkdir -p /box/bin /box/etc /box/usr; cp /bin/busybox /box/bin; cp /usr/lib/os-release /box/etc
    for copy in 1 2 3; do cp -a /box /box$copy; done
    work='while :; do i=0; while [ $i -lt 2000 ]; do i=$((i+1)); done; busybox usleep 100000; done'

    systemctl start bpfpmu
    wait_for ask /healthz
    echo "plain $(busybox grep CapEff /proc/$(systemctl show -P MainPID bpfpmu)/status)"
    echo 'ARGS="--profiles -F 499"' >/etc/default/bpfpmu
    systemctl restart bpfpmu
    wait_for ask /healthz

    containerd >/dev/null 2>&1 &
    wait_for ctr version
    ctr run -d --null-io --rootfs /box1 of-containerd /bin/busybox sh -c "$work"
    podman --storage-driver vfs --runtime runc --events-backend none run -d --name of-podman \\
        --network none --rootfs /box2 /bin/busybox sh -c "$work" >/dev/null
    systemd-nspawn -q --console passive -M of-nspawn -D /box3 /bin/busybox sh -c "$work" &
    wait_for machinectl status of-nspawn
    sleep 3

    echo ---; ask /metrics
    echo ---; ask '/debug/pprof/profile?seconds=5' | busybox xxd -p
    echo ---
    for name in containerd podman nspawn; do
        bpfpmu stat -j --container of-$name --by container --duration 2
    done
    echo ---; systemctl stop bpfpmu; systemctl show -P Result bpfpmu"""
NAMES = ["of-containerd", "of-podman", "of-nspawn"]
CAP_SYS_PTRACE, CAP_SYSLOG = 19, 34


def install(root):
    shutil.copy(ROOT / "build/bpfpmu-static", root / "usr/bin/bpfpmu")
    unit = (ROOT / "packaging/bpfpmu.service.in").read_text().replace("@BINDIR@", "/usr/bin")
    (root / "lib/systemd/system/bpfpmu.service").write_text(unit)


@pytest.mark.slow
def test_the_unit_serves_the_containers_of_real_runtimes_by_name(require_lab):
    with require_lab():
        output, console = whole_system.run(SCRIPT, install, timeout=800)
    assert output.count("---\n") == 4, console[-6000:]
    start, metrics, profile, counts, result = output.split("---\n")
    kept = int(re.search(r"CapEff:\s*(\w+)", start)[1], 16)
    assert kept and not kept & (1 << CAP_SYS_PTRACE | 1 << CAP_SYSLOG)
    page, strings = Page(metrics), gzip.decompress(bytes.fromhex(profile))
    assert page.values("container") == set(NAMES)
    for name in NAMES:
        assert page.one("bpfpmu_cpu_seconds_total", container=name) > 0
        assert name.encode() in strings
    assert b"do_syscall_64" in strings
    assert [row["container"] for row in JsonLines(counts)["row"]] == NAMES
    assert result == "success\n"
