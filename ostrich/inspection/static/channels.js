// The table of fluorescence channels. As text, each is index,colour,low,high, with ; between them.
import { $, ask, element } from "./page.js";

const fields = ({ index, colour, low, high }) => [index, colour.slice(1), low, high];
export const asText = (channels) => channels.map(fields).join(";");

export function showChannels(names, text, changed) {
  const shown = new Map(text.split(";").map((one) => [one.split(",")[0], one.split(",")]));
  const rows = names.map((name, index) => {
    const own = shown.get(`${index}`);
    const [on, colour, low, high] = ["checkbox", "color", "number", "number"].map((type) => element("input", { type, step: "any" }));
    const fill = ([, ...values]) => ([colour.value, low.value, high.value] = [`#${values[0]}`, values[1], values[2]]);
    [colour.ariaLabel, low.ariaLabel, high.ariaLabel] = ["colour", "darkest", "brightest"].map((one) => `${name}: ${one}`);
    on.checked = Boolean(own);
    if (own) fill(own);
    const row = element("tr", {}, ...[element("label", {}, on, name), colour, low, high].map((one) => element("td", {}, one)));
    row.onchange = async () => {
      if (on.checked && (!low.value || !high.value)) fill(fields(await ask("channel", { index })));
      changed(asText(rows.map((one) => one.read()).filter(Boolean)));
    };
    row.read = () => on.checked && low.value && { index, colour: colour.value, low: low.value, high: high.value };
    return row;
  });
  $("#channels").replaceChildren(...rows);
  $("#panel").hidden = !names.length;
}
