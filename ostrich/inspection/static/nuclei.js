// Draws the server's layer of outlines or of squares, on a canvas that moves with the slide.
import { css } from "./colours.js";
import { element } from "./page.js";

export const boundsOf = ([left, top, right, bottom]) => L.latLngBounds([top, left], [bottom, right]);

export function unpacked(text) {
  const letters = atob(text), bytes = new Uint8Array(letters.length);
  for (let n = 0; n < bytes.length; n++) bytes[n] = letters.charCodeAt(n);
  return new Float32Array(bytes.buffer);
}

function strokeRings(pen, rings, values, colourOf) {
  const [xy, counts] = (rings.arrays ??= [rings.xy, rings.counts].map(unpacked));
  let at = 0;
  counts.forEach((count, n) => {
    pen.strokeStyle = css(colourOf(values[n]));
    pen.beginPath();
    for (const end = at + 2 * count; at < end; at += 2) pen.lineTo(xy[at], xy[at + 1]);
    pen.stroke();
  });
}

export class Nuclei {
  constructor(map) {
    this.canvas = element("canvas", { id: "drawn" });
    // This overlay stretches any element over its bounds.
    this.overlay = L.svgOverlay(this.canvas, boundsOf([0, 0, 1, 1]), { pane: "nuclei" }).addTo(map);
  }

  draw(layer, colourOf) {
    this.canvas.classList.toggle("map", !layer.outlines);
    this.canvas.dataset.count = layer.outlines ? layer.values.length : "";
    this.overlay.setBounds(boundsOf(layer.bounds));
    if (layer.outlines) this.#outlines(layer, colourOf);
    else this.#squares(layer, colourOf);
  }

  #outlines({ bounds: [left, top, right, bottom], screen_px, outlines, cells, values }, colourOf) {
    const zoom = devicePixelRatio / screen_px, pen = this.canvas.getContext("2d");
    Object.assign(this.canvas, { width: (right - left) * zoom, height: (bottom - top) * zoom });
    pen.setTransform(zoom, 0, 0, zoom, -left * zoom, -top * zoom);
    pen.lineWidth = screen_px;
    if (cells) strokeRings(pen, cells, values, colourOf);
    pen.lineWidth = screen_px * (values.length > 2500 ? 1 : 2);
    strokeRings(pen, outlines, values, colourOf);
  }

  #squares({ columns, values }, colourOf) {
    const pixels = new ImageData(columns, values.length / columns);
    values.forEach((value, n) => isNaN(value) || pixels.data.set([...colourOf(value), 255], 4 * n));
    Object.assign(this.canvas, { width: pixels.width, height: pixels.height });
    this.canvas.getContext("2d").putImageData(pixels, 0, 0);
  }
}
