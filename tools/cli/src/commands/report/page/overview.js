// The table of pipelines, the plot and the totals. Only the rows in view are in the page.
"use strict";

const ROW_HEIGHT = 24;
const PLOT = { size: 360, left: 44, bottom: 36, margin: 8 };

const compared = table.rows.some((row) => row.driver);
const figureOf = (figures, metric) => figures?.[table.metrics.indexOf(metric)];
const changeOf = (row, metric) => change(figureOf(row.ours, metric), figureOf(row.driver, metric));

function textColumn(key, width, value = (row) => row[key]) {
  const cell = (row) => {
    const className = key === "status" ? row.status : key;
    return element("span", { className, title: value(row) }, value(row));
  };
  return { title: key, width, value, cell };
}

function figureColumns(metric, title, width) {
  const value = (row) => figureOf(row.ours, metric);
  const ours = { title, width, value, isFigure: true, cell: (row) => span("", figure(value(row))) };
  const versus = {
    title: "vs driver",
    width: "72px",
    value: (row) => changeOf(row, metric),
    isFigure: true,
    cell: (row) => changeText(changeOf(row, metric), metric),
  };
  return compared && ["instructions", "cycles"].includes(metric) ? [ours, versus] : [ours];
}

const columns = [
  textColumn("id", "120px"),
  textColumn("program", "minmax(100px, 1fr)"),
  textColumn("stages", "minmax(124px, 1fr)"),
  textColumn("status", "84px"),
  ...figureColumns("instructions", "instructions", "108px"),
  ...figureColumns("cycles", "cycles", "76px"),
  ...figureColumns("vgprs", "VGPRs", "56px"),
  ...figureColumns("waves_per_simd", "waves", "56px"),
  textColumn("name", "minmax(80px, 2fr)", (row) => [row.name, row.reason].filter(Boolean).join(": ")),
];

let order = { column: columns.find((column) => column.isFigure), sign: -1 };
let shown = [];
let points = [];

function sortRows() {
  const keyed = table.rows.map((row) => [order.column.value(row), row]);
  // Rows without a value go last in either direction.
  keyed.sort(([a], [b]) => (a == null) - (b == null) || order.sign * ((a > b) - (a < b)));
  table.rows = keyed.map(([, row]) => row);
  byId("headings").replaceChildren(...columns.map(heading));
  filterRows();
}

function heading(column) {
  const isSorted = column === order.column;
  const onclick = () => {
    order = { column, sign: isSorted ? -order.sign : column.isFigure ? -1 : 1 };
    sortRows();
  };
  const arrow = isSorted ? (order.sign > 0 ? " ↑" : " ↓") : "";
  return element("button", { className: column.isFigure ? "figure" : "", onclick }, column.title + arrow);
}

function filterRows() {
  const words = byId("search").value.toLowerCase().split(/\s+/);
  const status = byId("status").value;
  const matches = (row) => words.every((word) => row.words.includes(word));
  shown = table.rows.filter((row) => (!status || row.status === status) && matches(row));
  byId("count").textContent = `${figure(shown.length)} of ${figure(table.rows.length)} pipelines`;
  byId("rows").style.height = `${shown.length * ROW_HEIGHT}px`;
  drawRows();
  drawTotals();
  drawPlot();
}

function drawRows() {
  const first = Math.floor(byId("viewport").scrollTop / ROW_HEIGHT);
  const rows = shown.slice(first, first + Math.ceil(innerHeight / ROW_HEIGHT)).map((row, index) => {
    const cells = columns.map((column) => column.cell(row));
    cells.forEach((cell, at) => cell.classList.toggle("figure", Boolean(columns[at].isFigure)));
    const style = `top: ${(first + index) * ROW_HEIGHT}px`;
    return element("a", { className: "row", href: `#${row.id}`, style }, ...cells);
  });
  byId("rows").replaceChildren(...rows);
}

function drawTotals() {
  const counted = shown.filter((row) => row.ours && (row.driver || !compared));
  const rows = table.metrics.flatMap((metric, index) => {
    const total = (side) => counted.reduce((sum, row) => sum + (row[side]?.[index] ?? 0), 0);
    const [ours, driver] = [total("ours"), total("driver")];
    const versus = compared ? [figure(driver), changeText(change(ours, driver), metric)] : [];
    return ours || driver ? [tableRow("td", [metricTitle(metric), figure(ours), ...versus])] : [];
  });
  const headings = ["totals", "raddle", ...(compared ? ["driver", "change"] : [])];
  byId("totals").replaceChildren(tableRow("th", headings), ...rows);
}

