"""Names that come after the recording: from debug files, debuginfod and inlined calls."""

import contextlib
import http.server
import re
import shutil
import socket
import threading

import pytest

import made_stacks
from harness import ROOT, Host
from profiled import report, share

SOURCE = ROOT / "tests/workloads/three_to_one.c"


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """A recording of the stripped `app`, beside `full` and `app.debug`, which it can't find."""
    host = Host(tmp_path_factory.mktemp("late"))
    host.run(f"""set -e
        gcc -O2 -g -fno-omit-frame-pointer -Wl,--build-id {SOURCE} -o full
        gcc -O1 -g -Wl,--build-id {SOURCE} -o other
        objcopy --only-keep-debug --compress-debug-sections full app.debug
        strip full -o app
        bpfpmu record -g -F 3000 -- ./app 200""")
    return host


@pytest.fixture
def host(machine, built):
    shutil.copytree(built.workdir, machine.workdir, dirs_exist_ok=True)
    machine.write("bpfpmu.jsonl", built.read("bpfpmu.jsonl").replace(bytes(built.workdir),
                                                                     bytes(machine.workdir)))
    machine.build_id = re.search(r"Build ID: (\w+)", machine.run("readelf -n app").stdout)[1]
    return machine


def nameless(host, function):
    address = re.search(rf"0*(\w+) . {function}$", host.run("nm full").stdout, re.M)[1]
    return f"[unknown 0x{address}]"


def assert_named(host, lines):
    before = host.run("bpfpmu report -j", env={"DEBUGINFOD_URLS": ""}).json()
    for name in "heavy", "light":
        assert share(lines, name) == share(before, nameless(host, name)) > 0.1
    assert share(lines, "main", "total_share") > 0.8


def test_nameless_code_is_split_into_its_functions(host):
    lines = report(host)
    assert share(lines, nameless(host, "heavy")) == pytest.approx(0.75, abs=0.1)
    assert share(lines, nameless(host, "light")) == pytest.approx(0.25, abs=0.1)
    assert nameless(host, "heavy").replace("unknown", "app") + " " in \
        host.run("bpfpmu report --format folded").stdout
    assert host.run("bpfpmu annotate").stdout.startswith(nameless(host, "heavy") + " in ")


def test_report_says_how_to_get_the_names_until_it_has_them(host):
    assert "--debug-dir" in host.run("bpfpmu report").stdout
    assert "--debug-dir" not in host.run("bpfpmu report --debug-dir full").stdout


def test_nameless_functions_are_compared_only_within_a_build(host):
    def compared(other):
        return {line["name"] for line in host.run(f"bpfpmu compare -j bpfpmu.jsonl {other}").json()
                .where("function_change", binary=f"{host.workdir}/app")}

    host.run(f"sed s/{host.build_id}/abcd/ bpfpmu.jsonl >rebuilt.jsonl")
    assert nameless(host, "heavy") in compared("bpfpmu.jsonl")
    assert compared("rebuilt.jsonl") == {"[unknown]"}


@pytest.mark.parametrize("arrange, place", [
    ("mkdir -p d/.build-id/$AB; mv app.debug d/.build-id/$AB/$REST.debug", "d"),
    ("mkdir -p d/a/b; mv other app d; mv app.debug d/a/b/any; mkfifo d/f; ln -s .. d/a/up", "d/"),
    ("mkdir empty d; cp full d; rm app", "empty --debug-dir d"),
    ("rm app", "app.debug"),
])
def test_debug_files_are_found_by_build_id(host, arrange, place):
    host.run(arrange, env={"AB": host.build_id[:2], "REST": host.build_id[2:]})
    assert_named(host, report(host, f"--debug-dir {place}"))


def test_an_older_recording_is_split_by_the_file_if_that_is_the_same_build(host):
    frames = [frame._replace(function="[unknown]", binary=f"{host.workdir}/app")
              for name in ["heavy", "light"]
              for frame in made_stacks.instructions(host, "full", name)]
    made_stacks.write(host.workdir / "bpfpmu.jsonl", {(frame,): 1 for frame in frames})
    assert {line["function"] for line in report(host)["function"]} == \
        {nameless(host, "heavy"), nameless(host, "light")}
    host.run("mv other app")
    assert report(host, "--inline").one("function")["function"] == "[unknown]"


def test_another_builds_file_gives_no_names(host):
    usual = f"d/.build-id/{host.build_id[:2]}"
    host.run(f"mkdir -p {usual}; mv other {usual}/{host.build_id[2:]}.debug")
    result = host.run("bpfpmu report -j --debug-dir d")
    assert "'d' holds no debug file" in result.stderr
    assert result.json()["function"] == report(host)["function"]
    assert "No such file" in host.run("bpfpmu report --debug-dir absent", status=2).stderr


@pytest.mark.parametrize("script", ["bpfpmu annotate --binary app.debug",
                                    "bpfpmu annotate --debug-dir app.debug --function heavy",
                                    "mkdir d; mv app app.debug d; bpfpmu annotate --debug-dir d"])
def test_annotate_takes_a_separate_debug_file(host, script):
    expected = host.run("bpfpmu annotate --binary full").stdout
    assert expected.startswith("heavy in ") and re.search(r"burn.h:\d+  value \*=", expected)
    assert host.run(script).stdout == expected


def test_a_debug_file_alone_has_no_code_to_annotate(host):
    assert "can't open" in host.run("rm app; bpfpmu annotate --binary app.debug", status=1).stderr


