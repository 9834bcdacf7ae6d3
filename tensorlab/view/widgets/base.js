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

/**
 * Joins a view to its Python object.
 *
 * `ask(name, arguments)` resolves to what `answer_name` returns. If that raises, the error appears in the element
 * `alert`, which the view must place, and the promise resolves to `undefined`. The error stays until that question
 * gets an answer. While a question is open, `root` has the class `tl-busy`. Call `close` when the view goes.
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
    const id = `${view}-${asked++}`;
    root.classList.add("tl-busy");
    return new Promise((resolve) => {
      waiting.set(id, { name, resolve });
      model.send({ id, ask: name, arguments: parameters });
    });
  }

  model.on("msg:custom", hear);
  return { ask, alert, close: () => model.off("msg:custom", hear) };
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
  root.dataset.lmSuppressShortcuts = "true"; // Or keys pressed in the widget would also command the notebook.
}
