// From a layer's values to colours, and the key that explains them.
import { $, element, figure } from "./page.js";

const VIRIDIS = [[68, 1, 84], [59, 82, 139], [33, 145, 140], [94, 201, 98], [253, 231, 37]];
const SCORED = { names: ["Negative", "Positive"], colours: [[0, 114, 255], [213, 94, 0]] };
const STEPS = 32, NONE = [160, 160, 160];
export const css = (colour) => `rgb(${colour.join(" ")})`;

const RAMP = Array.from({ length: STEPS }, (_, step) => {
  const at = (step / (STEPS - 1)) * (VIRIDIS.length - 1), below = VIRIDIS[Math.floor(at)];
  return below.map((value, n) => Math.round(value + (VIRIDIS[Math.ceil(at)][n] - value) * (at % 1)));
});

function classes(caption, { names, colours }, place = (value) => value) {
  const entries = names.map((name, n) => {
    const swatch = element("i");
    swatch.style.background = css(colours[n]);
    return element("span", { className: "class" }, swatch, name);
  });
  $("#key").replaceChildren(element("div", {}, caption), ...entries);
  return (value) => (isNaN(value) ? NONE : colours[place(value)]);
}

function ramp(caption, low, high) {
  const bar = element("div", { className: "ramp" });
  bar.style.background = `linear-gradient(to right, ${VIRIDIS.map(css)})`;
  const ends = element("div", { className: "ends" }, ...[low, high].map((one) => element("span", {}, figure(one))));
  $("#key").replaceChildren(element("div", {}, caption), bar, ends);
  const step = (value) => Math.round(((value - low) / (high - low || 1)) * (STEPS - 1));
  return (value) => (isNaN(value) ? NONE : RAMP[Math.max(0, Math.min(STEPS - 1, step(value)))]);
}

// Draws the key, and gives the colour of each value. `threshold` is null if there is none.
export function colouring(layer, key, title, threshold) {
  const { by, values } = layer, squares = `in squares of ${figure(layer.side_um ?? 0)} µm`;
  if (layer.outlines) {
    if (!by) return classes("", { names: ["Nucleus"], colours: [[0, 224, 75]] });
    if (key.names) return classes(title, key);
    if (threshold !== null) return classes(title, SCORED, (value) => +(value > threshold));
    return ramp(title, key.ticks[0], key.ticks.at(-1));
  }
  if (by === "density") {
    const sorted = values.filter((value) => value > 0).sort();
    return ramp(`Nuclei per mm², ${squares}`, 0, sorted[Math.floor(0.99 * sorted.length)] ?? 1);
  }
  if (by === "cell_type") return classes(`The commonest type, ${squares}`, key);
  if (by === "grade") return ramp(`Mean grade, ${squares}`, 0, 3);
  if (by === "positive" || threshold !== null) return ramp(`Positive fraction, ${squares}`, 0, 1);
  return ramp(`${title}: the mean ${squares}`, key.ticks[0], key.ticks.at(-1));
}
