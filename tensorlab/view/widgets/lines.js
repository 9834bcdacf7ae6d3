// A program's text, of which only the lines in sight are fetched and are in the document.

import { element, latest } from "./base.js";

const LINE_HEIGHT = 18;
const PAGE = 50;

export class Lines {
  /** `fetch(start, stop)` resolves to `{html, mark}` for each of those lines. */
  constructor(fetch, onPick) {
    this.fetch = fetch;
    this.rows = element("div.tl-rows");
    this.spacer = element("div", {}, this.rows);
    this.element = element("div.tl-lines.tl-code", { tabIndex: 0, ariaLabel: "Program text" }, this.spacer);
    this.fill = latest(() => this.fillWindow());
    this.element.onscroll = () => this.fill();
    this.rows.onclick = (event) => {
      const row = event.target.closest(".tl-line");
      if (row && getSelection().isCollapsed) onPick(Number(row.dataset.line));
    };
    this.count = 0;
    this.chosen = null;
  }

  /** Forgets what was fetched. */
  reset(count) {
    this.count = count;
    this.window = null;
    this.spacer.style.height = `${count * LINE_HEIGHT}px`;
    this.element.style.setProperty("--tl-digits", String(count).length);
  }

  async fillWindow() {
    const { scrollTop, clientHeight } = this.element;
    const start = Math.max(0, Math.floor(scrollTop / LINE_HEIGHT / PAGE) - 1) * PAGE;
    const stop = Math.min(this.count, (Math.ceil((scrollTop + clientHeight) / LINE_HEIGHT / PAGE) + 1) * PAGE);
    if (this.window === `${start}:${stop}`) return;
    this.window = `${start}:${stop}`;
    const rows = ((await this.fetch(start, stop)) ?? []).map(({ html, mark }, offset) => {
      const row = element("div.tl-line", { innerHTML: html }); // The kernel escaped it as it coloured it.
      Object.assign(row.dataset, { line: start + offset, number: start + offset + 1, mark });
      return row;
    });
    this.rows.style.top = `${start * LINE_HEIGHT}px`;
    this.rows.replaceChildren(...rows);
    this.paint();
  }

  /** Marks a line, or none, and scrolls to it if it is out of sight. */
  choose(line) {
    this.chosen = line;
    const { scrollTop, clientHeight } = this.element;
    const top = line * LINE_HEIGHT;
    if (line !== null && (top < scrollTop || top + 2 * LINE_HEIGHT > scrollTop + clientHeight)) {
      this.element.scrollTo({ top: top - clientHeight / 2 + LINE_HEIGHT, left: 0 });
    }
    this.paint();
    return this.fill();
  }

  paint() {
    for (const row of this.rows.children) row.classList.toggle("tl-chosen", Number(row.dataset.line) === this.chosen);
  }
}
