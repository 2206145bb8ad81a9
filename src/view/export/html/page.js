"use strict";
// Names are untrusted, so everything is built from text nodes and never from markup.

const data = JSON.parse(document.getElementById("data").textContent);

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children.filter((child) => child !== null));
  return node;
}

function titled(title, node) {
  node.title = title;
  return node;
}

function section(id, heading, about, ...children) {
  const node = element("section", "", element("h2", "", heading), element("p", "", about), ...children);
  node.id = id;
  return node;
}

const colour = (index) => `var(--c${index % 7})`;
const percent = (share) => `${(100 * share).toFixed(1)}%`;
const count = (number) => number.toLocaleString("en-US");
const words = (name) => name.replaceAll("_", " ");

function duration(ns) {
  if (ns === null) return "–";
  const units = [["h", 3.6e12], ["min", 6e10], ["s", 1e9], ["ms", 1e6], ["µs", 1e3]];
  const [unit, size] = units.find(([, least]) => ns >= least) ?? ["ns", 1];
  return `${Number((ns / size).toPrecision(3))} ${unit}`;
}

function legend(entries) {
  return element("div", "legend", ...entries.map(([name, background]) => {
    const swatch = element("i");
    swatch.style.background = background;
    return element("span", "", swatch, name);
  }));
}

function markNotes(marks) {
  return Object.entries(data.marks).filter(([mark]) => marks.includes(mark))
    .map(([mark, meaning]) => element("p", "footnote", `${mark} ${meaning}`));
}

// A column is [heading, class, function from an item to its cell], or false to leave it out.
function table(items, columns) {
  const shown = columns.filter(Boolean);
  const head = element("tr", "", ...shown.map(([heading, kind]) => element("th", kind, heading)));
  return element("table", "", head, ...items.map((item) =>
    element("tr", item.summary ? "summary" : "",
      ...shown.map(([, kind, cell]) => element("td", kind, cell(item))))));
}

function segment(share, background, label) {
  const node = element("span", "", share >= 0.08 ? label : null);
  node.style.width = percent(Math.max(share, 0));
  node.style.backgroundColor = background;
  return node;
}

const meter = (share) => element("div", "bar thin", segment(share, "var(--accent)", null));

const partColours = new Map([
]);
const partsShown = new Map();

function partColour(name) {
  if (!partsShown.has(name)) partsShown.set(name, partColours.get(name) ?? colour(partsShown.size));
  return partsShown.get(name);
}

function topdownBar(bar) {
  const isStack = bar.family === "cpi_stack";
  const parts = bar.parts.filter((part) => !part.parent && part.value !== null);
  const figure = (part) => (isStack ? part.value.toFixed(2) : `${Math.round(100 * part.value)}%`);
  const describe = (part) => `${words(part.name)} ${figure(part)}`;
  const whole = isStack ? parts.reduce((sum, part) => sum + part.value, 0) : 1;
  const piece = (part) => titled(
    [part, ...bar.parts.filter((child) => child.parent === part.name)].map(describe).join("\n"),
    segment(part.value / whole, partColour(part.name), figure(part)));
  const track = (pieces) => element("div", bar.mark ? "bar inexact" : "bar", ...pieces.map(piece));
  // Stalls overlap, so they can't be stacked; nor can counts that contradict each other.
  const drawn = bar.invalid ? [element("span", "faint", parts.map(describe).join(", "))]
    : bar.family === "stalls" ? parts.map((part) => track([part])) : [track(parts)];
  return element("div", "bars", bar.core && element("span", "core", bar.core), ...drawn,
    element("span", "mark", bar.mark));
}

const absent = (reason) => titled(reason ?? "", element("span", "faint", "–"));
const ipcText = (ipc) => (ipc.missing ? absent(ipc.missing) : ipc.value.toFixed(2) + ipc.mark);

function taskSection() {
  const total = data.tasks.at(-1);
  const bars = data.tasks.flatMap((task) => task.bars);
  const [barHeading, barMeaning] = {
    topdown: ["Topdown", "Each bar splits the core's issue slots; only those retiring do useful work."],
    cpi_stack: ["CPI stack", "Each bar splits the cycles that an instruction takes."],
    stalls: ["Stalls", "Each bar is a share of cycles, and they may overlap."],
  }[bars[0]?.family] ?? [];
  const rows = table(data.tasks, [
    ["Task", "name", (task) => titled(task.name, element("span", "", task.name))],
    data.tasks.some((task) => task.id) && [data.id_name, "", (task) => task.id || ""],
    ["CPU", "", (task) => percent(task.cpu_ns / (data.interval_ns || 1)) + task.cpu_mark],
    ["Time", "", (task) => duration(task.cpu_ns) + task.cpu_mark],
    ["Wait", "", (task) => duration(task.wait_ns)],
    "sleep_ns" in total && ["Asleep", "", (task) => duration(task.sleep_ns)],
    "sleep_ns" in total && ["Blocked", "", (task) => duration(task.blocked_ns)],
    ["Switches", "", (task) => count(task.switches)],
    !barHeading && ["Faults", "", (task) => count(task.faults)],
    !data.ipc_missing && ["IPC", "", (task) => ipcText(task.ipc)],
    barHeading
      ? [barHeading, "wide", (task) => (task.bars.length
        ? element("div", "", ...task.bars.map(topdownBar)) : absent(task.bars_missing))]
      : ["Share of CPU time", "wide", (task) => meter(task.cpu_ns / (total.cpu_ns || 1))],
  ]);
  return section("tasks", "Tasks", `100% is one CPU. Wait is time in the run queue. ${barMeaning ?? ""}`,
    barHeading ? legend([...partsShown].map(([name, shade]) => [words(name), shade])) : null, rows,
    ...markNotes([...bars.map((bar) => bar.mark),
      ...data.tasks.flatMap((task) => [task.ipc.mark, task.cpu_mark])]));
}

