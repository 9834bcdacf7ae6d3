/** Showing a widget's static picture until the widget has drawn itself, and for good if it is closed or has no kernel. */

import type { NotebookPanel } from "@jupyterlab/notebook";
import type { IRenderMime } from "@jupyterlab/rendermime";
import { Panel } from "@lumino/widgets";

/** Only tensorlab's widgets have this type in their bundles, so other widgets never come here. */
const OUR_WIDGET = "application/vnd.tensorlab.widget+json";
const ANY_WIDGET = "application/vnd.jupyter.widget-view+json";

/** The lowest rank wins, and that of ipywidgets is -10. */
const RANK = -100;

/** Out of sight but of full width, so that the widget can measure itself. */
const BACKSTAGE = "height: 0; overflow: hidden; visibility: hidden";

class PictureOrWidget extends Panel implements IRenderMime.IRenderer {
  private observer?: MutationObserver;

  constructor(private readonly notebook: NotebookPanel) {
    super();
    this.addClass("tl-fallback");
  }

  async renderModel(model: IRenderMime.IMimeModel): Promise<void> {
    this.observer?.disconnect();
    [...this.widgets].forEach((child) => child.dispose());
    const picture = this.add("text/html");
    picture.node.style.paddingRight = "0";
    await picture.renderModel(model);
    // Not awaited: the answer may have to wait for a busy kernel, or never come.
    void this.replaceWhenLive(picture, model);
  }

  dispose(): void {
    this.observer?.disconnect();
    super.dispose();
  }

  private add(type: string): IRenderMime.IRenderer {
    const renderer = this.notebook.content.rendermime.createRenderer(type);
    this.addWidget(renderer);
    return renderer;
  }

  private async replaceWhenLive(picture: IRenderMime.IRenderer, model: IRenderMime.IMimeModel): Promise<void> {
    const view = model.data[ANY_WIDGET] as { model_id: string } | undefined;
    if (!view || !(await this.kernelHas(view.model_id)) || picture.isDisposed) return;
    if (!this.notebook.content.rendermime.getFactory(ANY_WIDGET)) return;
    const widget = this.add(ANY_WIDGET);
    widget.node.style.cssText = BACKSTAGE;
    this.observer = new MutationObserver(() => {
      if (widget.node.querySelector(".tl-widget")) {
        widget.node.style.cssText = "";
        picture.dispose();
      } else if (picture.isDisposed) {
        void this.renderModel(model); // Closing a widget removes its view.
      }
    });
    this.observer.observe(widget.node, { subtree: true, childList: true, attributeFilter: ["class"] });
    await widget.renderModel(model);
  }

  /** Asking first spares the widget manager a search that would end in an error. A model's id is its comm's. */
  private async kernelHas(id: string): Promise<boolean> {
    const session = this.notebook.sessionContext;
    await session.ready;
    const kernel = session.session?.kernel;
    if (!kernel) return false;
    if (kernel.hasComm(id)) return true;
    // A page that was reloaded does not know its comms yet. The request fails if the kernel stops meanwhile.
    const reply = await kernel.requestCommInfo({ target_name: "jupyter.widget" }).catch(() => null);
    return reply?.content.status === "ok" && id in reply.content.comms;
  }
}

/** Each notebook has its own renderers, since the one for widgets belongs to a kernel. */
export function addFallback(notebook: NotebookPanel): void {
  // As an unsafe renderer it is skipped in an untrusted notebook, which then shows the sanitised picture by itself.
  const factory = { safe: false, mimeTypes: [OUR_WIDGET], createRenderer: () => new PictureOrWidget(notebook) };
  notebook.content.rendermime.addFactory(factory, RANK);
}
