// The view of one slide. Latitude is y and longitude x, in level 0 pixels; zoom 0 is full resolution.
import { loadAreas } from "./areas.js";
import { asText, showChannels } from "./channels.js";
import { colouring } from "./colours.js";
import { Nuclei, boundsOf, unpacked } from "./nuclei.js";
import { $, address, ask, element, figure, latest, slideText, stated } from "./page.js";

const slide = slideText(), boxes = [...$("#shown").elements], keys = {};
let about, map, tiles, nuclei, layer, groups = {}, channels = "", chosen;
const threshold = () => ($("#scoring").hidden || $("#threshold").value === "" ? null : +$("#threshold").value);
const keyOf = (by) => (!by || by === "density" ? {} : (keys[by] ??= ask("key", { by })));

function remember() {
  const { lng, lat } = map.getCenter();
  const place = { x: Math.round(lng), y: Math.round(lat), zoom: +map.getZoom().toFixed(2), by: $("#by").value };
  const show = boxes.filter((box) => box.checked).map((box) => box.id).join(" ");
  const looks = { threshold: threshold() ?? "", show, ...(about.names.length ? { channels } : {}) };
  history.replaceState(null, "", `#slide=${slide}&${new URLSearchParams({ ...place, ...looks })}`);
}

async function recolour() {
  const own = layer, key = await keyOf(own.by);
  const title = [...$("#by").options].find((option) => option.value === own.by)?.text;
  nuclei.draw(own, colouring(own, key, title, own.outlines ? threshold() : own.threshold));
}

const refresh = latest(async () => {
  const seen = map.getBounds(), bounds = [seen.getWest(), seen.getSouth(), seen.getEast(), seen.getNorth()];
  const view = { bounds, screen_px: 2 ** -map.getZoom(), threshold: threshold() };
  const found = await ask("layer", { ...view, threshold: view.threshold ?? "", by: $("#by").value, cells: $("#cells").checked });
  layer = { ...view, ...found, values: unpacked(found.values) };
  await recolour();
  nuclei.canvas.dataset.draws = 1 + +(nuclei.canvas.dataset.draws ?? 0);
});

const rescore = latest(async () => {
  const value = threshold(), { min, max } = $("#slider");
  $("#slider").value = value ?? min;
  $("#mark").setAttribute("d", value === null ? "" : `M${(100 * (value - min)) / (max - min)} 0V40`);
  if (value !== null) {
    const { positive_fraction, positive_nuclei, scored_nuclei, rule } = await ask("index", { by: $("#by").value, threshold: value });
    $("#index").textContent = `${(100 * positive_fraction).toFixed(1)}% positive: ${figure(positive_nuclei)} of ${figure(scored_nuclei)}`;
    $("#rule").textContent = rule;
  }
  $("#outcome").hidden = threshold() === null;
});

async function chooseColumn(value) {
  const by = $("#by").value, key = await keyOf(by);
  $("#scoring").hidden = !key.ticks;
  $("#threshold").value = value ?? (about.threshold?.[0] === by ? about.threshold[1] : "");
  if (key.ticks) {
    Object.assign($("#slider"), { min: key.ticks[0], max: key.ticks.at(-1) });
    $("#bars").setAttribute("d", key.path);
  }
  remember();
  await Promise.all([refresh(), rescore()]);
}

function moveThreshold() {
  rescore();
  if (layer?.outlines) recolour();
  else refresh();
}

function showGroups() {
  for (const [name, group] of Object.entries(groups)) $(`#${name}`).checked ? group.addTo(map) : group.remove();
  map.getPane("nuclei").hidden = !$("#nuclei").checked;
}

function showScale() {
  const umPerPx = about.mpp_x * 2 ** -map.getZoom(), decade = 10 ** Math.floor(Math.log10(160 * umPerPx));
  const um = decade * [5, 2, 1].find((step) => step * decade <= 160 * umPerPx);
  $("#scale").style.width = `${um / umPerPx}px`;
  $("#scale").textContent = um < 1000 ? `${um} µm` : `${um / 1000} mm`;
}

