/** The plugins that tensorlab adds to JupyterLab. */

import type { JupyterFrontEnd, JupyterFrontEndPlugin } from "@jupyterlab/application";
import { EditorExtensionRegistry, IEditorExtensionRegistry, IEditorLanguageRegistry } from "@jupyterlab/codemirror";
import { CompletionProviderManager, CONTEXT_PROVIDER_ID, ICompletionProviderManager } from "@jupyterlab/completer";

import { cellLanguage, isMagicCell } from "./cells";
import { addFallback } from "./fallback";
import { LANGUAGES } from "./languages";

const files: JupyterFrontEndPlugin<void> = {
  id: "jupyterlab-tensorlab:files",
  description: "Highlights .mlir and .toy files.",
  autoStart: true,
  requires: [IEditorLanguageRegistry],
  activate(app: JupyterFrontEnd, languages: IEditorLanguageRegistry) {
    for (const [name, { displayName, support }] of Object.entries(LANGUAGES)) {
      const mime = `text/x-${name}`;
      if (languages.findByMIME(mime)) continue; // Another extension's. Adding it again would throw.
      languages.addLanguage({ name, displayName, mime, extensions: [name], support });
      app.docRegistry.addFileType({ name, displayName, mimeTypes: [mime], extensions: [`.${name}`] });
    }
  },
};

const cells: JupyterFrontEndPlugin<void> = {
  id: "jupyterlab-tensorlab:cells",
  description: "Highlights %%tensorir cells.",
  autoStart: true,
  requires: [IEditorExtensionRegistry],
  activate(_: JupyterFrontEnd, extensions: IEditorExtensionRegistry) {
    extensions.addExtension({
      name: "jupyterlab-tensorlab:cell-language",
      factory: ({ model: { sharedModel } }) =>
        "cell_type" in sharedModel && sharedModel.cell_type === "code"
          ? EditorExtensionRegistry.createImmutableExtension(cellLanguage(sharedModel.getSource()))
          : null,
    });
  },
};

const completion: JupyterFrontEndPlugin<void> = {
  id: "jupyterlab-tensorlab:completion",
  description: "Keeps the editor from adding every word of a %%tensorir cell to what the kernel offers.",
  autoStart: true,
  optional: [ICompletionProviderManager],
  activate(app: JupyterFrontEnd, manager: ICompletionProviderManager | null) {
    void app.restored.then(() => {
      const words = manager instanceof CompletionProviderManager && manager.getProviders().get(CONTEXT_PROVIDER_ID);
      if (!words) return;
      const isApplicable = words.isApplicable.bind(words);
      words.isApplicable = async (context) =>
        !isMagicCell(context.editor?.model.sharedModel.getSource() ?? "") && isApplicable(context);
    });
  },
};

const fallback: JupyterFrontEndPlugin<void> = {
  id: "jupyterlab-tensorlab:fallback",
  description: "Shows a picture in place of a tensorlab widget that has no kernel.",
  autoStart: true,
  activate(app: JupyterFrontEnd) {
    app.docRegistry.addWidgetExtension("Notebook", { createNew: addFallback });
  },
};

export default [files, cells, completion, fallback];
