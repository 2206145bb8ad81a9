"""--by container and --container, on cgroups laid out as the runtimes lay them out."""

import json
import uuid

import pytest

from serving import Cgroups, new_id, serve

POD_UID = str(uuid.UUID(int=0xabc))
POD_SLICE = f"kubepods-burstable-pod{POD_UID.replace('-', '_')}.slice"
LAYOUTS = [
    f"kubepods.slice/kubepods-burstable.slice/{POD_SLICE}/cri-containerd-ID.scope",
    f"kubepods.slice/kubepods-burstable.slice/{POD_SLICE}/crio-ID.scope",
    f"kubepods/burstable/pod{POD_UID}/ID",
    "system.slice/docker-ID.scope/init",
    "docker/ID",
    "machine.slice/libpod-ID.scope/container",
]


@pytest.fixture
def cgroups():
    with Cgroups() as made:
        yield made


@pytest.fixture
def node(machine, cgroups):
    """Two pods with a container called app, and a Docker container. Their IDs start alike."""
    prefix = new_id()[:8]
    ids = {name: prefix + new_id()[8:] for name in ("web", "batch", "db")}
    apps = {"db": cgroups.start(f"docker/{ids['db']}")}
    machine.write(f"docker/containers/{ids['db']}/config.v2.json", json.dumps({"Name": "/db"}))
    for pod in "web", "batch":
        apps[pod] = cgroups.start(f"kubepods/pod{uuid.uuid4()}/{ids[pod]}")
        machine.write(f"log/containers/{pod}_shop_app-{ids[pod]}.log", "")
    env = {"BPFPMU_LOG_DIR": machine.workdir / "log",
           "BPFPMU_DOCKER_ROOT": machine.workdir / "docker"}
    return ids, apps, env


@pytest.mark.machines("host", "x86_64-5.10", "x86_64-cgroup1")
def test_rows_have_the_containers_id_and_never_the_pods(machine):
    ids = [new_id() for _ in LAYOUTS]
    paths = " ".join(layout.replace("ID", found) for layout, found in zip(LAYOUTS, ids))
    machine.write("containers", f"""
        roots=$(awk '$3 == "cgroup2" || $3 == "cgroup" && $4 ~ /,(pids|cpu|perf_event)(,|$)/ \\
                     {{ print $2 "/bpfpmu-test-{ids[0][:8]}" }}' /proc/mounts)
        export roots faults=0
        for path in {paths}; do
            faults=$((faults + 1000))
            sh -c 'for root in $roots; do mkdir -p $root/$0; echo $$ >$root/$0/cgroup.procs; done
                   echo $faults | fault_on_request' $path
        done >/dev/null
        find $roots -depth -type d | xargs rmdir""")
    machine.run("bpfpmu stat --by container -e page-faults -j -o out -- sh containers")
    out = machine.json("out")
    for number, container in enumerate(ids, 1):
        faults = out.one("row", container_id=container)["counts"]["page-faults"]
        assert 1000 * number - out.unattributed("page-faults") <= faults < 1000 * number + 900
    assert {row.get("container_id") for row in out["row"]} == {None, *ids}


def test_labels_come_from_the_runtimes_files(cgroups, node):
    ids, apps, env = node
    with serve("-G", cgroups.name, "-e", "page-faults", env={**env, "BPFPMU_NODE": "n1"}) as server:
        apps["web"].fault(11)
        apps["db"].fault(22)
        page = server.scrape()
    [(labels, _)] = page.series("bpfpmu_cpu_seconds_total", container_id=ids["web"])
    assert labels == {"container_id": ids["web"], "container": "app", "pod": "web",
                      "namespace": "shop", "node": "n1"}
    page.assert_faults(11, **labels)
    page.assert_faults(22, container="db")


@pytest.mark.parametrize("wanted, chosen", [
    ("db", "db"), (" /DB ", "db"), ("web/app", "web"), ("shop/batch/app", "batch"),
    ("{web:.20}", "web"), ("containerd://{batch}", "batch"),
])
def test_container_option_counts_that_container_alone(node, wanted, chosen):
    ids, apps, env = node
    with serve("--container", wanted.format(**ids), "-e", "page-faults", env=env) as server:
        for app in apps.values():
            app.fault(100)
        page = server.scrape()
    assert page.values("container_id") == {ids[chosen]}
    page.assert_faults(100, container_id=ids[chosen])
    assert page.faults() == page.faults(container_id=ids[chosen]) + page.unattributed_faults()


@pytest.mark.parametrize("wanted, message", [
    ("app", "matches 2 containers"), ("{db:.8}", "matches 3 containers"),
    ("no-such-name", "no-such-name"),
])
def test_container_option_refuses_to_guess(machine, node, wanted, message):
    ids, _, env = node
    result = machine.run(f"bpfpmu stat --container {wanted.format(**ids)} -- true", env=env,
                         status=125)
    assert message in result.stderr


def test_a_recording_keeps_containers_and_their_names(machine, cgroups, node):
    ids, _, env = node
    join = "; ".join(f"echo $$ >{root}/docker/{ids['db']}/cgroup.procs" for root in cgroups.roots)
    out = machine.run(f"""
        bpfpmu record --container db -e page-faults -- \\
            sh -c '{join}; echo 2000 | fault_on_request' >/dev/null
        bpfpmu report --by container -j""", env=env).json()
    row = out.one("row")
    assert (row["container_id"], row["container"]) == (ids["db"], "db")
    assert 2000 - out.unattributed("page-faults") <= row["counts"]["page-faults"] < 2900