function showTiles(text) {
  channels = text;
  if (!about.missing) tiles.setUrl(`${address("tile", { channels })}&z={z}&x={x}&y={y}`).addTo(map);
}

async function showRow({ latlng }) {
  const { row = [], outline } = await ask("nucleus", { x: latlng.lng, y: latlng.lat });
  const text = (value, name) => (typeof value === "number" && name !== "label" ? figure(value) : `${value ?? "–"}`);
  const line = ([name, title, value]) => element("tr", { title: name }, element("td", {}, title), element("td", {}, text(value, name)));
  $("#row tbody").replaceChildren(...row.map(line));
  chosen?.remove();
  chosen = outline && L.polygon(outline.map(([x, y]) => [y, x]), { color: "#fff", weight: 3, interactive: false }).addTo(map);
}

function restore() {
  if (slideText() !== slide) return location.reload();
  const wanted = stated(), place = ["y", "x", "zoom"].map((key) => parseFloat(wanted.get(key)));
  if ([...$("#by").options].some((option) => option.value === wanted.get("by"))) $("#by").value = wanted.get("by");
  if (wanted.has("show")) for (const box of boxes) box.checked = wanted.get("show").split(" ").includes(box.id);
  channels = wanted.get("channels") ?? asText(about.channels);
  if (place.every(isFinite)) map.setView(place.slice(0, 2), place[2], { animate: false });
  else map.fitBounds(boundsOf([0, 0, about.width_px, about.height_px]), { animate: false });
  showChannels(about.names, channels, (text) => (showTiles(text), remember()));
  showTiles(channels);
  showGroups();
  return chooseColumn(wanted.get("threshold"));
}

async function start() {
  about = await ask("about");
  document.title = `${about.slide} – Ostrich`;
  $("h1").textContent = about.slide;
  $("#report").href = `../${slide.replaceAll("%2F", "/")}/report.html`;
  $("#problem").textContent = about.missing ?? "";
  $("#flags").textContent = about.flags.map((flag) => `⚑ ${flag}`).join(" ");
  $("#by").append(...[...about.classes, ...about.measurements].map(([name, title]) => new Option(title, name)));
  $("#cells").parentNode.hidden = !about.has_cells;
  $("#map").classList.toggle("dark", about.names.length > 0);

  const bounds = boundsOf([0, 0, about.width_px, about.height_px]);
  const minZoom = Math.min(0, -Math.ceil(Math.log2(Math.max(about.width_px, about.height_px) / 400)));
  const crs = L.extend({}, L.CRS.Simple, { transformation: new L.Transformation(1, 0, 1, 0) });
  const zooms = { minZoom, maxZoom: 3, zoomSnap: 0.25 };
  map = L.map("map", { crs, ...zooms, preferCanvas: true, attributionControl: false, fadeAnimation: false });
  map.createPane("thumbnail").style.zIndex = 100;
  map.createPane("nuclei").style.zIndex = 300;
  L.imageOverlay(address("thumbnail"), bounds, { pane: "thumbnail" }).addTo(map);
  tiles = L.tileLayer("", { ...zooms, bounds, maxNativeZoom: 0, tileSize: about.tile_px, errorTileUrl: L.Util.emptyImageUrl });
  nuclei = new Nuclei(map);
  map.on("zoomend viewreset", showScale).on("click", showRow);
  const restored = restore();
  map.on("moveend", () => (remember(), refresh()));

  $("form").onsubmit = () => false;
  $("#by").onchange = () => chooseColumn(null);
  $("#shown").onchange = () => (showGroups(), remember(), refresh());
  $("#slider").oninput = () => (($("#threshold").value = +(+$("#slider").value).toPrecision(3)), moveThreshold());
  $("#threshold").oninput = moveThreshold;
  $("#scoring").onchange = remember;
  $("#copy").onclick = () => navigator.clipboard.writeText($("#rule").textContent);
  addEventListener("hashchange", restore);
  await restored;
  groups = await loadAreas();
  showGroups();
}

start();
