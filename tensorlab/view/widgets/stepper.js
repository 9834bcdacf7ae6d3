// The stepper: a row of passes, a slider, and the change at one position. Reports use it too, without a kernel.

import { button, connect, element, latest, markRendered } from "./base.js";

const MOST_RULES = 8;

const numeral = (number) => number.toLocaleString("en");
const tally = (number, noun) => `${numeral(number)} ${noun}${number === 1 ? "" : "s"}`;
const duration = (seconds) =>
  seconds < 1 ? `${Number((seconds * 1000).toPrecision(2))} ms` : `${seconds.toFixed(1)} s`;
const sizes = ({ before, after }) => `${numeral(before)} → ${tally(after, "op")}`;

/** Numbers the positions along the slider: the whole pipeline, then each step followed by its rewrites. */
class Stops {
  constructor(steps) {
    this.length = 1;
    this.starts = steps.map((step) => {
      const start = this.length;
      this.length += 1 + step.rewrites.length;
      return start;
    });
  }

  indexOf([step, rewrite]) {
    return step === null ? 0 : this.starts[step] + (rewrite === null ? 0 : rewrite + 1);
  }

  positionAt(index) {
    const step = this.starts.findLastIndex((start) => start <= index);
    return step < 0 ? [null, null] : [step, index === this.starts[step] ? null : index - this.starts[step] - 1];
  }

  passAfter(index) {
    return this.starts.find((start) => start > index) ?? index;
  }

  passBefore(index) {
    return this.starts.findLast((start) => start < index) ?? 0;
  }
}

function passCard(name, outcome, onclick) {
  const lines = [element("span.tl-pass-name", {}, name), element("span.tl-pass-outcome", {}, outcome)];
  return element("button.tl-pass", { type: "button", title: name, onclick }, ...lines);
}

function passCards(outline, stops, go) {
  const steps = outline.steps.map((step, number) => {
    const change = ["before" in step && sizes(step), step.seconds && duration(step.seconds)].filter(Boolean).join(" · ");
    const outcome = step.known ? (step.idle ? "no change" : change) : "";
    const card = passCard(step.name, outcome, () => go(stops.starts[number]));
    if (step.standing) card.append(element(`span.tl-standing.tl-${step.standing.status}`, {}, step.standing.text));
    card.classList.toggle("tl-idle", step.idle);
    return card;
  });
  return [passCard("All passes", sizes(outline), () => go(0)), ...steps];
}

/** The slider's track, with a mark where each pass begins, in the colour of its verdict. */
function track(outline, stops, slider) {
  const marks = [0, ...stops.starts].map((start, number) => {
    const standing = outline.steps[number - 1]?.standing;
    const mark = element(standing ? `span.tl-mark.tl-${standing.status}` : "span.tl-mark");
    mark.style.left = `${(100 * start) / Math.max(1, stops.length - 1)}%`;
    return mark;
  });
  return element("div.tl-track", {}, element("div.tl-rail", {}, ...marks), slider);
}

/** What a position is, and the name of its pass or rule. */
function captionOf(outline, [number, rewrite]) {
  if (number === null) {
    const rewrites = outline.steps.reduce((sum, step) => sum + step.rewrites.length, 0);
    return ["All passes", "", tally(rewrites, "rewrite")];
  }
  const step = outline.steps[number];
  if (rewrite === null) {
    const remark = step.rewrites.length ? tally(step.rewrites.length, "rewrite") : "";
    return [`Pass ${number + 1} of ${outline.steps.length}`, step.name, remark];
  }
  const rule = step.rules[step.rewrites[rewrite]];
  return [`Rewrite ${numeral(rewrite + 1)} of ${numeral(step.rewrites.length)}`, rule, ""];
}

/** A button for each of a step's busiest rules, and a menu of the others. Either calls `jump` with the rule. */
function ruleButtons(step, jump) {
  const uses = step.rules.map((name, rule) => ({ name, rule, count: 0 }));
  for (const rule of step.rewrites) uses[rule].count++;
  uses.sort((a, b) => b.count - a.count);
  const buttons = uses.slice(0, MOST_RULES).map(({ name, rule, count }) => {
    const properties = { type: "button", title: `Next use of ${name}`, value: rule, onclick: () => jump(rule) };
    return element("button.tl-rule", properties, element("span.tl-muted", {}, `${numeral(count)} × `), name);
  });
  const others = uses.slice(MOST_RULES).map(({ name, rule, count }) => new Option(`${count} × ${name}`, rule));
  if (!others.length) return buttons;
  const menu = element("select.tl-rule", { ariaLabel: "Other rules" }, new Option(`${others.length} more`), ...others);
  menu.onchange = () => {
    jump(Number(menu.value));
    menu.selectedIndex = 0;
  };
  return [...buttons, menu];
}

/**
 * Fills `root` with a stepper, and gives the function that moves it to a position.
 *
 * The controls follow the user at once. The picture comes from `change(position)`, which resolves to HTML. It is called
 * for one position at a time, and never for those that the user passed meanwhile.
 */
