"use strict";

const byId = (id) => document.getElementById(id);

// Names come from the program, so text only ever enters the page as text nodes.
function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

const span = (className, text) => element("span", { className }, text);
const tableRow = (tag, cells) => element("tr", {}, ...cells.map((cell) => element(tag, {}, cell)));

const numbers = new Intl.NumberFormat("en");
const figure = (value) => (value == null ? "" : numbers.format(value));
const metricTitle = (name) => name.replaceAll("_", " ");

// Relative to the driver's figure, or null if either side has none.
function change(ours, driver) {
  if (ours == null || driver == null) return null;
  return ours === driver ? 0 : ours / driver - 1;
}

function verdict(ratio, metric) {
  if (!ratio) return "faint";
  return ratio > 0 === (metric === "waves_per_simd") ? "better" : "worse";
}

function changeText(ratio, metric) {
  if (ratio == null) return span("", "");
  const percent = `${ratio > 0 ? "+" : "−"}${Math.abs(100 * ratio).toFixed(1)}%`;
  return span(verdict(ratio, metric), ratio === 0 ? "=" : ratio === Infinity ? "new" : percent);
}
