// The playground: a list of passes, an editor, and the result. The kernel runs the passes whenever either changes.

import { connect, element, latest, markRendered } from "./base.js";

const PAUSE_MS = 200;
const LINE_HEIGHT = 18;
const COLOURED_WIDTH = 1000;

// The kernel's colouring would lag behind the keys, so the editor has a simpler one of its own.
const TOKENS = new RegExp(
  [
    /(?<comment>\/\/.*|#(?: .*|$))/,
    /(?<value>%[\w$.#-]+)/,
    /(?<symbol>[@^][\w$.]+)/,
    /(?<literal>"(?:[^"\\]|\\.)*"?|-?\b\d(?:e[-+]|[\w.])*|\b(?:true|false)\b)/,
    /(?<type>\b(?:tensor|memref|vector|complex)<[^<>]*>|\b(?:[su]?i\d+|b?f\d+|index)\b|![\w.]+)/,
    /(?<op>\b[a-z_]\w*\.[\w.]+|\b(?:module|return|call|def|var|struct)\b)/,
    /\w+|\s+|[^]/,
  ]
    .map((pattern) => pattern.source)
    .join("|"),
  "g",
);

function coloured(line) {
  const start = Array.from(line.slice(0, COLOURED_WIDTH).matchAll(TOKENS), ({ 0: token, groups }) => {
    const kind = Object.keys(groups).find((name) => groups[name]);
    return kind ? element(`span.tl-token-${kind}`, {}, token) : token;
  });
  return [...start, line.slice(COLOURED_WIDTH)];
}

/** A transparent text area over a coloured copy of the lines that are in sight. */
class Editor {
  constructor(onedit) {
    const properties = { wrap: "off", spellcheck: false, autocapitalize: "off", ariaLabel: "Program" };
    this.area = element("textarea.tl-code", properties);
    this.copy = element("div.tl-copy.tl-code", { ariaHidden: true });
    this.gutter = element("div.tl-gutter.tl-code", { ariaHidden: true });
    this.element = element("div.tl-editor", {}, this.gutter, element("div.tl-layers", {}, this.copy, this.area));
    this.lines = [];
    this.place = null;
    this.area.onscroll = () => this.paint();
    this.area.onkeydown = (event) => this.keepIndentation(event);
    this.area.oninput = () => {
      this.read();
      onedit();
    };
    new ResizeObserver(() => this.paint()).observe(this.area);
  }

  setText(text) {
    if (text !== this.area.value) this.area.value = text;
    this.read();
  }

  read() {
    this.lines = this.area.value.split("\n");
    this.paint();
  }

  /** Marks the line of an error at `[line, column]`, or none. */
  blame(place) {
    this.place = place;
    this.paint();
  }

  goToError() {
    if (!this.place) return;
    const [line, column] = this.place;
    const offset = this.lines.slice(0, line - 1).reduce((sum, text) => sum + text.length + 1, column - 1);
    this.area.focus();
    this.area.setSelectionRange(offset, offset);
    this.area.scrollTop = line * LINE_HEIGHT - this.area.clientHeight / 2;
  }

  keepIndentation(event) {
    if (event.key !== "Enter" || event.isComposing) return;
    const before = this.area.value.slice(0, this.area.selectionStart);
    const line = before.slice(before.lastIndexOf("\n") + 1);
    const indent = line.match(/^[ \t]*/)[0] + (line.endsWith("{") ? "  " : "");
    // No other way of inserting text keeps the browser's undo.
    if (document.execCommand("insertText", false, `\n${indent}`)) event.preventDefault();
  }

  paint() {
    const { scrollTop, scrollLeft, clientHeight } = this.area;
    const first = Math.max(0, Math.floor(scrollTop / LINE_HEIGHT) - 1);
    const lines = this.lines.slice(first, first + clientHeight / LINE_HEIGHT + 3);
    const row = (number) => (first + number + 1 === this.place?.[0] ? "div.tl-blamed" : "div");
    this.copy.replaceChildren(...lines.map((line, number) => element(row(number), {}, ...coloured(line))));
    this.gutter.replaceChildren(...lines.map((_, number) => element(row(number), {}, first + number + 1)));
    this.copy.style.marginTop = this.gutter.style.marginTop = `${first * LINE_HEIGHT - scrollTop}px`;
    this.copy.style.marginLeft = `${-scrollLeft}px`;
  }
}

/** The passes as a row of chips. `save` gets the new list after each change. */
class PassList {
  constructor(save) {
    this.element = element("div.tl-chips");
    this.save = save;
    this.stages = [];
    this.dragged = null;
  }

  show(stages) {
    this.stages = stages;
    this.element.replaceChildren(...stages.map((stage, number) => this.chip(stage, number)));
  }

  showRemarks(remarks) {
    this.element.querySelectorAll(".tl-remark").forEach((remark, number) => {
      remark.textContent = remarks[number] ?? "";
      remark.closest(".tl-chip").classList.toggle("tl-failed-chip", remarks[number] === "failed");
    });
  }

  /** The chips are made anew, so the keyboard's focus goes to the same control of chip `number`. */
  change(stages, number, control) {
    this.save(stages);
    this.element.children[number]?.querySelector(control).focus();
  }

  move(from, to, control = "input") {
    if (to < 0 || to >= this.stages.length || to === from) return;
    this.change(this.stages.toSpliced(from, 1).toSpliced(to, 0, this.stages[from]), to, control);
  }

  chip(stage, number) {
    const action = (name, sign, title, onclick) =>
      element(`button.${name}`, { type: "button", title, ariaLabel: `${title}: ${stage.name}`, onclick }, sign);
    const onchange = () => this.change(this.stages.with(number, { ...stage, on: !stage.on }), number, "input");
    const label = element(
      "label",
      { title: stage.name },
      element("input", { type: "checkbox", checked: stage.on, onchange }),
      element("span.tl-chip-name", {}, stage.name),
      element("span.tl-remark.tl-answer"),
    );
    const dragging = {
      draggable: true,
      ondragstart: (event) => {
        event.dataTransfer.setData("text/x-pass", stage.name);
        this.dragged = number;
      },
      ondragend: () => (this.dragged = null),
      ondragover: (event) => {
        if (this.dragged !== null) event.preventDefault();
      },
      ondrop: (event) => {
        event.preventDefault();
        const from = this.dragged;
        this.dragged = null;
        this.move(from, number);
      },
    };
    return element(
      stage.on ? "div.tl-chip" : "div.tl-chip.tl-off",
      dragging,
      label,
      action("tl-earlier", "‹", "Run earlier", () => this.move(number, number - 1, ".tl-earlier")),
      action("tl-later", "›", "Run later", () => this.move(number, number + 1, ".tl-later")),
      action("tl-remove", "×", "Remove", () => this.change(this.stages.toSpliced(number, 1), number, ".tl-remove")),
    );
  }
}

/** A field that suggests passes. What is typed may have options, so only Enter adds it. */
function passField(offers, add) {
  const list = element("datalist", { id: `tl-offers-${Math.random().toString(36).slice(2)}` });
  const field = element("input.tl-input.tl-add", { placeholder: "Add a pass ⏎", ariaLabel: "Add a pass" });
  field.setAttribute("list", list.id);
  field.onfocus = async () => {
    list.replaceChildren(...((await offers()) ?? []).map(([name, summary]) => new Option(summary, name)));
  };
  field.onkeydown = (event) => {
    if (event.key !== "Enter" || !field.value.trim()) return;
    add(field.value.trim());
    field.value = "";
  };
  return [field, list];
}

function pane(title, remark, content) {
  const heading = element("div.tl-column-title", {}, element("strong", {}, title), remark);
  return element("div.tl-column", {}, heading, content);
}

function renderPlayground({ model, el }) {
  const root = el.appendChild(element("div.tl-playground", { hidden: true }));
  const { ask, alert, close } = connect(model, root);

  let shown = null; // The answer that is on the page.

  /** From the first key until the kernel has run just what the editor and the list hold, the result is not theirs. */
  function markOutdated() {
    const isCurrent = shown?.text === model.get("text") && shown.stages === JSON.stringify(model.get("_stages"));
    root.classList.toggle("tl-outdated", pause !== null || !isCurrent);
  }

  // ipywidgets has one update on its way at a time, and merges those that follow, so runs cannot queue up.
  function save(name, value) {
    model.set(name, value);
    model.save_changes();
    markOutdated();
  }

  let pause = null; // Set while the user is typing.
  const editor = new Editor(() => {
    clearTimeout(pause);
    pause = setTimeout(() => {
      pause = null;
      save("text", editor.area.value);
    }, PAUSE_MS);
    markOutdated();
  });
  const passes = new PassList((stages) => save("_stages", stages));
  const field = passField(
    () => ask("offers"),
    (name) => save("_stages", [...passes.stages, { name, on: true }]),
  );
  const problem = element("div.tl-alert.tl-problem.tl-answer", { hidden: true, role: "alert" });
  problem.onclick = () => editor.goToError();
  const sizes = element("span.tl-muted.tl-answer");
  const result = element("div.tl-result.tl-code.tl-answer", { tabIndex: 0 });
  const change = element("div.tl-change.tl-answer");
  const panes = element("div.tl-columns", {}, pane("Program", "", editor.element), pane("Result", sizes, result));
  root.append(element("div.tl-toolbar", {}, passes.element, ...field), panes, problem, alert, change);

  // HTML comes from the kernel, which has escaped the program's text.
  const refresh = latest(async () => {
    const run = model.get("_runs");
    const answer = await ask("result");
    root.hidden = false;
    markRendered(root);
    if (!answer) return;
    shown = { text: answer.text, stages: JSON.stringify(answer.stages) };
    markOutdated();
    // A remark goes by its place in the list, so one about another list would land on the wrong pass.
    if (shown.stages === JSON.stringify(passes.stages)) passes.showRemarks(answer.remarks);
    editor.blame(answer.place);
    problem.hidden = !answer.error;
    problem.textContent = answer.error ?? "";
    root.classList.toggle("tl-stale", Boolean(answer.error));
    sizes.textContent = answer.error && answer.sizes ? "the last good one" : (answer.sizes ?? "");
    result.innerHTML = answer.html ?? "";
    if (run === model.get("_runs")) change.innerHTML = (await ask("change")) ?? "";
  });

  const listeners = Object.entries({
    "change:text": () => editor.setText(model.get("text")),
    "change:_stages": () => passes.show(model.get("_stages")),
    "change:_runs": () => refresh(),
  });
  for (const [event, listener] of listeners) {
    model.on(event, listener);
    listener();
  }
  panes.style.height = `${Math.min(Math.max(editor.lines.length + 5, 11), 24) * LINE_HEIGHT}px`;
  return () => {
    clearTimeout(pause);
    for (const [event, listener] of listeners) model.off(event, listener);
    close();
  };
}

export default { render: renderPlayground };
