// The tissue, what was left out of it, and the regions: a group of shapes for each.
import { css } from "./colours.js";
import { ask, element } from "./page.js";

export async function loadAreas() {
  const { features, tissue, regions } = await ask("areas");
  const groups = { tissue: L.layerGroup(), artefacts: L.layerGroup(), regions: L.layerGroup() };
  for (const { geometry, properties } of features) {
    const { name, color } = properties.classification, isTissue = name === tissue;
    const style = { color: css(color), weight: 1.5, fill: !isTissue, fillOpacity: 0.3 };
    const shape = L.geoJSON(geometry, { style, interactive: !isTissue });
    if (!isTissue) shape.bindTooltip(element("span", {}, `Left out: ${name.replace("*", "")}`), { sticky: true });
    shape.addTo(groups[isTissue ? "tissue" : "artefacts"]);
  }
  for (const { geometry, name } of regions) {
    L.geoJSON(geometry, { style: { color: "#06f", weight: 2, fill: false } })
      .bindTooltip(element("span", {}, name), { permanent: regions.length <= 30, direction: "center" })
      .addTo(groups.regions);
  }
  return groups;
}