function functionSection(profile) {
  const hasIpc = profile.functions.some((entry) => entry.ipc !== null);
  const hasCounts = profile.functions.some((entry) => entry.counts);
  const about = `By their own share of ${profile.event}.`
    + (hasIpc && !hasCounts ? " IPC is approximate: the counts between two samples go to the second." : "");
  return section("functions", "Hottest functions", about, table(profile.functions, [
    ["Function", "name", (entry) => titled(entry.name, element("span", "", entry.name))],
    ["File", "name faint", (entry) => entry.file],
    ["Samples", "", (entry) => count(entry.samples)],
    hasIpc && ["IPC", "", (entry) => (entry.ipc === null ? absent() : `~${entry.ipc.toFixed(2)}`)],
    hasCounts && ["From each event's samples", "name faint", (entry) => titled(entry.counts[0], element("span", "", entry.counts[0]))],
    profile.stacks && ["With callees", "", (entry) => percent(entry.inclusive)],
    ["Own", "", (entry) => percent(entry.share)],
    ["", "wide", (entry) => meter(entry.share)],
  ]));
}

function causeSection({ lines, idle_ns: idle }) {
  const named = (name) => titled(name, element("span", "", name));
  const about = "Time off the CPU, summed over the threads."
    + (lines.some((line) => line.sampled) ? " ~ marks where short sleeps were sampled." : "")
    + (idle ? ` Idle threads slept for another ${duration(idle)}, which --idle would add.` : "");
  return section("causes", "Why tasks waited", about, table(lines, [
    ["Cause", "name", (line) => line.cause],
    ["Task", "name", (line) => named(line.task)],
    ["Where", "name", (line) => named(line.place)],
    ["Woken by", "name faint", (line) => named(line.wakers)],
    ["Time", "", (line) => (line.sampled ? "~" : "") + duration(line.ns)],
    ["Share", "", (line) => percent(line.share)],
  ]));
}

function flameSections() {
  const { profile, off_cpu: off } = data;
  const heading = off ? "On the CPU" : "Flame graph";
  const running = profile ? flameSection(profile, "flame", heading)
    : section("flame", heading, "There are no samples here. They come from 'bpfpmu record -g'.");
  if (!off) return [running];
  const waiting = off.profile ? flameSection(off.profile, "off-cpu", "Off the CPU")
    : section("off-cpu", "Off the CPU", "No task slept.");
  return [element("div", "pair", running, waiting), causeSection(off)];
}

function tiles() {
  const total = data.tasks.at(-1);
  const tile = (label, value) =>
    element("div", value ? "tile" : "tile absent", label, element("b", "", value || "not measured"));
  return element("div", "tiles",
    tile("Duration", duration(data.interval_ns)),
    tile("CPUs busy", (total.cpu_ns / (data.interval_ns || 1)).toFixed(2)),
    tile("Instructions per cycle", !total.ipc.missing && ipcText(total.ipc)),
    tile("Samples", data.profile && count(data.profile.samples)));
}

function notices() {
  const { ipc_missing: ipc, topdown_missing: topdown, profile } = data;
  const gaps = ipc === topdown ? [["IPC and topdown are", ipc]] : [["IPC is", ipc], ["Topdown is", topdown]];
  const reasons = gaps.filter(([, reason]) => reason);
  return [
    ...reasons.map(([what, reason]) => `${what} not measured: ${reason}`),
    ...data.notes.filter((note) => !reasons.some(([, reason]) => note.includes(reason))),
    data.comm && `Only threads whose name matches ${data.comm} are listed; the rest are in [other].`,
    data.lost_tasks && `There was no room for a task ${count(data.lost_tasks)} times; see [unattributed].`,
    data.hidden_switches
      && `The kernel hid ${count(data.hidden_switches)} context switches, so the counts around them have no task, and aren't in the total.`,
    profile?.lost_samples && `${count(profile.lost_samples)} samples were lost.`,
    profile?.lost_stacks && `${count(profile.lost_stacks)} samples lost their callers.`,
    data.off_cpu?.lost && `${count(data.off_cpu.lost)} sleeps were lost.`,
  ].filter(Boolean).map((notice) => element("p", "notice", notice));
}

function drawPage() {
  const { profile } = data;
  document.title = `${data.title} – bpfpmu`;
  document.querySelector("main").replaceChildren(element("div", "",
    element("h1", "", data.title),
    element("p", "", [data.target, data.started, data.cpu_model, data.arch].filter(Boolean).join(" · ")),
    tiles(), ...notices(), taskSection(),
    data.ipc_missing ? null : chartSection("ipc", "IPC over time", (ipc) => ipc.toFixed(2)),
    chartSection("cpu", "CPU over time", (cpu) => `${Number(cpu.toFixed(1))}%`),
    ...flameSections(),
    profile && functionSection(profile)));
}