def test_stacks_show_inlined_calls_and_lists_do_on_request(host):
    plain = report(host, "--debug-dir full --show functions,callers")
    assert share(plain, "heavy") > 0.6 and not plain.where("function", function="burn")
    assert plain.one("caller", function="burn", inlined=True, caller="heavy")["share"] == \
        pytest.approx(share(plain, "heavy"), abs=0.05)
    inlined = report(host, "--debug-dir full --inline")
    assert "inlined" in inlined.one("function", function="burn")["flags"]
    assert share(inlined, "burn") > 0.8 and share(inlined, "heavy") < 0.05
    assert share(inlined, "heavy", "total_share") == share(plain, "heavy", "total_share")
    for options, words in [("--format folded", ";main;work;heavy;burn_[i] "),
                           ("--format folded --no-inline", ";main;work;heavy "),
                           ("--show callers", "burn (inlined)\n"),
                           ("--show callers", "%SELF leaves out what is inlined"),
                           ("--format html", "burn (inlined)")]:
        assert words in host.run(f"bpfpmu report --debug-dir full {options}").stdout
    assert "# inlined: burn\n" in host.run("bpfpmu annotate --binary full").stdout


@pytest.mark.tools
def test_pprof_knows_which_frames_are_inlined(host):
    host.run("bpfpmu report --debug-dir full --format pprof -o p")
    for options, top in ("", ["burn", "(inline)"]), ("-noinlines", ["heavy"]):
        out = host.run(f"HOME=$PWD go tool pprof -top {options} p").stdout
        assert out.split("cum%\n")[1].splitlines()[0].split()[5:] == top


def test_without_a_build_id_only_an_unmoved_function_gets_inlined_calls(machine):
    build = f"gcc -O2 -g -Wl,--build-id=none {SOURCE} -o app"
    machine.run(build)
    made_stacks.write(machine.workdir / "bpfpmu.jsonl",
                      {(frame,): 1 for frame in made_stacks.instructions(machine, "app", "heavy")})
    assert "burn" not in machine.run("bpfpmu report --show callers").stdout
    assert share(report(machine, "--inline"), "burn") > 0
    result = machine.run(f"{build} -falign-functions=512; bpfpmu report --inline")
    assert "burn" not in result.stdout and "found no inlined function" in result.stderr


@contextlib.contextmanager
def debuginfod(host, files):
    """Yields the environment that names a server of `files`, and the paths that it was asked."""
    if "libdebuginfod.so.1" not in host.run("/sbin/ldconfig -p").stdout:
        pytest.skip("libdebuginfod1 isn't installed")
    asked = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            body = files.get(self.path.removeprefix(f"/buildid/{host.build_id}/"), b"")
            self.send_response(200 if body else 404)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield environment(host, server.server_port), asked
        finally:
            server.shutdown()


def environment(host, port):
    return {"DEBUGINFOD_URLS": f"http://127.0.0.1:{port}", "no_proxy": "*",
            "DEBUGINFOD_CACHE_PATH": host.workdir / "cache"}


def test_debuginfod_gives_names_and_code_but_is_not_asked_while_recording(host):
    expected = host.run("bpfpmu annotate --binary full").stdout
    files = {"debuginfo": host.read("app.debug"), "executable": host.read("app")}
    with debuginfod(host, files) as (env, asked):
        host.run("bpfpmu record -g -o new.jsonl -- ./app 20; bpfpmu report --show tasks", env=env)
        assert not asked
        result = host.run("bpfpmu report -j", env=env)
        assert_named(host, result.json())
        assert not result.stderr
        assert host.run("rm app; bpfpmu annotate", env=env).stdout == expected
    assert [path.split("/")[-1] for path in asked if host.build_id in path] == list(files)


@pytest.mark.parametrize("file, warning", [("other", "wrong file"), ("bpfpmu.jsonl", "damaged"),
                                           (None, "^$")])
def test_a_server_without_the_right_file_changes_no_name(host, file, warning):
    with debuginfod(host, {"debuginfo": host.read(file)} if file else {}) as (env, asked):
        result = host.run("bpfpmu report -j", env=env)
    assert asked and re.search(warning, result.stderr)
    assert result.json()["function"] == report(host)["function"]


def test_only_build_ids_are_sent_and_a_silent_server_is_asked_once(host):
    frames = [made_stacks.Frame("[unknown]", f"/gone/{number}", build_id)
              for number, build_id in enumerate(["", "abc", "0a", "0b", "0c"])]
    made_stacks.write(host.workdir / "bpfpmu.jsonl", {(frame,): 1 for frame in frames})
    with debuginfod(host, {}) as (env, asked):
        host.run("bpfpmu report; rm -r cache", env=env)
    assert asked == [f"/buildid/{build_id}/debuginfo" for build_id in ["0a", "0b", "0c"]]
    with socket.create_server(("127.0.0.1", 0)) as silent:
        result = host.run("bpfpmu report -j", env={**environment(host, silent.getsockname()[1]),
                                                   "DEBUGINFOD_TIMEOUT": 1})
        silent.setblocking(False)
        silent.accept()[0].close()
        with pytest.raises(BlockingIOError):
            silent.accept()
    assert result.stderr.count("can't fetch debug files") == 1
    assert len(result.json()["function"]) == len(frames)


def test_no_test_inherits_a_server(machine):
    assert "DEBUGINFOD" not in machine.run("env").stdout
