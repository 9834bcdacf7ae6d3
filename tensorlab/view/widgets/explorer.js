// The explorer. The kernel knows what is open and what is selected: the browser asks for changes, and follows.

import { button, connect, element, latest, markRendered } from "./base.js";
import { Canvas } from "./canvas.js";
import { inspection } from "./inspector.js";
import { Lines } from "./lines.js";

function searchBox(ask) {
  const placeholder = "Find an op, %value or scope";
  const input = element("input.tl-input", { type: "search", placeholder, ariaLabel: placeholder });
  const count = element("span.tl-muted.tl-hits");
  let step = 0; // Which hit is selected.
  let timer = null; // Set while the user is typing.
  const find = latest(async (query, step) => {
    const found = await ask("find", { query, step });
    count.textContent = !found || !query.trim() ? "" : found.count ? `${found.at + 1} of ${found.count}` : "none";
  });
  function go(to) {
    clearTimeout(timer);
    [timer, step] = [null, to];
    find(input.value, step);
  }
  input.oninput = () => {
    clearTimeout(timer);
    timer = setTimeout(() => go(0), 250);
  };
  input.onkeydown = (event) => {
    if (event.key !== "Enter") return;
    event.preventDefault();
    event.stopPropagation();
    go(timer === null ? step + (event.shiftKey ? -1 : 1) : 0);
  };
  return element("span.tl-search", {}, count, input);
}

function legendEntry({ kind, fill, line }) {
  const swatch = element("span.tl-swatch");
  Object.assign(swatch.style, { background: fill, borderColor: line });
  return element("span", {}, swatch, kind);
}

/** Names one NaN, and steps through the others. */
function verdictOf({ text, count, at, isDiscarded }, ask) {
  const step = (by) => () => ask("nan", { by });
  if (at === null) {
    const show = count > 0 && button(`Show ${count} discarded`, `Show ${count} discarded`, step(1));
    return [element("span.tl-muted", {}, text), show].filter(Boolean);
  }
  const name = element("button.tl-button.tl-verdict", { type: "button", title: text, onclick: step(0) }, text);
  name.classList.toggle("tl-discarded", isDiscarded);
  if (count === 1) return [name];
  const position = element("span.tl-muted", {}, `${at + 1} of ${count}`);
  return [button("‹", "Previous NaN", step(-1)), button("›", "Next NaN", step(1)), position, name];
}

function render({ model, el }) {
  const root = element("div.tl-explorer");
  const { ask, alert, close } = connect(model, root);
  let drawn = null; // The number of the scene that the canvas shows.
  let anchor = null; // Where on the screen the group was that the user opened or closed.

  function pick(part) {
    anchor = part && canvas.placeOf(part);
    ask("pick", { part });
  }
  const crumb = ({ part, text }) => element("button", { title: `Close ${text}`, onclick: () => pick(part) }, text);

  const canvas = new Canvas(pick);
  const lines = new Lines(
    (start, stop) => ask("lines", { start, stop }),
    (line) => ask("pick_line", { line }),
  );
  const path = element("div.tl-path");
  canvas.element.append(path);
  const title = element("span.tl-title");
  const verdict = element("span.tl-verdicts.tl-answer");
  const failure = element("div.tl-alert", { hidden: true });
  const inspector = element("div.tl-inspector");
  const legend = element("span.tl-legend");
  const note = element("span.tl-muted");
  const overview = button("Overview", "Back to the groups that were open at first", () => ask("reset"));
  root.append(
    element("div.tl-toolbar", {}, title, verdict, searchBox(ask), overview),
    alert,
    failure,
    element("div.tl-panes.tl-answer", {}, canvas.element, element("div.tl-side", {}, lines.element, inspector)),
    element("div.tl-footer", {}, legend, note),
  );
  el.classList.add("tl-host");
  el.append(root);

  function showScene(scene) {
    drawn = scene.number;
    title.replaceChildren(element("strong", {}, scene.title), element("span.tl-muted", {}, scene.size));
    legend.replaceChildren(...scene.legend.map(legendEntry));
    if (scene.caption) legend.append(element("span.tl-muted", {}, scene.caption));
    if (scene.marks.nan.length) legend.append(element("span", {}, element("span.tl-swatch.tl-nan"), "has NaN"));
    note.textContent = scene.note;
    overview.disabled = scene.isAsOpened;
    failure.hidden = !scene.failure;
    failure.textContent = scene.failure;
    verdict.replaceChildren(...verdictOf(scene.verdict, ask));
    lines.reset(scene.lines);
    canvas.draw(scene.svg);
    for (const [name, parts] of Object.entries(scene.marks)) canvas.mark(`tl-${name}`, parts);
  }

  const refresh = latest(async () => {
    const state = await ask("state", { drawn });
    if (!state) return markRendered(root);
    const { scene, selection } = state;
    if (scene) showScene(scene);
    markRendered(root);
    const hint = element("div.tl-hint.tl-muted", {}, "Click a box or a line to inspect it.");
    inspector.replaceChildren(...(selection ? inspection(selection.about, ask) : [hint]));
    inspector.scrollTop = 0;
    root.classList.toggle("tl-inspecting", Boolean(selection));
    path.replaceChildren(...(selection?.path.length > 1 ? selection.path.map(crumb) : []));
    canvas.mark("tl-selected", selection ? [selection.part] : []);
    canvas.mark("tl-linked", selection?.edges ?? []);
    if (scene?.toggled && anchor) canvas.keep(scene.toggled, anchor);
    else if (scene) canvas.frame(selection?.part ?? scene.start);
    else canvas.reveal(selection?.part);
    if (scene) anchor = null;
    await lines.choose(selection?.line ?? null);
  });

  canvas.element.onkeydown = lines.element.onkeydown = (event) => {
    const by = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!by) return;
    event.preventDefault();
    event.stopPropagation();
    ask("move", { by });
  };

  // A view has no size until it is on the page, or while it is in a hidden tab.
  let width = 0;
  const sizes = new ResizeObserver(() => {
    const before = width;
    width = canvas.viewport.clientWidth;
    if (!width) return;
    if (!before) return refresh();
    canvas.move({ x: canvas.camera.x + (width - before) / 2 });
    lines.fill();
  });
  sizes.observe(canvas.viewport);
  const follow = () => width && refresh();
  model.on("change:_revision", follow);
  return () => {
    sizes.disconnect();
    model.off("change:_revision", follow);
    close();
  };
}

export default { render };
