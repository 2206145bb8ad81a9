"""What is in examples/, against the real programs that it is written for."""

import contextlib
import json
import re
import shutil
import socket
import urllib.parse

import pytest
import yaml

from cache import cached, call
from debian_archive import open_archive
from harness import ROOT, WORKLOADS
from made_up import MadeUpSysfs, slot_mix
from serving import Cgroups, fetch, new_id, running, serve, wait_for

EXAMPLES = ROOT / "examples"
VARIABLES = {"$__rate_interval": "1m", "$instance": ".*", "$namespace": "shop", "$pod": ".*"}


def free_ports(count):
    with contextlib.ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1]
                for _ in range(count)]


@pytest.fixture(scope="module")
def prometheus_programs():
    """Unpacked rather than installed, which would start a server."""
    architecture = call("dpkg", "--print-architecture").strip()

    def fill(folder):
        with open_archive("bookworm", architecture) as archive:
            archive.unpack_newest("prometheus", folder)

    return cached("prometheus", architecture, fill) / "usr/bin"


@contextlib.contextmanager
def prometheus(programs, folder, exporter):
    """Runs the example's configuration, but faster. Yields a function that makes a query."""
    config = yaml.safe_load((EXAMPLES / "prometheus/prometheus.yml").read_text())
    config["global"] = {"scrape_interval": "500ms", "evaluation_interval": "500ms"}
    config["scrape_configs"][0]["static_configs"][0]["targets"] = ["%s:%d" % exporter.address]
    (folder / "prometheus.yml").write_text(yaml.safe_dump(config))
    shutil.copy(EXAMPLES / "prometheus/rules.yml", folder)
    address = "127.0.0.1:%d" % free_ports(1)[0]

    def query(expression):
        form = urllib.parse.urlencode({"query": expression}).encode()
        return json.loads(fetch(f"http://{address}/api/v1/query", form))["data"]["result"]

    with running([programs / "prometheus", "--config.file=prometheus.yml",
                  "--storage.tsdb.path=data", f"--web.listen-address={address}"], cwd=folder):
        yield query


def dashboard_queries():
    dashboard = json.loads((EXAMPLES / "grafana/dashboard.json").read_text())
    queries = {panel["title"]: panel["targets"][0]["expr"] for panel in dashboard["panels"]}
    for variable in dashboard["templating"]["list"]:
        if selector := re.fullmatch(r"label_values\((.*), \w+\)", variable["query"]):
            queries[variable["name"]] = selector[1]
    return {title: re.sub(r"\$\w+", lambda name: VARIABLES[name[0]], query)
            for title, query in queries.items()}


@pytest.mark.tools
def test_promtool_accepts_the_configuration_and_the_rules(machine, prometheus_programs):
    machine.run(f"{prometheus_programs}/promtool check config {EXAMPLES}/prometheus/prometheus.yml")
    machine.run(f"{prometheus_programs}/promtool check rules {EXAMPLES}/prometheus/rules.yml")


@pytest.mark.tools
def test_prometheus_scrapes_it_and_every_rule_and_panel_has_data(machine, prometheus_programs):
    sysfs = MadeUpSysfs(machine)
    work = sysfs.workload("-r 0 -s 10", app=slot_mix(ipc=2, retiring=0.6, slots=400))
    rules = re.findall(r"record: (\S+)", (EXAMPLES / "prometheus/rules.yml").read_text())
    env = {"BPFPMU_POD": "web", "BPFPMU_NAMESPACE": "shop", "BPFPMU_NODE": 'n"1'}
    with contextlib.ExitStack() as stack:
        cgroups = stack.enter_context(Cgroups())
        app = stack.enter_context(running(["sh", "-c", f"exec {WORKLOADS}/{work}"]))
        cgroups.move(app.pid, new_id())
        exporter = stack.enter_context(serve("-G", cgroups.name, "--sysfs", sysfs.path, "--topdown",
                                             "-e", "cycles,instructions,branch-misses", env=env))
        query = stack.enter_context(prometheus(prometheus_programs, machine.workdir, exporter))

        def value(expression):
            return float(query(expression)[0]["value"][1])

        panels = dashboard_queries()
        not_measured = panels.pop("Not measured")
        for title, expression in [*panels.items(), *zip(rules, rules)]:
            wait_for(lambda: query(expression), title)
        # A scrape can fall between the calls that stand for two events; that evens out.
        ipc = 'container:bpfpmu_instructions_per_cycle:ratio_rate5m{pod="web"}'
        retiring = 'container:bpfpmu_topdown_slots:ratio_rate5m{category="retiring"}'
        wait_for(lambda: abs(value(ipc) - 2) < 0.02, "an IPC of 2")
        wait_for(lambda: abs(value(retiring) - 0.6) < 0.01, "60% retiring")
        page = exporter.scrape()
        assert len(query(not_measured)) == len(page.series("bpfpmu_missing_info"))
    machine.write("page", page.text)
    checked = machine.run(f"{prometheus_programs}/promtool check metrics <page")
    assert checked.stdout + checked.stderr == ""


