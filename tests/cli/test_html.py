"""The page of `report --format html`, as headless Chromium draws it."""

import os
import re
from html.parser import HTMLParser
from xml.etree.ElementTree import TreeBuilder

import pytest

from harness import ROOT
from made_up import MadeUpSysfs, slot_mix
from walked import Program, write_recording

pytestmark = pytest.mark.tools

CHROMIUM = ("chromium --headless --disable-gpu --disable-quic --no-first-run --disable-sync "
            "--disable-background-networking --disable-component-update --user-data-dir=browser "
            "--host-resolver-rules='MAP * ~NOTFOUND' --enable-logging=stderr"
            + (" --no-sandbox" if os.geteuid() == 0 else ""))
TASK = "</script><b>x"
FUNCTION = "<!--<script>document.title='ran'</script><img src=x>"


class Page(HTMLParser):
    """The document once its scripts, and then `actions`, have run."""

    def __init__(self, machine, actions=""):
        super().__init__()
        machine.run("bpfpmu report --format html --by thread -o page.html")
        machine.write("page.html",
                      machine.read("page.html") + f"<script>{actions}</script>".encode())
        result = machine.run(f"HOME=$PWD {CHROMIUM} --dump-dom page.html", timeout=120)
        assert "CONSOLE" not in result.stderr
        self.builder = TreeBuilder()
        self.feed(result.stdout)
        self.root = self.builder.close()

    def handle_starttag(self, tag, attrs):
        self.builder.start(tag, dict(attrs))
        if tag in ("meta", "input", "img"):
            self.builder.end(tag)

    def handle_endtag(self, tag):
        self.builder.end(tag)

    def handle_data(self, data):
        self.builder.data(data)

    def all(self, section, path):
        return self.root.findall(f".//section[@id='{section}']//{path}")

    def texts(self, path):
        return [text(node) for node in self.root.findall(path)]


def text(node):
    return "".join(node.itertext())


def test_sampled_topdown_colours_the_flame_graph(machine):
    machine.write("bpfpmu.jsonl", (ROOT / "tests/recordings/sampled-topdown.jsonl").read_bytes())
    frames = {frame.get("title").split(":")[0]: frame
              for frame in Page(machine).all("flame", "div[@title]")}
    names = "spin_fast", "spin_memory", "spin_branchy"
    assert len({frames[name].get("style").split("background")[1] for name in names}) == 3
    assert re.search(r"backend_bound (8\d|9\d)% ±\d", frames["spin_memory"].get("title"))


def test_draws_topdown_and_ipc_from_counted_events(machine):
    sysfs = MadeUpSysfs(machine)
    work = sysfs.workload("-r 20 -s 15", **{
        TASK: slot_mix(ipc=2, retiring=0.5, bad_speculation=0.1, frontend_bound=0.15),
        "slow": slot_mix(ipc=0.25, retiring=0.1)})
    machine.run(f"bpfpmu record {sysfs.option} --sample cpu-clock -I 100 -- {work}")
    page = Page(machine)
    headings = [text(cell) for cell in page.all("tasks", "th")]
    rows = {text(row[0]): dict(zip(headings, row)) for row in page.all("tasks", "tr")}
    # A switch that the kernel hides marks a task as partial, though it takes none of these counts.
    ipcs = [float(text(rows[name]["IPC"]).rstrip("+")) for name in (TASK, "slow")]
    assert ipcs == [2, 0.25]
    widths = {re.match(r"[a-z ]+(?= )", part.get("title"))[0]:
              float(re.match(r"width: (.*?)%", part.get("style"))[1])
              for part in rows[TASK]["Topdown"].findall(".//span[@title]")}
    assert widths == pytest.approx(
        {"retiring": 50, "bad speculation": 10, "frontend bound": 15, "backend bound": 25}, abs=0.1)
    tips = [text(tip) for tip in page.all("ipc", "title")]
    assert len(tips) >= 3 and any(TASK in tip for tip in tips)
    assert len(page.all("ipc", "path")) >= 3


def test_without_a_pmu_it_says_so_and_names_stay_text(machine):
    write_recording(machine, Program(machine), comm=TASK,
                    names=lambda name: FUNCTION if name == "hot_loop" else name)
    machine.run("""sed -i 's/"type": "row"/&, "flags": ["partial"]/' bpfpmu.jsonl""")
    page = Page(machine)
    assert [text(row[3]) for row in page.all("tasks", "tr")] == ["Time", "100 ms+", "100 ms"]
    assert text(page.all("tasks", "p[@class='footnote']")[0]).startswith("+ partial")
    assert page.texts("./head/title") == ["bpfpmu.jsonl – bpfpmu"]
    assert not page.root.findall(".//*[@src]") and not page.root.findall(".//*[@href]")
    assert len(page.root.findall(".//script")) == 3
    assert page.texts(".//div[@class='tile absent']") == ["Instructions per cyclenot measured"]
    assert page.texts(".//p[@class='notice']")[0].startswith("IPC is not measured: ")
    assert "IPC" not in map(text, page.all("tasks", "th")) and not page.all("ipc", "svg")
    assert [text(tip).split()[-1] for tip in page.all("cpu", "title")] == ["8%", "2%"]
    assert text(page.all("tasks", "td")[0]) == TASK
    frames = {text(frame): frame.get("style") for frame in page.all("flame", "div[@title]")}
    assert list(frames) == ["all", TASK, "main", FUNCTION, "usual_target"]
    assert "left: 80%; width: 20%" in frames["usual_target"]


def test_the_flame_graph_zooms_and_searches(machine):
    write_recording(machine, Program(machine))
    page = Page(machine, """
        document.querySelector("[title^='usual_target:']").click();
        document.querySelector("input").value = "USUAL";
        document.querySelector("input").dispatchEvent(new Event("input"));""")
    frames = {text(frame): frame for frame in page.all("flame", "div[@title]")}
    assert "hot_loop" not in frames
    assert "width: 100%" in frames["usual_target"].get("style")
    assert frames["usual_target"].get("class") == "match"
    assert text(page.all("flame", "span[@class='faint']")[0]) == "20.0% matches"


def test_on_and_off_the_cpu_stand_side_by_side(machine):
    machine.run(f"cp {ROOT}/tests/recordings/off-cpu.jsonl bpfpmu.jsonl")
    page = Page(machine)
    assert [section.get("id") for section in page.root.findall(".//div[@class='pair']/section")] \
        == ["flame", "off-cpu"]
    titles = [frame.get("title", "") for frame in page.all("off-cpu", "div[@class='flame']/div")]
    assert any(re.match(r"wait_for_lock: [\d.]+%, [\d.]+ ms", title) for title in titles)
    assert not any("wait_for_work" in title for title in titles)
    assert [text(cell) for cell in page.all("causes", "tr")[2]][:2] == ["lock", "waiter"]
    assert "Asleep" in map(text, page.all("tasks", "th"))
