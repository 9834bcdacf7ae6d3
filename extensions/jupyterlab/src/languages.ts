/** MLIR and Toy for CodeMirror. A language is a table of patterns, of which the first to match wins. */

import { HighlightStyle, LanguageSupport, StreamLanguage, syntaxHighlighting } from "@codemirror/language";
import { Tag } from "@lezer/highlight";

/** The colours of the views' listings, so that a cell looks like its output. They suit light and dark themes. */
const COLOURS = {
  value: "#2f81d6",
  symbol: "#b8690f",
  op: "#9863e0",
  typeText: "#7d8590",
  constant: "#16917f",
};

/** `comment` and `meta` are CodeMirror's own, which the theme styles. */
type Kind = keyof typeof COLOURS | "comment" | "meta" | null;

/** What a token looks like, its kind, and what must stand before it on its line. */
type Rule = [token: RegExp, kind: Kind, before?: RegExp];

const LINE_START = /^\s*$/;

const MAGIC_LINE: Rule[] = [
  [/^%%tensorir\b/, "meta", LINE_START],
  [/^\s+/, null, /^\s*%%tensorir/],
  [/^#.*/, "comment", /^\s*%%tensorir/],
  [/^--?[a-z]+/, "meta", /^\s*%%tensorir/],
  [/^\S+/, null, /^\s*%%tensorir/],
];

const MLIR: Rule[] = [
  [/^\/\/.*/, "comment"],
  [/^%[\w$.-]+(?:[#:]\d+)?/, "value"],
  [/^@(?:[\w$.]+|"(?:[^"\\]|\\.)*"?)|^\^[\w$.-]+/, "symbol"],
  [/^"\w+\.[\w.]+"(?=\()/, "op"],
  [/^"(?:[^"\\]|\\.)*"?/, "constant"],
  [/^(?:tensor|memref|vector|complex|tuple)<(?:[^<>]|<[^<>]*>)*>?/, "typeText"],
  [/^(?:[su]?i\d+|[bt]?f\d+\w*|index|none)\b|^![\w.]+/, "typeText"],
  [/^-?(?:0x[\dA-Fa-f]+|\d+(?:\.\d*)?(?:[eE][-+]?\d+)?)|^(?:true|false)\b/, "constant"],
  [/^[\w.]+(?=\s*=)/, null],
  [/^[a-z_]\w*\.[\w.]+|^(?:call|return)\b/, "op"],
  [/^[a-z_]\w*/, "op", LINE_START],
  [/^#?[\w.$]+/, null],
];

const TOY: Rule[] = [
  [/^#.*/, "comment"],
  [/^(?:def|return|struct|var)\b/, "op"],
  [/^(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?/, "constant"],
  [/^\w+(?=\()/, "symbol"],
  [/^\w+/, null],
];

const tokenTable = Object.fromEntries(Object.keys(COLOURS).map((kind) => [kind, Tag.define()]));
const style = HighlightStyle.define(Object.entries(COLOURS).map(([kind, color]) => ({ tag: tokenTable[kind], color })));

function define(name: string, comment: string, rules: Rule[]): LanguageSupport {
  const table = [...MAGIC_LINE, ...rules];
  const language = StreamLanguage.define({
    name,
    tokenTable,
    languageData: { commentTokens: { line: comment }, closeBrackets: { brackets: ["(", "[", "{", '"'] } },
    token(stream) {
      const before = stream.string.slice(0, stream.pos);
      for (const [token, kind, context] of table) {
        if ((!context || context.test(before)) && stream.match(token)) return kind;
      }
      stream.next();
      return null;
    },
  });
  return new LanguageSupport(language, syntaxHighlighting(style));
}

/** By the name that `--lang` takes, which is also the suffix of a file. */
export const LANGUAGES = {
  mlir: { displayName: "MLIR", support: define("mlir", "//", MLIR) },
  toy: { displayName: "Toy", support: define("toy", "#", TOY) },
};