export function mountStepper(root, outline, change, alert = "") {
  const stops = new Stops(outline.steps);
  let index = null;

  const moves = {
    ArrowLeft: () => index - 1,
    ArrowRight: () => index + 1,
    ArrowUp: () => stops.passBefore(index),
    ArrowDown: () => stops.passAfter(index),
    Home: () => 0,
    End: () => stops.length - 1,
  };
  const arrows = [
    ["«", "Previous pass (↑)", moves.ArrowUp],
    ["‹", "Previous rewrite (←)", moves.ArrowLeft],
    ["›", "Next rewrite (→)", moves.ArrowRight],
    ["»", "Next pass (↓)", moves.ArrowDown],
  ].map(([sign, title, move]) => ({ move, arrow: button(sign, title, () => go(move())) }));

  const slider = element("input", { type: "range", min: 0, max: stops.length - 1, ariaLabel: "Position" });
  slider.oninput = () => go(slider.valueAsNumber);
  const cards = passCards(outline, stops, go);
  const passes = element("div.tl-passes", {}, ...cards);
  const caption = element("div.tl-caption", { ariaLive: "polite" });
  const rules = element("div.tl-rules");
  const stage = element("div.tl-stage");
  const failure = outline.failure && element("div.tl-alert", { role: "alert" }, outline.failure.error);
  if (failure) {
    const card = passCard(outline.failure.name, "failed", null);
    card.classList.add("tl-failed");
    passes.append(Object.assign(card, { disabled: true }));
  }
  const controls = [element("div.tl-arrows", {}, ...arrows.map(({ arrow }) => arrow)), track(outline, stops, slider)];
  root.classList.add("tl-stepper");
  root.append(passes, failure || "", element("div.tl-toolbar", {}, ...controls), caption, rules, alert, stage);

  root.tabIndex = 0;
  root.onkeydown = (event) => {
    if (!(event.key in moves) || event.altKey || event.ctrlKey || event.metaKey) return;
    if (event.target instanceof HTMLSelectElement) return;
    event.preventDefault();
    event.stopPropagation();
    go(moves[event.key]());
  };

  const draw = latest(async (wanted) => {
    const html = await change(stops.positionAt(wanted));
    const picture = element("div", { innerHTML: html ?? "" }); // The kernel has escaped the program's text.
    // An image has no height until it is decoded, and the text below it would jump.
    await Promise.allSettled(Array.from(picture.querySelectorAll("img"), (image) => image.decode()));
    stage.replaceChildren(picture);
    stage.ariaBusy = wanted !== index;
  });

  function nextUse(rule) {
    const [number, rewrite] = stops.positionAt(index);
    const { rewrites } = outline.steps[number];
    const later = rewrites.indexOf(rule, (rewrite ?? -1) + 1);
    go(stops.indexOf([number, later < 0 ? rewrites.indexOf(rule) : later]));
  }

  function enter(number) {
    const current = cards[number === null ? 0 : number + 1];
    for (const card of cards) card.ariaCurrent = card === current;
    passes.scrollLeft = current.offsetLeft - (passes.clientWidth - current.offsetWidth) / 2;
    if (rules.contains(document.activeElement)) root.focus({ preventScroll: true });
    const step = outline.steps[number];
    rules.replaceChildren(...(step?.rules.length > 1 ? ruleButtons(step, nextUse) : []));
  }

  function go(wanted) {
    if (wanted === index || wanted < 0 || wanted >= stops.length) return;
    const [number, rewrite] = stops.positionAt(wanted);
    if (index === null || stops.positionAt(index)[0] !== number) enter(number);
    slider.value = index = wanted;
    root.style.setProperty("--tl-progress", `${(100 * index) / Math.max(1, stops.length - 1)}%`);
    // Not `disabled`, which would drop the keyboard's focus.
    for (const { arrow, move } of arrows) arrow.ariaDisabled = move() === index || move() < 0 || move() >= stops.length;

    const [what, name, remark] = captionOf(outline, [number, rewrite]);
    slider.ariaValueText = `${what} ${name}`;
    caption.replaceChildren(
      element("strong", {}, what),
      element("span.tl-caption-name", { title: name }, name),
      element("span.tl-muted", {}, remark),
    );
    const rule = outline.steps[number]?.rewrites[rewrite];
    for (const each of rules.querySelectorAll("button")) each.ariaCurrent = Number(each.value) === rule;
    stage.ariaBusy = true;
    draw(index);
  }

  return (position) => go(stops.indexOf(position));
}

function renderStepper({ model, el }) {
  const root = el.appendChild(element("div", { hidden: true }));
  const { ask, alert, close } = connect(model, root);

  async function change(position) {
    if (String(position) !== String(model.get("position"))) {
      model.set("position", position);
      model.save_changes();
    }
    const html = await ask("change", { position });
    root.hidden = false;
    markRendered(root);
    return html;
  }

  if (!model.get("_outline")) {
    const stage = element("div.tl-stage");
    root.append(alert, stage);
    change([null, null]).then((html) => (stage.innerHTML = html ?? ""));
    return close;
  }
  const moveTo = mountStepper(root, model.get("_outline"), change, alert);
  const follow = () => moveTo(model.get("position"));
  model.on("change:position", follow);
  follow();
  return () => {
    model.off("change:position", follow);
    close();
  };
}

export default { render: renderStepper };
