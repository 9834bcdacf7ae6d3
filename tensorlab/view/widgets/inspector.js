// The panel about the selection. `inspection.py` says what it holds; all of that is plain text.

import { element } from "./base.js";

const [POSITIVE, NEGATIVE, NEUTRAL] = ["#e69f00", "#3f97cc", "rgb(125 133 144 / 12%)"];

/** Cells are numbers from -1 to 1, or "nan", "inf" or "-inf". */
function heatMap({ cells, caption }) {
  const [rows, columns] = [cells.length, cells[0].length];
  const side = Math.min(16, Math.floor(128 / columns), Math.floor(48 / rows) + 2);
  const tall = Math.min(Math.max(side, 12), Math.floor(48 / rows));
  const canvas = element("canvas.tl-heat", { width: columns, height: rows, title: caption });
  Object.assign(canvas.style, { width: `${columns * side}px`, height: `${rows * tall}px`, background: NEUTRAL });
  const pen = canvas.getContext("2d");
  const special = { nan: "#e0218a", inf: "#8a4b00", "-inf": "#27408b" };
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

function quoted({ text, quote }) {
  return element("div.tl-quoted", { title: quote ?? text }, element(quote ? "span.tl-muted" : "span", {}, text), quote && `  ${quote}`);
}

function valueCard(value, go) {
  const about = element(
    "div",
    {},
    element("div", {}, link(value, go), " ", element("span.tl-muted", {}, value.type)),
    value.faults && element(value.hasNans ? "div.tl-fault.tl-nans" : "div.tl-fault", {}, value.faults),
    value.range && element("div.tl-range", {}, value.range),
    value.remark && element("div.tl-muted", {}, value.remark),
  );
  return element("div.tl-value", {}, about, value.map && heatMap(value.map));
}

/** The children of the panel. `go(target)` selects what a link stands for. */
export function inspection(about, go) {
  const table = element("div.tl-facts");
  function add(title, items) {
    if (items.length) table.append(element("div.tl-muted", {}, title), element("div.tl-fact", {}, ...items));
  }
  const texts = (lines) => lines.map((text) => element("div", {}, text));
  add("Gives", about.results.map((value) => valueCard(value, go)));
  add("Takes", about.operands.map((value) => valueCard(value, go)));
  add("Used by", about.users.map((user) => link(user, go)));
  add("Refers to", about.symbols.map((symbol) => link(symbol, go)));
  add("Attributes", texts(about.attributes));
  add("Source", about.source.map(quoted));
  add("Origin", about.origin.map(quoted));
  const heading = element(
    "div.tl-heading",
    {},
    element("strong", {}, about.title),
    element("span.tl-muted", { title: about.scope }, about.scope),
  );
  return [heading, table];
}
