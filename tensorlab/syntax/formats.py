"""Compiling an op's declared syntax, in MLIR's assembly format language, into elements.

A syntax is a format string, a `Custom` element, or a list that mixes the two.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any, NoReturn

from tensorlab.ir import Error, Op, OpDecl, suggestion, types_of
from tensorlab.ir.declaration import SEGMENTS
from tensorlab.syntax import elements as e
from tensorlab.syntax.draft import Draft
from tensorlab.syntax.parser import Parser
from tensorlab.syntax.printer import Printer

_TOKEN = re.compile(r"`[^`]*`|\$?[\w-]+|\S")


class Format:
    """An op's custom form: what follows its name."""

    def __init__(self, elements: list[e.Element], states_results: bool) -> None:
        self.elements, self._states_results = elements, states_results
        self._conditions = [each.suits for each in elements if isinstance(each, e.Custom) and each.suits]

    def parse(self, parser: Parser, draft: Draft) -> None:
        for element in self.elements:
            element.parse(parser, draft)

    def suits(self, op: Op) -> bool:
        """False if the form would lose a part, such as result types that inference would not give back."""
        if self._conditions and not all(suits(op) for suits in self._conditions):
            return False
        return self._states_results or not op.results or op.decl.infer_results(op) == types_of(op.results)

    def show(self, printer: Printer, op: Op) -> str:
        """Spaced as MLIR spaces it: brackets hug what is inside them, and an opening one hugs the word before it."""
        if len(self.elements) == 1 and isinstance(whole := self.elements[0], e.Custom):
            text = whole.show(printer, op)
            return f" {text}" if text and not whole.glued else text
        text, glue, after_punctuation = "", False, False
        for element, piece in [piece for each in self.elements for piece in each.pieces(printer, op)]:
            literal = isinstance(element, e.Literal)
            if literal and not piece.strip():
                text, glue = text + piece, True
                continue
            if literal and len(piece) == 1:
                glue = glue or piece in (">)}]," if after_punctuation else "<>(){}[],")
            text += piece if glue or (isinstance(element, e.Custom) and element.glued) else f" {piece}"
            glue, after_punctuation = literal and piece in "<({[", literal and not piece[0].isalpha()
        return text


def compile_syntax(decl: OpDecl) -> Format:
    return _Compiler(decl).compile()


class _Compiler:
    def __init__(self, decl: OpDecl) -> None:
        self.decl = decl
        parts = decl.syntax if isinstance(decl.syntax, list | tuple) else [decl.syntax]
        tokens = [token for part in parts for token in (_TOKEN.findall(part) if isinstance(part, str) else [part])]
        self.tokens: list[Any] = ["", *reversed(tokens)]
        self.is_declarative = all(isinstance(part, str) for part in parts)
        self.mentioned: set[str] = {SEGMENTS}

    def compile(self) -> Format:
        elements = []
        while self.tokens[-1]:
            elements.append(self.element())
        dicts = [element for element in _flattened(elements) if isinstance(element, e.AttrDict)]
        for attr_dict in dicts:
            attr_dict.covered = frozenset(self.mentioned & self.decl.attrs.keys())
        if not self.is_declarative:
            return Format(elements, states_results=True)
        if not dicts:
            self.fail("it needs `attr-dict`, which holds the attributes that are not written elsewhere.")
        operands, regions = [slot.name for slot in self.decl.operands], [slot.name for slot in self.decl.regions]
        for name in *operands, *regions, *self.decl.successors:
            if name not in self.mentioned:
                self.fail(f"it leaves out ${name}.")
        unstated = [slot for slot in self.decl.results if slot.name not in self.mentioned]
        for slot in unstated:
            if not (self.decl.infer or slot.constraint.only or "same_type" in self.decl.traits):
                self.fail(f"it needs type(${slot.name}), unless the op has `infer` or the trait same_type.")
        return Format(elements, states_results=not unstated)

    def element(self) -> e.Element:
        token = self.tokens.pop()
        if isinstance(token, e.Custom):
            self.mentioned.update(token.attrs)
            return token
        if not isinstance(token, str) or not token:
            self.fail("it ends too soon." if token == "" else f"it must be a string, not {token!r}.")
        if token.startswith("`") and len(token) > 1:
            return e.Literal(token[1:-1])
        if token in ("attr-dict", "attr-dict-with-keyword"):
            return e.AttrDict(keyword=token != "attr-dict")
        if token == "type":
            return e.Types(*self.typed_arguments(1))
        if token == "functional-type":
            return e.FunctionalType(*self.typed_arguments(2))
        if token == "(":
            return self.optional_group()
        part = self.part(token)
        if isinstance(part, e.Results):
            self.fail(f"a result can only stand inside type(...), but {token} does not.")
        return part

    def part(self, token: str) -> e.Element | e.Results:
        decl, name = self.decl, token.removeprefix("$")
        if token in ("operands", "results"):
            self.mentioned.update(slot.name for slot in getattr(decl, token))
            return e.Operands(None) if token == "operands" else e.Results(None)
        if name == token:
            self.fail(f"expected a `literal` in backticks, a $name or a directive, but found '{token}'.")
        parts: dict[str, e.Element | e.Results] = {
            **{slot.name: e.Attr(slot) for slot in decl.attrs.values()},
            **{slot.name: e.Regions(slot) for slot in decl.regions},
            **{label: e.Successor(label) for label in decl.successors},
            **{slot.name: e.Results(slot) for slot in decl.results},
            **{slot.name: e.Operands(slot) for slot in decl.operands},
        }
        if name not in parts:
            self.fail(f"the op has no part named '{name}'.{suggestion(name, parts, '$')}")
        self.mentioned.add(name)
        return parts[name]

    def typed_arguments(self, count: int) -> list[e.Operands | e.Results]:
        arguments = []
        for opener in ["(", ","][:count]:
            self.expect(opener)
            token, before = self.tokens.pop() if self.tokens[-1] else "", set(self.mentioned)
            part = self.part(token)
            if not isinstance(part, e.Operands | e.Results):
                self.fail(f"only operands and results have types, and {token} is neither.")
            if isinstance(part, e.Operands) and self.is_declarative and before != self.mentioned:
                self.fail(f"{token} must come before its type.")
            arguments.append(part)
        self.expect(")")
        return arguments

    def optional_group(self) -> e.Element:
        elements, anchor = [], None
        while not self.accept(")"):
            elements.append(self.element())
            if self.accept("^"):
                anchor = elements[-1]
        self.expect("?")
        if not isinstance(anchor, e.Operands | e.Types | e.Attr | e.Regions):
            self.fail("an optional group needs an operand, attribute, region or type marked with ^.")
        first = next(each for each in elements if not isinstance(each, e.Literal) or each.text.strip())
        if not isinstance(first, e.Literal | e.Operands | e.Types | e.Attr | e.Regions):
            self.fail("an optional group must start with a literal, operand, attribute, region or type.")
        return e.OptionalGroup(elements, anchor, first)

    def accept(self, token: str) -> bool:
        return self.tokens[-1] == token and bool(self.tokens.pop())

    def expect(self, token: str) -> None:
        if not self.accept(token):
            self.fail(f"expected '{token}', but found '{self.tokens[-1] or 'the end'}'.")

    def fail(self, message: str) -> NoReturn:
        raise Error(f"in the syntax of '{self.decl.name}': {message}")


def _flattened(elements: list[e.Element]) -> Iterator[e.Element]:
    for element in elements:
        yield from _flattened(element.elements) if isinstance(element, e.OptionalGroup) else [element]
