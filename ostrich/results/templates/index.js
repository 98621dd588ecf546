const $ = (selector) => document.querySelector(selector);
const rows = [...$("tbody").rows];
const collator = new Intl.Collator(undefined, { numeric: true });
const isFlagged = (row) => row.cells[2].textContent !== "";

function sortBy(header) {
  const sign = header.ariaSort === "ascending" ? -1 : 1;
  for (const other of header.parentNode.cells) other.ariaSort = null;
  header.ariaSort = sign > 0 ? "ascending" : "descending";
  const keyed = rows.map((row) => {
    const cell = row.cells[header.cellIndex];
    return [cell.dataset.value ?? cell.textContent, row];
  });
  const numeric = keyed.every(([key]) => !isNaN(key));
  const compare = numeric ? (a, b) => a - b : collator.compare;
  keyed.sort(([a], [b]) => (a === "") - (b === "") || sign * compare(a, b));
  $("tbody").replaceChildren(...keyed.map(([, row]) => row));
}

function draw(parent, name, attributes, text = "") {
  const element = document.createElementNS($("#plot").namespaceURI, name);
  for (const key in attributes) element.setAttribute(key, attributes[key]);
  element.textContent = text;
  return parent.appendChild(element);
}

function quantile(sorted, share) {
  const at = share * (sorted.length - 1), below = sorted[Math.floor(at)];
  return below + (sorted[Math.ceil(at)] - below) * (at % 1);
}

function plot() {
  const svg = $("#plot"), grouping = groupings[$("#group").value], place = $("#figure").selectedIndex;
  const valueOf = (dot) => dot.values[place];
  const isShown = (dot) => valueOf(dot) != null && dot.rows.some((n) => !rows[n].hidden);
  const groups = grouping.groups
    .map(([name, numbers]) => [name, numbers.map((n) => dots[n]).filter(isShown)])
    .filter(([, members]) => members.length)
    .sort(([a], [b]) => collator.compare(a, b));
  const top = groups.flatMap(([, members]) => members).reduce((most, dot) => Math.max(most, valueOf(dot)), 1e-9);
  const half = groups.length > 10 ? 7 : 18, pitch = 2 * half + 28, bottom = pitch * groups.length;
  const x = (value) => 20 + (1200 * value) / top;
  svg.replaceChildren();
  svg.setAttribute("viewBox", `0 0 1260 ${bottom + 46}`);
  const decade = 10 ** Math.floor(Math.log10(top / 2)), step = top / decade > 10 ? 2 * decade : decade;
  for (let n = 0; groups.length && n * step <= top; n++) {
    draw(svg, "path", { d: `M${x(n * step)} 0V${bottom}`, stroke: "#e4e4e4" });
    draw(svg, "text", { x: x(n * step), y: bottom + 18, "text-anchor": "middle" }, +(n * step).toPrecision(3));
  }
  draw(svg, "text", { id: "axis", x: 620, y: bottom + 40, "text-anchor": "middle" }, $("#figure").selectedOptions[0]?.text);
  if (grouping.count > grouping.groups.length) {
    draw(svg, "text", { y: bottom + 40 }, `${grouping.groups.length} of ${grouping.count} groups`);
  }
  groups.forEach(([name, members], index) => {
    const middle = pitch * index + 22 + half, sorted = members.map(valueOf).sort((a, b) => a - b);
    const [low, median, high] = [0.25, 0.5, 0.75].map((share) => x(quantile(sorted, share)));
    draw(svg, "text", { class: "group", x: 24, y: middle - half - 5 }, `${name} (${members.length})`);
    const box = `M${low} ${middle - half}H${high}v${2 * half}H${low}ZM${median} ${middle - half}v${2 * half}`;
    draw(svg, "path", { d: box, fill: "#ece8f7", stroke: "#333" });
    members.forEach((dot, n) => {
      const own = dot.rows.map((place) => rows[place]), flagged = own.some(isFlagged);
      const link = draw(svg, "a", { href: own[0].querySelector("a").getAttribute("href") });
      const cy = middle + half * 1.6 * (((n * 0.618 + 0.5) % 1) - 0.5);
      const looks = flagged ? { fill: "#fff", stroke: "#c22", "stroke-width": 2 } : { fill: "#6a58a8" };
      draw(draw(link, "circle", { cx: x(valueOf(dot)), cy, r: 4, opacity: 0.7, ...looks }), "title", {}, dot.name);
    });
  });
  const compared = grouping.differences[place] ?? "";
  $("#difference").textContent = compared && rows.some((row) => row.hidden) ? "Show all slides to compare the groups." : compared;
}

// The address holds what is shown, so Back and Reload bring it all back, or none of it.
const controls = ["figure", "group", "find", "flagged"].map((id) => $(`#${id}`));
const stateOf = (control) => (control.type === "checkbox" ? "checked" : "value");

function update() {
  const wanted = $("#find").value.toLowerCase();
  for (const row of rows) {
    row.hidden = ($("#flagged").checked && !isFlagged(row)) || !row.textContent.toLowerCase().includes(wanted);
  }
  plot();
}

function restore() {
  const stated = new URLSearchParams(location.hash.slice(1));
  for (const control of controls.filter((one) => stated.has(one.id))) {
    const value = stated.get(control.id);
    if (control.options && ![...control.options].some((option) => option.value === value)) continue;
    control[stateOf(control)] = control.type === "checkbox" ? value === "true" : value;
  }
  update();
}

for (const header of $("thead tr").cells) header.onclick = () => sortBy(header);
for (const control of controls) {
  control.oninput = () => {
    history.replaceState(null, "", `#${new URLSearchParams(controls.map((one) => [one.id, one[stateOf(one)]]))}`);
    update();
  };
}
// Start with the column that makes the fewest groups, but more than one; the sheet's come first.
const useful = (some) => some.filter((one) => one.count > 1 && one.title.toLowerCase() !== unit).sort((a, b) => a.count - b.count)[0];
$("#group").value = groupings.indexOf(useful(groupings.slice(0, -2)) ?? groupings.at(-2));
restore();
addEventListener("pageshow", restore);
