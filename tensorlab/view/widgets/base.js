// What the widgets' scripts share: making elements, and asking the kernel.

/** An element. Strings among the children become text, never markup. `element("div.a.b", {title: "t"}, "text")`. */
export function element(selector, properties = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const made = Object.assign(document.createElement(tag), properties);
  made.classList.add(...classes);
  made.append(...children.filter((child) => child || child === 0));
  return made;
}

export function button(label, title, onclick) {
  return element("button.tl-button", { type: "button", title, ariaLabel: title, onclick }, label);
}

const GONE = ["starting", "restarting", "autorestarting", "dead"]; // A kernel in these states has no widgets.
const INPUT_EVENTS = ["click", "pointerdown", "wheel", "dragstart", "keydown"];

/** Calls `onLoss` when the widget's Python object is gone, and gives the function that ends the watch. */
function watchKernel(model, root, onLoss) {
  // ipywidgets marks its views after a restart only. JupyterLab's kernel also tells of a crash and of a shutdown.
  const kernel = model.widget_manager?.kernel;
  const checkView = () => root.closest(".jupyter-widgets-disconnected") && onLoss();
  const checkStatus = (_, status) => GONE.includes(status) && onLoss();
  model.on("comm_live_update", checkView);
  kernel?.statusChanged?.connect(checkStatus);
  kernel?.disposed?.connect(onLoss);
  queueMicrotask(checkView);
  return () => {
    model.off("comm_live_update", checkView);
    kernel?.statusChanged?.disconnect(checkStatus);
    kernel?.disposed?.disconnect(onLoss);
  };
}

/** Stops a view under a notice. What it shows, and what was typed into it, can still be selected and copied. */
function freeze(root) {
  if (root.classList.contains("tl-frozen")) return;
  const notice = "This widget has stopped, since its kernel was restarted or shut down. Run its cell again.";
  root.prepend(element("div.tl-notice", { role: "status" }, notice));
  root.classList.add("tl-frozen");
  root.hidden = false;
  for (const control of root.querySelectorAll("button, input, select")) control.disabled = true;
  for (const area of root.querySelectorAll("textarea")) area.readOnly = true;
  for (const type of INPUT_EVENTS) root.addEventListener(type, ignoreInput, { capture: true, passive: true });
}

const isSave = (event) => (event.ctrlKey || event.metaKey) && event.key?.toLowerCase() === "s";
const ignoreInput = (event) => isSave(event) || event.stopImmediatePropagation();

/** Keys pressed in a widget would also command the notebook. Only the one that saves it should. */
function claimKey(root, event) {
  // The root alone would not do, since Jupyter's shortcuts match whatever has the focus.
  const path = event.composedPath();
  for (const node of path.slice(0, path.indexOf(root) + 1)) {
    node.toggleAttribute("data-lm-suppress-shortcuts", !isSave(event));
  }
}

/**
 * Joins a view to its Python object.
 *
 * `ask(name, arguments)` resolves to what `answer_name` returns. If that raises, the error appears in the element
 * `alert`, which the view must place, and the promise resolves to `undefined`. The error stays until that question
 * gets an answer. While a question is open, `root` has the class `tl-busy`, which dims what has the class `tl-answer`.
 * When the kernel goes, the view is frozen, and no question is answered any more. Call `close` when the view goes.
 */
export function connect(model, root) {
  const alert = element("div.tl-alert", { hidden: true, role: "alert" });
  const waiting = new Map();
  const view = Math.random().toString(36).slice(2); // Every view of a widget hears every answer.
  let asked = 0;
  let failed = null;

  function hear({ id, answer, error }) {
    if (!waiting.has(id)) return;
    const { name, resolve } = waiting.get(id);
    waiting.delete(id);
    root.classList.toggle("tl-busy", waiting.size > 0);
    if (error) failed = name;
    if (name === failed) Object.assign(alert, { hidden: !error, textContent: error ?? "" });
    resolve(answer);
  }

  function ask(name, parameters = {}) {
    if (root.classList.contains("tl-frozen")) return new Promise(() => {});
    const id = `${view}-${asked++}`;
    root.classList.add("tl-busy");
    return new Promise((resolve) => {
      waiting.set(id, { name, resolve });
      model.send({ id, ask: name, arguments: parameters });
    });
  }

  const onKey = (event) => claimKey(root, event);
  window.addEventListener("keydown", onKey, { capture: true }); // Before Notebook 7, which captures at the document.

  model.on("msg:custom", hear);
  const unwatch = watchKernel(model, root, () => freeze(root));
  function close() {
    model.off("msg:custom", hear);
    window.removeEventListener("keydown", onKey, { capture: true });
    unwatch();
  }
  return { ask, alert, close };
}

/** Wraps an async function so that one call runs at a time. Of those made meanwhile, only the last follows. */
export function latest(work) {
  let running = false;
  let next = null;
  return async (...parameters) => {
    next = parameters;
    if (running) return;
    running = true;
    try {
      while (next) {
        const current = next;
        next = null;
        await work(...current);
      }
    } finally {
      running = false;
    }
  };
}

/** Says that `root` has something to show. Until then, JupyterLab shows the still picture. */
export function markRendered(root) {
  root.classList.add("tl-widget", "mathjax_ignore", "tex2jax_ignore");
}
