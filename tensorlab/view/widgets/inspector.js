// The panel about the selection. `inspection.py` says what it holds; all of that is plain text.

import { button, element } from "./base.js";
import { elementTable } from "./elements.js";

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
  const place = element(quote ? "span.tl-muted" : "span", {}, text);
  return element("div.tl-quoted", {}, place, " ", quote && element("span", {}, quote));
}

/** A call or an iteration that the selection is within. */
function enclosing({ place, ...entry }, go) {
  const where = place && element("span.tl-muted", { title: place.quote }, place.text);
  return element("div.tl-quoted", {}, link(entry, go), " ", where);
}

function valueCard(value, { go, ask }) {
  const card = element("div.tl-value");
  let table = null;
  function toggle() {
    table?.remove();
    table = table ? null : elementTable((place) => ask("elements", { ...value.elements, place }));
    if (table) card.append(table);
    opener.ariaExpanded = String(Boolean(table));
  }
  const opener = element("button.tl-link.tl-opener", { type: "button", onclick: toggle }, "elements");
  opener.ariaExpanded = "false";
  const about = element(
    "div",
    {},
    element("div", {}, link(value, go), " ", element("span.tl-muted", {}, value.type), " ", value.elements && opener),
    value.faults && element(value.hasNans ? "div.tl-fault.tl-nans" : "div.tl-fault", {}, value.faults),
    value.range && element("div.tl-range", {}, value.range),
    value.remark && element("div.tl-muted", {}, value.remark),
  );
  card.append(about, ...(value.map ? [heatMap(value.map)] : []));
  return card;
}

/** Chooses among the times that the selection ran. `at` is null while all of them are shown. */
function callChooser({ text, at, count }, ask) {
  const choose = (call) => ask("call", { call });
  const all = Object.assign(button("All", "All of them together", () => choose(null)), { disabled: at === null });
  const number = element("input.tl-input", { type: "number", min: 1, max: count, placeholder: "Go to" });
  number.ariaLabel = "Go to number";
  number.onchange = () => number.value && number.reportValidity() && choose(number.valueAsNumber - 1);
  return element(
    "div.tl-calls",
    {},
    button("‹", "Earlier", () => choose(((at ?? 0) + count - 1) % count)),
    button("›", "Later", () => choose(((at ?? -1) + 1) % count)),
    element("strong", {}, text),
    count > 8 && number,
    all,
  );
}

/** The children of the panel. `ask` is that of `connect`. */
export function inspection(about, ask) {
  const go = (target) => ask("select", { target });
  const table = element("div.tl-facts");
  function add(title, items) {
    if (items.length) table.append(element("div.tl-muted", {}, title), element("div.tl-fact", {}, ...items));
  }
  const texts = (lines) => lines.map((text) => element("div", {}, text));
  const leadsWithSource = about.nan || about.stack.length; // Then the user's line is what is being looked for.
  if (leadsWithSource) add("Source", about.source.map(quoted));
  add("Within", about.stack.map((entry) => enclosing(entry, go)));
  add("Gives", about.results.map((value) => valueCard(value, { go, ask })));
  add("Takes", about.operands.map((value) => valueCard(value, { go, ask })));
  add("Used by", about.users.map((user) => link(user, go)));
  add("Refers to", about.symbols.map((symbol) => link(symbol, go)));
  add("Attributes", texts(about.attributes));
  if (!leadsWithSource) add("Source", about.source.map(quoted));
  add("Origin", about.origin.map(quoted));
  const heading = element(
    "div.tl-heading",
    {},
    element("strong", {}, about.title),
    element("span.tl-muted", { title: about.scope }, about.scope),
  );
  const nan = about.nan && element("div.tl-fate", {}, about.nan);
  return [heading, nan, about.call && callChooser(about.call, ask), table].filter(Boolean);
}
