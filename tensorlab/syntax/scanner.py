"""Splitting text into tokens, and the small steps that every parser takes over them."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from itertools import accumulate, chain
from operator import add
from typing import NoReturn, TypeVar

from tensorlab.ir import Error, ParseError, suggestion
from tensorlab.ir.errors import character_named
from tensorlab.ir.limits import MAX_NESTING
from tensorlab.ir.locations import Source, TextLocation

T = TypeVar("T")

_STRING = r'"(?:[^"\\\n]++|\\.)*+"'
_SUFFIX = r"(?:\d++|[A-Za-z_$.-][\w$.-]*+)"
_TOKEN = re.compile(
    rf"""(\s*+(?://[^\n]*+\s*+)*+)(
      %{_SUFFIX}(?:\#\d+|)                                        # `(x|)` is quicker than `x?`.
    | [:,=()}}\[\]<>] | \{{(?:-\#|) | \#-\}}
    | (?:tensor|memref|vector)\s*<\s*(?:(?:\d++|[?*]|\[\s*\d++\s*\])\s*x\s*)*+   # With its dimensions.
    | dense\s*<(?:[^<>"]++|"[^"]*+")*+>                           # Whole, for NumPy to decode.
    | [A-Za-z_][\w$.]*+ | @[A-Za-z_][\w$.]*+
    | 0x[0-9a-fA-F]++ | \d++(?:\.\d*+|)(?:[eE][-+]?\d++|)
    | @?{_STRING}
    | [\#!^]{_SUFFIX}
    | -> | . | \Z
    )""",
    re.VERBOSE | re.ASCII,
)
_ESCAPE = re.compile(rb"\\([0-9a-fA-F]{2}|.)")
_ESCAPES = {b"n": b"\n", b"t": b"\t", b'"': b'"', b"\\": b"\\"}
_CLOSERS = {"<": ">", "(": ")", "[": "]", "{": "}"}
_MAX_DIGITS = 4000


class Scanner:
    """A cursor over tokens, which are plain strings. The empty string marks the end."""

    def __init__(self, source: Source, token: re.Pattern[str] = _TOKEN) -> None:
        """`token` has two groups: what is skipped before a token, and the token."""
        self.source = source
        # Splitting gives nothing, then what was skipped, then a token, and so on: all in C.
        pieces = token.split(source.text)
        self.tokens: list[str] = pieces[2::3]
        self.offsets = list(accumulate(map(add, map(len, pieces[1::3]), chain([0], map(len, self.tokens)))))
        self.tokens += "", "", ""
        self.position = 0
        self.depth = self.deepest = 0

    def peek(self, ahead: int = 0) -> str:
        return self.tokens[self.position + ahead]

    def next(self) -> str:
        token = self.tokens[self.position]
        if not token:
            self.expected("more text")
        self.position += 1
        return token

    def accept(self, token: str) -> bool:
        """Steps over the token, if it comes next."""
        if self.tokens[self.position] != token:
            return False
        self.position += 1
        return True

    def expect(self, *tokens: str) -> None:
        for token in tokens:
            if self.tokens[self.position] != token:
                self.expected(f"'{token}'")
            self.position += 1

    def choice(self, words: Collection[str]) -> str:
        """One of these keywords, bare or in quotes."""
        word = self.peek().strip('"')
        if word not in words:
            self.expected(f"one of {', '.join(words)}", suggestion(word, words))
        self.position += 1
        return word

    def word(self, what: str = "a name") -> str:
        if not is_word(self.peek()):
            self.expected(what)
        return self.next()

    def integer(self) -> int:
        sign = -1 if self.accept("-") else 1
        token = self.peek()
        if not is_integer(token) or len(token) > _MAX_DIGITS:
            self.expected("an integer")
        self.position += 1
        return sign * int(token, 16 if token.startswith("0x") else 10)

    def string(self) -> str:
        if len(self.peek()) < 2 or self.peek()[0] != '"':
            self.expected("a string")
        return self._unquoted(self.next())

    def key(self, what: str) -> str:
        """A name that is bare or in quotes."""
        return self.string() if self.peek().startswith('"') else self.word(what)

    def symbol(self) -> str:
        if len(self.peek()) < 2 or self.peek()[0] != "@":
            self.expected("a symbol, such as @main")
        name = self.next()[1:]
        return self._unquoted(name) if name[0] == '"' else name

    def _unquoted(self, literal: str) -> str:
        def unescape(match: re.Match[bytes]) -> bytes:
            if len(match[1]) == 1 and match[1] not in _ESCAPES:
                self.fail(f"unknown escape '\\{match[1].decode(errors='replace')}' in a string.", self.position - 1)
            return _ESCAPES.get(match[1]) or bytes.fromhex(match[1].decode())

        raw = literal[1:-1].encode("utf-8", "replace")
        return _ESCAPE.sub(unescape, raw).decode("utf-8", "surrogateescape")

    def separated(self, item: Callable[[], T]) -> list[T]:
        """One or more items, with commas between."""
        items = [item()]
        while self.tokens[self.position] == ",":
            self.position += 1
            items.append(item())
        return items

    def bracketed(self, opener: str, item: Callable[[], T], closer: str) -> list[T]:
        """Any number of items, with commas between, in brackets."""
        self.expect(opener)
        self.descend()
        items = [] if self.tokens[self.position] == closer else self.separated(item)
        if not self.accept(closer):
            self.expected(f"',' or '{closer}'")
        self.depth -= 1
        return items

    def balanced(self) -> str:
        """The text from this `<` to the `>` that matches it, as it was written."""
        start, open_brackets = self.position, []
        while True:
            token = self.peek()
            if closer := closer_of(token):
                open_brackets.append(closer)
            elif token == ">" and self.peek(1) == "=" and open_brackets[-1] != ">":
                pass  # A comparison, as in an integer set.
            elif token in (*_CLOSERS.values(), "") and (closer := open_brackets.pop()) != token:
                self.expected(f"'{closer}'")
            self.position += 1
            if not open_brackets:
                return self.source.text[self.offsets[start] : self.offsets[self.position - 1] + 1]

    def descend(self, levels: int = 1) -> None:
        """Enters a nested construct. The caller lowers `depth` again on leaving it."""
        self.depth += levels
        if self.depth > self.deepest:
            self.deepest = self.depth
            if self.depth > MAX_NESTING:
                self.fail(f"this is nested more than {MAX_NESTING} levels deep.", self.position - 1)

    def location(self, position: int | None = None) -> TextLocation:
        position = self.position if position is None else position
        if self.tokens[position]:
            return TextLocation(self.source, self.offsets[position])
        return TextLocation(self.source, len(self.source.text.rstrip()))

    def fail(self, message: str, position: int | None = None) -> NoReturn:
        raise ParseError(message, self.location(position))

    def expected(self, what: str, hint: str = "") -> NoReturn:
        """Where a line ends too soon, the fault is at its end, and not with whatever starts the next."""
        message, last = f"expected {what}, but found {_described(self.peek())}.{hint}", self.position - 1
        if last >= 0 and self.peek() and self.peek().isascii() and what != "an op" and not hint:
            end = self.offsets[last] + len(self.tokens[last])
            if "\n" in self.source.text[end : self.offsets[self.position]]:
                raise ParseError(message, TextLocation(self.source, end))
        self.fail(message)

    @contextmanager
    def blaming(self, position: int) -> Iterator[None]:
        """Gives this token's place to errors that have none."""
        try:
            yield
        except Error as error:
            error.at(self.location(position))
            raise


def closer_of(token: str) -> str | None:
    """The bracket that closes what a token opens, as `(` and `tensor<4x` do, or None if it opens nothing."""
    return ">" if token.startswith(("tensor", "memref", "vector")) and "<" in token else _CLOSERS.get(token)


def is_word(token: str) -> bool:
    return token.isascii() and (token[:1].isalpha() or token[:1] == "_") and "<" not in token


def is_integer(token: str) -> bool:
    return token.isascii() and (token.isdigit() or token.startswith("0x"))


def _described(token: str) -> str:
    if not token:
        return "the end of the text"
    if token == '"':
        return "a string that is not closed on its line"
    if len(token) == 1 and not (token.isascii() and token.isprintable()):
        return character_named(token)
    return f"'{token[:40]}{'...' if len(token) > 40 else ''}'"