// A canvas does not know the page's variables, but an element does.
function colourOf(className) {
  const probe = document.body.appendChild(span(className, ""));
  const colour = getComputedStyle(probe).color;
  probe.remove();
  return colour;
}

function drawPlot() {
  if (!compared) return;
  const metric = byId("metric").value;
  const rows = shown.filter((row) => row.ours && row.driver);
  const largest = (most, row) => Math.max(most, figureOf(row.ours, metric), figureOf(row.driver, metric));
  const most = rows.reduce(largest, 10);
  const length = PLOT.size - PLOT.left - PLOT.margin;
  const along = (value) => (length * Math.log1p(value)) / Math.log1p(most);
  const x = (value) => PLOT.left + along(value);
  const y = (value) => PLOT.size - PLOT.bottom - along(value);

  const canvas = byId("plot");
  canvas.width = canvas.height = PLOT.size * devicePixelRatio;
  const context = canvas.getContext("2d");
  context.scale(devicePixelRatio, devicePixelRatio);
  const colours = Object.fromEntries(["better", "worse", "faint"].map((name) => [name, colourOf(name)]));
  drawAxes(context, x, y, most, colours.faint);
  context.globalAlpha = 0.55;
  points = rows.map((row) => ({ row, x: x(figureOf(row.driver, metric)), y: y(figureOf(row.ours, metric)) }));
  const drawn = new Set();
  for (const point of points) {
    const pixel = Math.round(point.x) * PLOT.size + Math.round(point.y);
    if (drawn.has(pixel)) continue;
    drawn.add(pixel);
    context.fillStyle = colours[verdict(changeOf(point.row, metric), metric)];
    context.fillRect(point.x - 1.5, point.y - 1.5, 3, 3);
  }
}

function drawAxes(context, x, y, most, colour) {
  const brief = new Intl.NumberFormat("en", { notation: "compact" });
  Object.assign(context, { fillStyle: colour, strokeStyle: colour, font: "11px system-ui, sans-serif" });
  const line = (...ends) => context.stroke(new Path2D(`M${ends.join(" ")}`));
  context.lineWidth = 0.25;
  for (let tick = 1; tick <= most; tick *= 10) {
    line(x(tick), y(0), x(tick), y(most));
    line(x(0), y(tick), x(most), y(tick));
    context.textAlign = "center";
    context.fillText(brief.format(tick), x(tick), y(0) + 14);
    context.textAlign = "right";
    context.fillText(brief.format(tick), x(0) - 4, y(tick) + 4);
  }
  context.lineWidth = 0.6;
  line(x(0), y(most), x(0), y(0), x(most), y(0));
  line(x(0), y(0), x(most), y(most));
  context.fillText("driver", x(most), y(0) + 30);
  context.textAlign = "left";
  context.fillText("raddle", x(0) + 6, y(most) + 8);
}

function pointAt({ offsetX, offsetY }) {
  const distance = (point) => Math.hypot(point.x - offsetX, point.y - offsetY);
  const near = points.filter((point) => distance(point) < 8);
  return near.sort((a, b) => distance(a) - distance(b))[0]?.row;
}

for (const row of table.rows) {
  row.words = [row.id, row.program, row.name, row.stages, row.status, row.reason].join(" ").toLowerCase();
}
byId("subject").textContent = [table.target, table.driver].filter(Boolean).join(", against ");
byId("status").append(...[...new Set(table.rows.map((row) => row.status))].map((name) => new Option(name)));
byId("metric").append(...table.metrics.map((name) => new Option(metricTitle(name), name)));
byId("versus").hidden = !compared;
byId("viewport").style.setProperty("--columns", columns.map((column) => column.width).join(" "));
byId("viewport").onscroll = window.onresize = drawRows;
byId("search").oninput = byId("status").onchange = filterRows;
byId("metric").onchange = drawPlot;
byId("plot").onmousemove = (event) => (byId("pointed").textContent = pointAt(event)?.id ?? "");
byId("plot").onclick = (event) => (location.hash = pointAt(event)?.id ?? "");
sortRows();
