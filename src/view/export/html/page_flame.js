
// The flame graph, with callers above their callees.

const frameHeight = 20;
const narrowestFrame = 0.001;
const frameKinds = {
  task: { name: "task", hue: 220, saturation: 18 },
  user: { name: "user code", hue: 28, saturation: 92 },
  inlined: { name: "inlined", hue: 52, saturation: 80 },
  kernel: { name: "kernel", hue: 205, saturation: 75 },
  generated: { name: "generated code", hue: 140, saturation: 50 },
  unnamed: { name: "no symbol", hue: 40, saturation: 12 },
};

// The shade only tells neighbours apart, and is the same wherever a name appears.
function frameColour(kind, name) {
  const { hue, saturation } = frameKinds[kind];
  const shade = [...name].reduce((sum, letter) => (sum * 31 + letter.codePointAt(0)) % 1009, 0);
  return `hsl(${hue + (shade % 21) - 10} ${saturation}% ${68 + (shade % 11)}%)`;
}

function frameTree(profile) {
  const { period, samples } = profile;
  const root = { name: "all", kind: "task", period, samples, ipc: null, depth: 0, start: 0, children: [] };
  const path = [root];
  for (const [depth, name, kind, weight, hits, ipc, counts] of profile.frames) {
    const parent = path[depth];
    const elder = parent.children.at(-1);
    const start = elder ? elder.start + elder.period : parent.start;
    path[depth + 1] = { name, kind, period: weight, samples: hits, ipc, counts, depth: depth + 1, start, parent, children: [] };
    parent.children.push(path[depth + 1]);
  }
  return root;
}

function flameSection(profile, id, heading) {
  const isOffCpu = profile.event === "off-cpu";
  const root = frameTree(profile);
  const graph = element("div", "flame");
  const detail = element("p", "detail");
  const found = element("span", "faint");
  const search = Object.assign(element("input"), { type: "search", placeholder: "Find a function" });
  const reset = element("button", "", "Zoom out");
  let focus = root;

  const matches = (frame) => search.value && frame.name.toLowerCase().includes(search.value.toLowerCase());
  const matching = (frame) =>
    (matches(frame) ? frame.period : frame.children.reduce((sum, child) => sum + matching(child), 0));
  const describe = (frame) => `${frame.name}: ${percent(frame.period / root.period)}, `
    + (isOffCpu ? duration(frame.period) : `${count(frame.samples)} samples`)
    + (frame.counts ? `, ${frame.counts[0]}` : frame.ipc === null ? "" : `, IPC ~${frame.ipc.toFixed(2)}`);
  const bottlenecks = [...new Set(profile.frames.map((frame) => frame[6]?.[1]).filter(Boolean))];
  const bottleneckColour = (part) => (part ? `color-mix(in srgb, ${partColour(part)} 50%, white)` : "#ddd");

  function place(frame, className, left, width) {
    const box = titled(describe(frame), element("div", className, width > 0.02 ? frame.name : null));
    box.classList.toggle("match", Boolean(matches(frame)));
    Object.assign(box.style, {
      left: `${100 * left}%`, width: `${100 * width}%`, top: `${frame.depth * frameHeight}px`,
      background: bottlenecks.length ? bottleneckColour(frame.counts?.[1]) : frameColour(frame.kind, frame.name),
    });
    box.onclick = () => draw(frame);
    box.onmouseenter = () => { detail.textContent = describe(frame); };
    graph.append(box);
  }

  // Returns the number of levels that it takes.
  function placeBelow(frame) {
    const width = frame.period / focus.period;
    if (!(width >= narrowestFrame)) return 0;
    place(frame, "", (frame.start - focus.start) / focus.period, width);
    return Math.max(frame.depth + 1, ...frame.children.map(placeBelow));
  }

  function draw(frame) {
    focus = frame;
    graph.replaceChildren();
    for (let above = focus.parent; above; above = above.parent) place(above, "ancestor", 0, 1);
    graph.style.height = `${placeBelow(focus) * frameHeight}px`;
    reset.disabled = focus === root;
    found.textContent = search.value && `${percent(matching(root) / root.period)} matches`;
    detail.textContent = describe(focus);
  }

  search.oninput = () => draw(focus);
  reset.onclick = () => draw(root);
  draw(root);
  const kinds = [...new Set(profile.frames.map(([, , kind]) => kind))];
  return section(id, heading,
    `Width is the share of ${isOffCpu ? "the time asleep" : profile.event}. Click a frame to zoom.`
      + (bottlenecks.length ? " Colour is the largest part of topdown, with callees; grey has too few samples." : "")
      + (profile.stacks ? "" : " There are no callers here: record with -g for those."),
    element("div", "tools", search, reset, found,
      legend(bottlenecks.length ? bottlenecks.map((part) => [words(part), bottleneckColour(part)])
        : kinds.map((kind) => [frameKinds[kind].name, frameColour(kind, "")]))), graph, detail);
}