@pytest.mark.tools
def test_prometheus_gets_each_metric_from_its_query(machine, prometheus_programs):
    sysfs = MadeUpSysfs(machine)
    work = sysfs.workload("-r 0 -s 10", app=slot_mix(ipc=2, slots=400))
    ipc = "(instructions / cycles)"
    metrics = {
        f"1 / {ipc} - 3": -2.5, f"min({ipc}, 1) + max(5, {ipc})": 6, "duration_time": 1,
        f"10 * d_ratio(3, {ipc}) + d_ratio(cycles, 0 * cycles)": 15, "cpu_ns / cpu_ns": 1,
        f"7 if {ipc} > 1 & {ipc} < 3 else 9": 7, f"7 if {ipc} < 1 | {ipc} > 3 else {ipc}": 2,
        f"({ipc} > 1) ^ 1": 0}
    options = [f"-Mm{index}={formula}" for index, formula in enumerate(metrics)]
    with contextlib.ExitStack() as stack:
        app = stack.enter_context(running(["sh", "-c", f"exec {WORKLOADS}/{work}"]))
        exporter = stack.enter_context(serve("-p", str(app.pid), "--by", "comm",
                                             "--sysfs", sysfs.path, *options))
        query = stack.enter_context(prometheus(prometheus_programs, machine.workdir, exporter))
        page = exporter.scrape()
        for index, (formula, due) in enumerate(metrics.items()):
            [(labels, _)] = page.series("bpfpmu_metric_info", metric=f"m{index}")
            # A scrape can fall between the calls that stand for two events; that evens out.
            wait_for(lambda: [float(series["value"][1]) for series in query(labels["query"])
                              if series["metric"].get("comm") == "app"] == [
                                  pytest.approx(due, rel=0.02)], formula)


@pytest.mark.parametrize("program", ["memory_bound", "branch_bound", "compute_bound"])
@pytest.mark.long
def test_a_program_and_its_fixed_form_agree(machine, program):
    path = ROOT / "build/examples" / program
    machine.run(f"bpfpmu stat -j -o out -- {path} >slow && {path} fixed >fixed")
    assert int(machine.read("slow")) == int(machine.read("fixed"))
    assert machine.json("out").one("row")["comm"] == program
    assert "'fixed'" in machine.run(f"{path} fast", status=2).stderr


def need(*programs):
    for program in programs:
        if not shutil.which(program):
            pytest.skip(f"{program} is not on the PATH; see docs/containers.md")


@pytest.fixture
def kubectl(machine):
    """The start of a command that talks to a real API server, on loopback."""
    need("etcd", "kube-apiserver", "kubectl", "openssl")
    client, peer, api = free_ports(3)
    token = new_id()
    machine.write("tokens", f"{token},test,1,system:masters\n")
    machine.run("openssl genrsa -out key 2048")
    store = f"http://127.0.0.1:{client}"
    command = (f"kubectl --kubeconfig=/dev/null --cache-dir=cache --token={token} "
               f"--server=https://127.0.0.1:{api} --certificate-authority=certs/apiserver.crt")
    with running(["etcd", "--data-dir=etcd", "--unsafe-no-fsync", f"--listen-client-urls={store}",
                  f"--advertise-client-urls={store}",
                  f"--listen-peer-urls=http://127.0.0.1:{peer}"], cwd=machine.workdir), \
        running(["kube-apiserver", f"--etcd-servers={store}", "--bind-address=127.0.0.1",
                 f"--secure-port={api}", "--advertise-address=127.0.0.1",
                 "--endpoint-reconciler-type=none", "--cert-dir=certs", "--token-auth-file=tokens",
                 "--service-account-issuer=test", "--service-account-key-file=key",
                 "--service-account-signing-key-file=key"], cwd=machine.workdir):
        wait_for(lambda: machine.run(f"{command} create serviceaccount default",
                                     status=None).status == 0, "the API server", seconds=300)
        yield command


@pytest.mark.slow
def test_an_api_server_accepts_the_manifests(machine, kubectl):
    dry_run = f"{kubectl} apply --dry-run=server --validate=strict --warnings-as-errors -f"
    namespace, daemonset = yaml.safe_load_all((EXAMPLES / "kubernetes/daemonset.yaml").read_text())
    # A dry run makes no namespace for the DaemonSet to go in, and no pod for admission to judge.
    machine.write("namespace.json", json.dumps(namespace))
    machine.run(f"{kubectl} apply -f namespace.json")
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": daemonset["metadata"],
           "spec": daemonset["spec"]["template"]["spec"]}
    machine.write("pod.json", json.dumps(pod))
    machine.run(f"{kubectl} create serviceaccount default -n bpfpmu && {dry_run} pod.json")

    accepted = machine.run(f"{dry_run} {EXAMPLES}/kubernetes").stdout
    assert "daemonset.apps/bpfpmu" in accepted and "pod/checksum" in accepted
    misspelt = machine.run(f"sed s/hostPID/hostPid/ pod.json | {dry_run} -", status=1)
    assert "hostPid" in misspelt.stderr


@pytest.mark.slow
def test_compose_accepts_its_file(machine):
    need("docker-compose")
    compose = f"docker-compose -f {EXAMPLES}/compose/compose.yaml config --services"
    assert set(machine.run(compose).stdout.split()) == {"bpfpmu", "prometheus"}
