// The panel about the selection. `inspection.py` says what it holds; all of that is plain text.

import { element } from "./base.js";

const [POSITIVE, NEGATIVE, NEUTRAL] = ["#e69f00", "#3f97cc", "rgb(125 133 144 / 12%)"];

/** Cells are numbers from -1 to 1, or "nan", "inf" or "-inf". */
function heatMap({ cells, caption }, width, height) {
  const [rows, columns] = [cells.length, cells[0].length];
  const side = Math.max(1, Math.min(18, Math.floor(width / columns)));
  const tall = Math.max(1, Math.min(Math.max(side, 10), Math.floor(height / rows)));
  const canvas = element("canvas.tl-heat", { width: columns, height: rows, title: caption });
  Object.assign(canvas.style, { width: `${columns * side}px`, height: `${rows * tall}px`, background: NEUTRAL });
  const pen = canvas.getContext("2d");
  const special = { nan: "#e0218a", inf: "#8a4b00", "-inf": "#123c8c" };
  cells.forEach((row, y) =>
    row.forEach((cell, x) => {
      pen.fillStyle = special[cell] ?? (cell < 0 ? NEGATIVE : POSITIVE);
      pen.globalAlpha = cell in special ? 1 : Math.abs(cell);
      pen.fillRect(x, y, 1, 1);
    }),
  );
  return canvas;
}

function link({ text, target }, go) {
  if (target === null) return element("span.tl-name", {}, text);
  return element("button.tl-link", { type: "button", onclick: () => go(target) }, text);
}

function valueCard(value, go, [width, height]) {
  const faults = (value.faults ?? []).map((text) => element("div.tl-fault", {}, text));
  const about = element(
    "div",
    {},
    element("div", {}, link(value, go), " ", element("span.tl-muted", {}, value.type)),
    ...faults,
    value.range && element("div.tl-range", {}, value.range),
    value.remark && element("div.tl-muted", {}, value.remark),
  );
  return element("div.tl-value", {}, about, value.map && heatMap(value.map, width, height));
}

/** The children of the panel. `go(target)` selects what a link stands for. */
export function inspection(about, go) {
  const table = element("dl.tl-facts");
  const add = (title, items) => items.length && table.append(element("dt", {}, title), element("dd", {}, ...items));
  const texts = (lines) => lines.map((text) => element("div", {}, text));
  add("Gives", about.results.map((value) => valueCard(value, go, [128, 64])));
  add("Takes", about.operands.map((value) => valueCard(value, go, [128, 32])));
  add("Source", texts(about.source));
  add("Origin", texts(about.origin));
  add("Attributes", texts(about.attributes));
  add("Calls", about.callees.map((callee) => link(callee, go)));
  add("Used by", about.users.map((user) => link(user, go)));
  const heading = element(
    "div.tl-heading",
    {},
    element("strong", {}, about.title),
    element("span.tl-muted", { title: about.scope }, about.scope),
  );
  return [heading, table];
}
