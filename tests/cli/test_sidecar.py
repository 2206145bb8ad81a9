"""The image under runc, set up as the kubelet would set up the manifests of examples/."""

import contextlib
import hashlib
import json
import subprocess
import tarfile
import uuid

import pytest
import yaml

from event_lists import LIST_PATH, make_options
from harness import ROOT, JsonLines
from serving import App, Cgroups, Exporter, new_id, process_status, running

pytestmark = [pytest.mark.tools, pytest.mark.serial]

EXAMPLES = ROOT / "examples/kubernetes"
FIELDS = {"metadata.name": "web", "metadata.namespace": "shop", "spec.nodeName": "n1"}


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    """A folder with the archive, and the bundle that umoci makes of it."""
    folder = tmp_path_factory.mktemp("image")
    subprocess.run(["make", "-s", "-C", ROOT, "image", f"PACKAGE_DIR={folder}",
                    *make_options(folder).split()], check=True)
    with tarfile.open(folder / "bpfpmu-image.tar") as archive:
        archive.extractall(folder / "layout")
    name = json.loads((folder / "layout/manifest.json").read_text())[0]["RepoTags"][0]
    subprocess.run(["umoci", "unpack", f"--image=layout:{name}", "bundle"], cwd=folder, check=True)
    return folder


class Pod(contextlib.ExitStack):
    def __init__(self, image, folder):
        super().__init__()
        self.image, self.folder = image, folder
        self.uid = uuid.uuid4()
        self.cgroups = self.enter_context(Cgroups())
        self.runc = ["runc", "--root", folder / "state"]
        self.ids = {}

    def pid(self, name):
        return json.loads(subprocess.check_output([*self.runc, "state", self.ids[name]]))["pid"]

    def start(self, name, command, *, pids, capabilities=(), env=(), mounts=(), **pipes):
        """`pids` is "own", "host" or the container whose PID namespace it joins."""
        container = self.ids[name] = new_id()
        bundle = self.folder / f"pods/{self.uid}/containers/{name}/{container[:8]}"
        bundle.mkdir(parents=True)
        (bundle / "log").touch()
        config = json.loads((self.image / "bundle/config.json").read_text())
        config["root"] = {"path": str(self.image / "bundle/rootfs"), "readonly": True}
        config["process"].update(
            args=command, terminal=False, noNewPrivileges=True,
            env=config["process"]["env"] + list(env),
            capabilities={kind: [f"CAP_{capability}" for capability in capabilities]
                          for kind in ("bounding", "effective", "permitted")})
        config["mounts"] += [
            {"source": str(source), "destination": destination, "options": ["rbind", "ro"]}
            for source, destination in [(bundle / "log", "/dev/termination-log"), *mounts]]
        config["linux"]["cgroupsPath"] = f"{self.cgroups.name}/kubepods/pod{self.uid}/{container}"
        # The network stays the host's, so that the test reaches it on loopback.
        namespaces = [{"type": kind} for kind in ("mount", "uts", "ipc", "cgroup")]
        if pids == "own":
            namespaces.append({"type": "pid"})
        elif pids != "host":
            namespaces.append({"type": "pid", "path": f"/proc/{self.pid(pids)}/ns/pid"})
        config["linux"]["namespaces"] = namespaces
        (bundle / "config.json").write_text(json.dumps(config))
        process = self.enter_context(running([*self.runc, "run", "--bundle", bundle, container],
                                             **{"stdin": subprocess.DEVNULL, **pipes}))
        self.callback(process.wait)
        self.callback(subprocess.run, [*self.runc, "delete", "--force", container],
                      stderr=subprocess.DEVNULL)
        return process

    def start_app(self, name, pids):
        return App(self.start(name, ["/app"], pids=pids, mounts=[(App.PROGRAM, "/app")],
                              **App.PIPES))

    def start_exporter(self, spec, *arguments, **options):
        security = spec["securityContext"]
        assert security["capabilities"] == {"drop": ["ALL"], "add": ["BPF", "PERFMON"]}
        assert security["readOnlyRootFilesystem"] and "privileged" not in security
        env = [f"{entry['name']}={FIELDS[entry['valueFrom']['fieldRef']['fieldPath']]}"
               for entry in spec["env"]]
        command = ["bpfpmu", *spec["args"], "--listen=127.0.0.1:0", "-e", "page-faults", *arguments]
        return Exporter(self.start("bpfpmu", command, capabilities=security["capabilities"]["add"],
                                   env=env, stderr=subprocess.PIPE, **options))


