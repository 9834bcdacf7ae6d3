"""Colouring MLIR's text, and Toy's."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from typing import ClassVar

from pygments.lexer import RegexLexer
from pygments.token import Comment, Keyword, Name, Number, String, Text, _TokenType

from tensorlab.frontends.toy.parser import KEYWORDS, NUMBER
from tensorlab.view import markup
from tensorlab.view.palette import MUTED

_STRING = r'"(?:[^"\\\n]|\\.)*"?'
_SCALAR = r"(?:[su]?i\d+|b?f\d+\w*|index|none)"

# Of middling lightness, so that each has a contrast of about 4 on white and on a dark theme.
_COLOURS = {
    Name.Variable: "#2f81d6",
    Name.Function: "#b8690f",
    Name.Label: "#b8690f",
    Name.Builtin: "#9863e0",
    Keyword.Type: MUTED,
    Number: "#16917f",
    String: "#16917f",
    Comment: MUTED,
}


class MlirLexer(RegexLexer):
    """Needs no more than one line to work on, since views show excerpts."""

    name = "MLIR"
    tokens: ClassVar = {
        "root": [
            (r"//.*", Comment),
            (r"%[\w$.-]+(?:[#:]\d+)?", Name.Variable),
            (rf"@(?:[\w$.]+|{_STRING})", Name.Function),
            (r"\^[\w$.-]+", Name.Label),
            (r"^[ \t]*[a-z_][\w.]*", Name.Builtin),
            (r'"\w+\.[\w.]+"(?=\()', Name.Builtin),
            (_STRING, String),
            (r"(?:tensor|memref|vector|complex|tuple)<(?:[^<>\n]|<[^<>\n]*>)*>?", Keyword.Type),
            (rf"{_SCALAR}\b|![\w.]+", Keyword.Type),
            (r"-?(?:0x[\dA-Fa-f]+|\d+(?:\.\d*)?(?:[eE][-+]?\d+)?)|(?:true|false)\b", Number),
            (r"(?<== )(?:[a-z_]\w*\.[\w.]+|call\b)", Name.Builtin),
            (r"#?[\w.$]+|\s+|.", Text),
        ]
    }


class ToyLexer(RegexLexer):
    name = "Toy"
    tokens: ClassVar = {
        "root": [
            (r"#.*", Comment),
            (rf"(?:{'|'.join(KEYWORDS)})\b", Name.Builtin),
            (NUMBER, Number),
            (r"\w+(?=\()", Name.Function),
            (r"\w+|\s+|.", Text),
        ]
    }


MLIR = MlirLexer()


def tokens_of(text: str, lexer: RegexLexer = MLIR) -> list[tuple[_TokenType, str]]:
    return [(kind, token) for _, kind, token in lexer.get_tokens_unprocessed(text)]


def highlight(tokens: Iterable[tuple[_TokenType, str]], marked: Collection[int] = (), mark: str = "") -> str:
    """HTML for one line. The tokens at the `marked` positions get the background colour `mark`."""
    parts: list[str] = []
    for position, (kind, token) in enumerate(tokens):
        styles = [f"color:{_COLOURS[kind]}"] if kind in _COLOURS else []
        if position in marked:  # In the page's own colour, since a green number is lost on a green mark.
            styles = [f"background-color:{mark}"]
        elif parts and parts[-1].isspace() and parts[-1] != " ":
            token = parts.pop() + token  # nbconvert cuts white space that stands alone between tags to one character.
        parts.append(markup.span(";".join(styles), token) if styles else markup.escape(token))
    return "".join(parts)
