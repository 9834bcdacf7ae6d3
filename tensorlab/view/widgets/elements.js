// A table of some elements of a value, which pages through the rest. `elements.py` says what it holds.

import { button, element, latest } from "./base.js";

const MOVES = {
  left: ["←", "Earlier columns"],
  right: ["→", "Later columns"],
  up: ["↑", "Earlier rows"],
  down: ["↓", "Later rows"],
};

function elementCell({ text, isChosen }) {
  const cell = element(isChosen ? "td.tl-here" : "td", {}, text);
  cell.classList.toggle("tl-nans", text.includes("nan"));
  return cell;
}

/** `fetch(place)` resolves to the window around an index, or to nothing if that fails. */
export function elementTable(fetch) {
  const input = element("input.tl-input", { type: "text", ariaLabel: "Index" });
  const controls = element("div.tl-paging");
  const grid = element("div.tl-grid", {}, element("span.tl-muted", {}, "Computing…"));
  const show = latest(async (place) => {
    const page = await fetch(place);
    if (!page) return place || grid.replaceChildren();
    input.value = page.index;
    const moves = Object.entries(MOVES).map(([name, [sign, title]]) =>
      Object.assign(
        button(sign, title, () => show(page.moves[name])),
        { disabled: page.moves[name] === null },
      ),
    );
    const hasMore = moves.some((move) => !move.disabled) || page.shape.length > 2;
    controls.replaceChildren(...(hasMore ? [input, ...moves] : []));
    if (page.call) controls.append(element("span.tl-muted", {}, page.call));
    const head = element("tr", {}, element("th"), ...page.columns.map((text) => element("th", {}, text)));
    const rows = page.rows.map(({ label, cells }) =>
      element("tr", {}, element("th", {}, label), ...cells.map(elementCell)),
    );
    grid.replaceChildren(element("table", {}, head, ...rows));
    const here = grid.querySelector(".tl-here");
    grid.scrollLeft = here.offsetLeft + here.offsetWidth - grid.clientWidth;
    root.scrollIntoView({ block: "nearest" });
  });
  input.onkeydown = (event) => {
    if (event.key !== "Enter") return;
    event.preventDefault();
    event.stopPropagation();
    show(input.value);
  };
  const root = element("div.tl-elements", {}, controls, grid);
  show("");
  return root;
}
