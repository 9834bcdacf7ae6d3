// A diagram that pans and zooms.

import { button, element } from "./base.js";

const NATURAL_SCALE = 1.25; // Pixels to the point.
const READABLE_SCALE = 0.85;
const MARGIN = 16;

const clamp = (number, low, high) => Math.min(Math.max(number, low), high);

/** The minus sign on the corner of a frame. */
function closer(frame) {
  const make = (tag, attributes) => {
    const made = document.createElementNS(frame.namespaceURI, tag);
    for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
    return made;
  };
  const { x, y } = frame.getBBox();
  const sign = make("g", { class: "tl-closer", transform: `translate(${x + 2} ${y + 2})` });
  sign.append(make("circle", { r: 5 }), make("path", { d: "M-2.5 0h5" }));
  return sign;
}

export class Canvas {
  /** `onPick(id)` hears of a click that was no drag: on a part of the diagram, or with null beside it. */
  constructor(onPick) {
    this.sheet = element("div.tl-sheet");
    this.viewport = element("div.tl-viewport", { tabIndex: 0, ariaLabel: "Dataflow graph" }, this.sheet);
    const controls = element(
      "div.tl-zoom",
      {},
      button("+", "Zoom in", () => this.zoom(1.3)),
      button("−", "Zoom out", () => this.zoom(1 / 1.3)),
      button("Fit", "Fit", () => this.fit()),
    );
    this.element = element("div.tl-canvas", {}, this.viewport, controls);
    this.parts = new Map();
    this.camera = { x: 0, y: 0, scale: 1 };
    this.size = { width: 1, height: 1 };
    this.listen(onPick);
  }

  listen(onPick) {
    const { viewport } = this;
    let grip = null;
    let dragged = false;
    viewport.onpointerdown = (event) => {
      grip = event.button === 0 ? { x: event.clientX, y: event.clientY, camera: this.camera } : null;
      dragged = false;
    };
    viewport.onpointermove = (event) => {
      if (!grip || !event.buttons) return;
      const [dx, dy] = [event.clientX - grip.x, event.clientY - grip.y];
      if (!dragged && Math.hypot(dx, dy) < 4) return;
      dragged = true;
      viewport.setPointerCapture(event.pointerId);
      this.move({ x: grip.camera.x + dx, y: grip.camera.y + dy });
    };
    viewport.onpointerup = () => (grip = null);
    viewport.onclick = (event) => dragged || onPick(event.target.closest("[data-part]")?.dataset.part ?? null);
    // Until the diagram has been clicked, the wheel belongs to the notebook.
    const wheel = (event) => {
      const zooming = event.ctrlKey || event.metaKey;
      if (!zooming && !viewport.matches(":focus")) return;
      event.preventDefault();
      const frame = viewport.getBoundingClientRect();
      const factor = Math.exp(-clamp(event.deltaY, -30, 30) / 130);
      if (zooming) this.zoom(factor, event.clientX - frame.x, event.clientY - frame.y);
      else this.move({ x: this.camera.x - event.deltaX, y: this.camera.y - event.deltaY });
    };
    viewport.addEventListener("wheel", wheel, { passive: false });
  }

  /** Takes Graphviz's SVG. The ids of its parts become `data-part`, since a page may hold many diagrams. */
  draw(text) {
    this.parts.clear();
    if (!text) return this.sheet.replaceChildren();
    const svg = new DOMParser().parseFromString(text, "image/svg+xml").documentElement;
    const { width, height } = svg.viewBox.baseVal;
    this.size = { width, height };
    for (const title of svg.querySelectorAll("title")) title.remove();
    for (const part of svg.querySelectorAll("[id]")) {
      if (part.matches(".node, .cluster, .edge")) this.parts.set((part.dataset.part = part.id), part);
      part.removeAttribute("id");
    }
    svg.setAttribute("width", width);
    svg.setAttribute("height", height);
    this.sheet.replaceChildren(svg);
    const frames = [...svg.querySelectorAll(".cluster")];
    frames.map(closer).forEach((made, number) => frames[number].append(made));
  }

  /** Gives the class to these parts, and to no others. */
  mark(name, ids) {
    for (const part of this.sheet.querySelectorAll(`.${name}`)) part.classList.remove(name);
    for (const id of ids) this.parts.get(id)?.classList.add(name);
  }

  /** Some of the diagram always stays in sight. */
  move(change) {
    const { x, y, scale } = { ...this.camera, ...change };
    this.camera = {
      x: clamp(x, 60 - this.size.width * scale, this.viewport.clientWidth - 60),
      y: clamp(y, 60 - this.size.height * scale, this.viewport.clientHeight - 60),
      scale,
    };
    this.sheet.style.transform = `translate(${this.camera.x}px, ${this.camera.y}px) scale(${scale})`;
  }

  get fittingScale() {
    const across = (this.viewport.clientWidth - 2 * MARGIN) / this.size.width;
    return clamp(Math.min(across, (this.viewport.clientHeight - 2 * MARGIN) / this.size.height), 0.01, NATURAL_SCALE);
  }

  /** The point (x, y) of the viewport stays where it is. */
  zoom(factor, x = this.viewport.clientWidth / 2, y = this.viewport.clientHeight / 2) {
    const { camera } = this;
    const scale = clamp(camera.scale * factor, Math.min(this.fittingScale, 0.3), 4);
    const growth = scale / camera.scale;
    this.move({ x: x - (x - camera.x) * growth, y: y - (y - camera.y) * growth, scale });
  }

  /** All of the diagram, or its top if that would take a scale below `least`. */
  fit(least = 0) {
    const scale = Math.max(this.fittingScale, least);
    const x = (this.viewport.clientWidth - this.size.width * scale) / 2;
    this.move({ x, y: Math.max(MARGIN, (this.viewport.clientHeight - this.size.height * scale) / 2), scale });
  }

  /** The view of a diagram that is new: whole if it can be read so, and otherwise around the part. */
  frame(id) {
    this.fit(this.fittingScale < READABLE_SCALE * 0.8 ? 1 : 0);
    this.reveal(id);
  }

  /** The middle of a part's top edge, on the screen. */
  placeOf(id) {
    const box = this.parts.get(id).getBoundingClientRect();
    return { x: box.x + box.width / 2, y: box.y };
  }

  /** After a group has opened or closed: all of the diagram if it can be read so, or else the group where it was. */
  keep(id, place) {
    if (this.fittingScale >= READABLE_SCALE || !this.parts.has(id)) return this.frame(id);
    const now = this.placeOf(id);
    this.move({ x: this.camera.x + place.x - now.x, y: this.camera.y + place.y - now.y });
    this.reveal(id);
  }

  /** Brings a part into sight, if it is not. One that is too tall shows its top. */
  reveal(id) {
    if (!this.parts.has(id)) return;
    if (this.camera.scale < READABLE_SCALE * 0.6) this.zoom(READABLE_SCALE / this.camera.scale);
    const box = this.parts.get(id).getBoundingClientRect();
    const frame = this.viewport.getBoundingClientRect();
    let { x, y } = this.camera;
    if (box.left < frame.left || box.right > frame.right) x += frame.x + (frame.width - box.width) / 2 - box.x;
    if (box.top < frame.top || box.bottom > frame.bottom - MARGIN) {
      y += frame.y + Math.max(MARGIN, (frame.height - box.height) / 2) - box.y;
    }
    this.move({ x, y });
  }
}