@pytest.fixture
def pod(image, tmp_path):
    if int(open("/proc/sys/kernel/perf_event_paranoid").read()) > 2:
        pytest.skip("kernel.perf_event_paranoid above 2 takes CAP_SYS_ADMIN")
    with Pod(image, tmp_path) as made:
        yield made


def start_sidecar(pod, *arguments):
    spec = yaml.safe_load((EXAMPLES / "sidecar.yaml").read_text())["spec"]
    assert spec["shareProcessNamespace"] and not spec.get("hostPID") and not spec.get("volumes")
    return pod.start_exporter(spec["initContainers"][0], *arguments, pids="app")


def test_the_image_is_small_and_is_the_one_that_the_examples_name(image):
    assert (image / "bpfpmu-image.tar").stat().st_size < 8 << 20
    [docker] = json.loads((image / "layout/manifest.json").read_text())
    for blob in docker["Config"], *docker["Layers"]:
        assert blob.endswith(hashlib.sha256((image / "layout" / blob).read_bytes()).hexdigest())
    for example in "kubernetes/sidecar.yaml", "kubernetes/daemonset.yaml", "compose/compose.yaml":
        assert f"image: {docker['RepoTags'][0]}\n" in (ROOT / "examples" / example).read_text()
    process = json.loads((image / "bundle/config.json").read_text())["process"]
    assert process["args"] == ["/usr/bin/bpfpmu", "serve"]
    assert (image / "bundle/rootfs/usr/share" / LIST_PATH).exists()


def test_a_sidecar_reports_its_pod_and_nothing_outside(pod):
    app = pod.start_app("app", pids="own")
    neighbour = pod.start_app("neighbour", pids="own")
    on_the_host = pod.cgroups.start("host")
    exporter = start_sidecar(pod)
    before = exporter.scrape()
    app.fault(12345)
    neighbour.fault(50000)
    on_the_host.fault(50000)
    page = exporter.scrape()

    page.assert_faults(12345, container_id=pod.ids["app"], container="app", pod="web",
                       namespace="shop", node="n1")
    assert page.values("container_id") == {pod.ids["app"], pod.ids["bpfpmu"]}
    own = pod.ids["bpfpmu"]
    assert page.faults(container_id=own) - before.faults(container_id=own) < 2000
    assert page.faults() == sum(page.faults(container_id=each) for each in (pod.ids["app"], own)) \
        + page.unattributed_faults()
    assert page.values("type") <= {"unattributed"}
    assert int(process_status(pod.pid("bpfpmu"), "CapPrm"), 16) & ~(1 << 39) == 1 << 38


def test_a_sidecar_shows_the_pods_own_pids(pod):
    app = pod.start_app("app", pids="own")
    exporter = start_sidecar(pod, "--by=process")
    app.fault(77)
    page = exporter.scrape()
    page.assert_faults(77, pid="1", comm="app")
    assert page.values("comm") == {"app", "bpfpmu"}
    assert max(map(int, page.values("pid"))) < 100


def test_a_daemonset_reports_the_node_with_names_from_its_logs(pod, tmp_path):
    _, daemonset = yaml.safe_load_all((EXAMPLES / "daemonset.yaml").read_text())
    spec = daemonset["spec"]["template"]["spec"]
    app = pod.start_app("app", pids="own")
    (tmp_path / "logs").mkdir(exist_ok=True)
    (tmp_path / f"logs/cart_shop_server-{pod.ids['app']}.log").symlink_to("/nowhere")
    assert spec["hostPID"]
    exporter = pod.start_exporter(spec["containers"][0], pids="host",
                                  mounts=[(tmp_path / "logs", "/var/log/containers"),
                                          ("/sys/fs/cgroup", "/sys/fs/cgroup")])
    app.fault(4321)
    page = exporter.scrape()
    page.assert_faults(4321, container="server", pod="cart", namespace="shop", node="n1")
    assert {"node": "n1"} in [labels for labels, _ in page.series("bpfpmu_cpu_seconds_total")]
    stat = subprocess.check_output([*pod.runc, "exec", pod.ids["bpfpmu"], "bpfpmu", "stat", "-j",
                                    "--container", pod.ids["app"][:12], "--duration=10ms"])
    assert JsonLines(stat.decode()).one("total")["cpu_ns"] == 0
