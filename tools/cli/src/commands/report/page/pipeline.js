// One pipeline's listings, side by side.
"use strict";

const LINE_HEIGHT = 18;
// A listing is highlighted in pieces of this many lines, as they come into view.
const CHUNK_LINES = 200;
const GRAPH = { width: 104, box: 52, height: 16, pitch: 28 };

const KINDS = { spv: "SPIR-V", ir: "IR", mir: "machine IR", s: "raddle", "driver.s": "driver" };
const hiddenKinds = new Set(["mir"]);

const TOKENS = [
  ["comment", /(?:;|\/\/).*/],
  ["wait", /\bs_(?:wait|delay|nop|clause|code_end)\w*/],
  ["control", /\b(?:s_c?branch|s_endpgm|s_setpc|Op(?:Branch|Label|Return|Function|Switch|\w+Merge))\w*|^\s*[\w.]+:/],
  ["control", /\b(?:if|else|loop|continue|exit|block|BB\d+)\b/],
  ["memory", /\b(?:s_load|s_buffer|t?buffer|global|flat|scratch|image|l?ds)_\w+|\b(?:exp|Op(?:Load|Store|Image|Atomic)\w*)\b/],
  ["vector", /\bv_\w+/],
  ["scalar", /\bs_\w+|\bOp[A-Z]\w+/],
  ["", /[%\w]*[%a-zA-Z_]\w*(?:\[\d+:\d+\])?(?<!\b0x\w+)/],
  ["number", /-?\b(?:0x[\da-f]+|\d+(?:\.\d+)?)\b|"[^"]*"/],
];
const TOKEN = new RegExp(TOKENS.map(([, pattern]) => `(${pattern.source})`).join("|"), "g");

function highlight(text) {
  const nodes = [];
  let done = 0;
  for (const match of text.matchAll(TOKEN)) {
    const [className] = TOKENS[match.findLastIndex((group) => group !== undefined) - 1];
    if (!className) continue;
    nodes.push(text.slice(done, match.index), span(className, match[0]));
    done = match.index + match[0].length;
  }
  return [...nodes, text.slice(done)];
}

function pressure(flow, instruction, most) {
  const known = instruction < flow.vgprs.length;
  const counts = [flow.vgprs, flow.sgprs].map((all) => String(known ? all[instruction] : "").padStart(4));
  const gutter = span("pressure", counts.join(""));
  if (known) gutter.style.setProperty("--share", `${(100 * flow.vgprs[instruction]) / most}%`);
  return gutter;
}

function svg(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  Object.entries(attributes).forEach(([name, value]) => node.setAttribute(name, value));
  node.append(...children);
  return node;
}

// Blocks stand in the order of the code. Forward branches bow right, and loops left.
function graph(blocks, choose) {
  const top = (number) => 8 + number * GRAPH.pitch;
  const middle = GRAPH.width / 2;
  const edge = (from, to) => {
    if (to === from + 1) return svg("path", { d: `M${middle} ${top(from) + GRAPH.height}V${top(to)}` });
    const side = to > from ? 1 : -1;
    const x = middle + (side * GRAPH.box) / 2;
    const bow = x + side * Math.min(30, 8 + 5 * Math.log2(1 + Math.abs(to - from)));
    const [start, end] = [top(from) + GRAPH.height - 4, top(to) + 4];
    const d = `M${x} ${start}C${bow} ${start} ${bow} ${end} ${x} ${end}m${4 * side} -3l${-4 * side} 3l${4 * side} 3`;
    return svg("path", { d, class: side < 0 ? "back" : "" });
  };
  const picture = svg("svg", { width: GRAPH.width, height: top(blocks.length) });
  blocks.forEach((block, number) => {
    const box = { x: middle - GRAPH.box / 2, y: top(number), width: GRAPH.box, height: GRAPH.height, rx: 3 };
    const size = block.end - block.start;
    const label = svg("text", { x: middle, y: top(number) + 12 }, figure(size));
    const node = svg("g", {}, svg("title", {}, `${size} instructions`), svg("rect", box), label);
    node.onclick = () => choose(block);
    picture.append(node, ...block.successors.map((to) => edge(number, to)));
  });
  return element("div", { className: "graph" }, picture);
}

