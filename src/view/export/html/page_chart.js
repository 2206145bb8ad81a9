
// One line for the total and one for each of the busiest tasks.

const plot = { width: 1190, height: 230, left: 52, right: 28, top: 10, bottom: 24 };

function shape(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

// Round numbers from 0 to `most` or just past it.
function ticks(most, wanted) {
  const power = 10 ** Math.floor(Math.log10(most / wanted));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power * wanted >= most * 0.999);
  const length = Math.ceil(most / step - 0.02) + 1;
  return Array.from({ length }, (_, i) => Number((i * step).toPrecision(6)));
}

const middle = (point) => point.end - point.seconds / 2;
const seriesName = (series) => (series.id ? `${series.name} (${series.id})` : series.name);
const seriesColour = (index) => (index ? colour(index - 1) : "var(--ink)");

// The line breaks where nothing was measured, and a hollow dot is an inexact value.
function seriesShapes(points, key, stroke, x, y) {
  const known = (i) => (points[i]?.[key] ?? null) !== null;
  const dots = [];
  let path = "";
  points.forEach((point, i) => {
    if (!known(i)) return;
    const [cx, cy] = [x(middle(point)), y(point[key])];
    const inexact = key === "ipc" && point.mark;
    path += `${known(i - 1) ? "L" : "M"}${cx.toFixed(1)} ${cy.toFixed(1)}`;
    if (inexact || points.length <= 40 || !(known(i - 1) || known(i + 1))) {
      dots.push(shape("circle", { cx, cy, r: 2.5, stroke, fill: inexact ? "var(--card)" : stroke }));
    }
  });
  return [shape("path", { class: "line", d: path, stroke }), ...dots];
}

function chartSection(key, heading, format) {
  const times = data.series[0].points;
  const points = data.series.flatMap((series) => series.points).filter((point) => point[key] !== null);
  const seconds = Math.max(...times.map((point) => point.end), 1e-3);
  const levels = ticks(Math.max(...points.map((point) => point[key]), 0) || 1, 5);
  const floor = plot.height - plot.bottom;
  const x = (time) => plot.left + (time / seconds) * (plot.width - plot.left - plot.right);
  const y = (value) => floor - (value / levels.at(-1)) * (floor - plot.top);
  const figures = (i) => data.series.filter((series) => series.points[i][key] !== null).map((series) =>
    `${seriesName(series)}: ${format(series.points[i][key])}${key === "ipc" ? series.points[i].mark : ""}`);

  const chart = shape("svg", { viewBox: `0 0 ${plot.width} ${plot.height}`, role: "img", "aria-label": heading },
    ...levels.flatMap((level) => [
      shape("line", { class: "rule", x1: x(0), x2: x(seconds), y1: y(level), y2: y(level) }),
      shape("text", { x: plot.left - 8, y: y(level) + 4, "text-anchor": "end" }, format(level))]),
    ...ticks(seconds, 10).filter((time) => time <= seconds).map((time) =>
      shape("text", { x: x(time), y: plot.height - 5, "text-anchor": "middle" }, `${time} s`)),
    ...data.series.flatMap((series, i) => seriesShapes(series.points, key, seriesColour(i), x, y)),
    ...times.map((point, i) => shape("rect", {
      class: "column", x: x(point.end - point.seconds), width: x(point.seconds) - x(0), y: 0, height: floor,
    }, shape("title", {}, [`up to ${point.end.toFixed(2)} s`, ...figures(i)].join("\n")))));

  const marks = key === "ipc" ? markNotes(points.map((point) => point.mark)) : [];
  const usual = times.map((point) => point.seconds).sort((a, b) => a - b)[times.length >> 1];
  return section(key, heading,
    `A point covers about ${duration(usual * 1e9)}.`
      + (data.series.length > 1 ? " A line breaks where its task wasn't measured, or among the busiest." : "")
      + (marks.length ? " Hollow points are inexact." : ""),
    legend(data.series.map((series, i) => [seriesName(series), seriesColour(i)])), chart, ...marks);
}
