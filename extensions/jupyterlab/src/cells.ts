/** Giving a `%%tensorir` cell the language that its first line names, in place of Python. */

import { LanguageSupport } from "@codemirror/language";
import { Compartment, EditorState, Extension, Prec, Text } from "@codemirror/state";

import { LANGUAGES } from "./languages";

const MAGIC = /^\s*%%tensorir(?:\s|$)/;
const IS_TOY = /^(?:(?!\s#).)*\s--lang(?:=|\s+)["']?toy\b/;

/** IPython allows blank lines above a magic. */
function firstLine(text: Text) {
  let line = text.line(1);
  while (!line.text.trim() && line.number < text.lines) line = text.line(line.number + 1);
  return line;
}

export function isMagicCell(source: string): boolean {
  return MAGIC.test(source);
}

function languageOf(text: Text): LanguageSupport | null {
  const line = firstLine(text).text;
  return isMagicCell(line) ? LANGUAGES[IS_TOY.test(line) ? "toy" : "mlir"].support : null;
}

/** Commenting out the magic itself makes the cell Python, so only Python's mark can be toggled back. */
const magicComment = EditorState.languageData.of((state, position) =>
  position <= firstLine(state.doc).to ? [{ commentTokens: { line: "#" } }] : [],
);

/** For the editor of a code cell that starts out with this source. */
export function cellLanguage(source: string): Extension {
  const compartment = new Compartment();
  const use = (language: LanguageSupport | null) => (language ? Prec.highest([magicComment, language]) : []);
  return [
    compartment.of(use(languageOf(Text.of(source.split("\n"))))),
    EditorState.transactionExtender.of(({ docChanged, startState, newDoc }) => {
      if (!docChanged) return null;
      const language = languageOf(newDoc);
      return language === languageOf(startState.doc) ? null : { effects: compartment.reconfigure(use(language)) };
    }),
  ];
}