function pane({ shader, kind, text, flow }) {
  const lines = text.trimEnd().split("\n").map((line) => (flow ? line.replace(/^ {4}/, " ") : line));
  let count = 0;
  const instructions = lines.map((line) => (/^\s+[a-z]/.test(line) ? count++ : undefined));
  const most = flow?.vgprs.reduce((a, b) => Math.max(a, b), 1);
  let marked;

  const code = element("div", { className: "code", tabIndex: 0 });
  const fill = (chunk) => {
    const nodes = lines.slice(chunk.first, chunk.first + CHUNK_LINES).map((line, offset) => {
      const at = instructions[chunk.first + offset];
      const className = marked?.start <= at && at < marked.end ? "line marked" : "line";
      return element("div", { className }, flow ? pressure(flow, at, most) : "", ...highlight(line));
    });
    chunk.replaceChildren(...nodes);
  };
  const onSight = (entries) => entries.forEach((one) => one.isIntersecting && fill(one.target));
  const observer = new IntersectionObserver(onSight, { root: code, rootMargin: "1000px" });
  for (let first = 0; first < lines.length; first += CHUNK_LINES) {
    const style = `height: ${Math.min(CHUNK_LINES, lines.length - first) * LINE_HEIGHT}px`;
    observer.observe(code.appendChild(element("div", { className: "chunk", style, first })));
  }
  if (code.firstChild) fill(code.firstChild);

  const choose = (block) => {
    marked = block;
    [...code.children].filter((chunk) => chunk.firstChild).forEach(fill);
    code.scrollTop = (instructions.indexOf(block.start) - 2) * LINE_HEIGHT;
  };
  const note = flow ? "blocks, live VGPRs and SGPRs, code" : shader;
  const body = element("div", { className: "listing" }, flow ? graph(flow.blocks, choose) : "", code);
  const title = element("h2", {}, KINDS[kind], span("faint", note));
  return element("section", { className: flow ? "pane wide" : "pane" }, title, body);
}

function figuresTable(record, name) {
  const [ours, driver] = [record.shaders, record.driver_shaders].map((all) => all?.find((one) => one.name === name));
  const metrics = ["wave_size", ...table.metrics].filter((metric) => ours?.[metric] || driver?.[metric]);
  const row = (title, cell) => tableRow("td", [title, ...metrics.map(cell)]);
  return element("table", {},
    metrics.length ? tableRow("th", ["", ...metrics.map(metricTitle)]) : "",
    ours ? row("raddle", (metric) => figure(ours[metric])) : "",
    driver ? row("driver", (metric) => figure(driver[metric])) : "",
    ours && driver ? row("change", (metric) => changeText(change(ours[metric], driver[metric]), metric)) : "",
  );
}

function showPipeline(page, chosen) {
  const { record, listings } = page;
  const hardware = [...record.shaders, ...(record.driver_shaders ?? [])].map((shader) => shader.name);
  const names = [...new Set(hardware.length ? hardware : record.stages.map((stage) => stage.stage))];
  const name = chosen ?? names.at(-1) ?? "";
  const own = listings.filter(({ shader }) => shader === name || name.split("+").includes(shader));

  const button = (text, isPressed, onclick) => element("button", { ariaPressed: String(isPressed), onclick }, text);
  const shaders = names.map((one) => button(one, one === name, () => showPipeline(page, one)));
  const kinds = [...new Set(own.map((listing) => listing.kind))].map((kind) =>
    button(KINDS[kind], !hiddenKinds.has(kind), () => {
      if (!hiddenKinds.delete(kind)) hiddenKinds.add(kind);
      showPipeline(page, name);
    }),
  );
  const row = table.rows.find((one) => one.id === record.id);
  const facts = [record.program, row?.name, row?.status, record.reason, record.driver_error].filter(Boolean);
  const panes = own.filter((listing) => !hiddenKinds.has(listing.kind)).map(pane);
  const empty = element("p", { className: "bar faint" }, "No listings: there is no code, or the dump has only statistics.");
  byId("pipeline").replaceChildren(
    element("div", { className: "bar" },
      element("a", { href: "#", className: "faint" }, "← all pipelines"),
      element("h1", {}, record.id), span("faint", facts.join(" · "))),
    element("div", { className: "bar" }, ...shaders, kinds.length ? span("faint", "show") : "", ...kinds),
    element("div", { className: "figures" }, figuresTable(record, name)),
    element("div", { className: "panes" }, ...(own.length ? panes : [empty])),
  );
}

// Each pipeline's script calls this.
async function receivePipeline(id, packed) {
  const bytes = Uint8Array.from(atob(packed), (character) => character.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  const page = await new Response(stream).json();
  if (location.hash === `#${id}`) showPipeline(page);
}

function followAddress() {
  const row = table.rows.find(({ id }) => location.hash === `#${id}`);
  byId("overview").hidden = Boolean(row);
  byId("pipeline").hidden = !row;
  byId("pipeline").replaceChildren();
  if (!row) return drawRows();
  const onerror = () => byId("pipeline").append(element("p", { className: "bar" }, "Its file is missing."));
  const script = element("script", { src: `pipelines/${row.id}.js`, onerror, onload: () => script.remove() });
  document.body.append(script);
}

window.onhashchange = followAddress;
followAddress();
