"""Reading Toy's source into a syntax tree, by recursive descent. Each method's docstring gives its grammar."""

from __future__ import annotations

import math
import re
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from tensorlab.frontends.toy import ast
from tensorlab.ir import suggestion
from tensorlab.ir.locations import Source
from tensorlab.syntax.scanner import Scanner, is_word

T = TypeVar("T")

KEYWORDS = ("def", "return", "struct", "var")
NUMBER = r"(?:\d++\.?\d*+|\.\d++)(?:[eE][-+]?\d++)?"
MAX_RANK = 32

_TOKEN = re.compile(rf"((?:\s++|#[^\n]*+)*+)([A-Za-z_]\w*+|{NUMBER}|.|\Z)", re.ASCII)
_IS_NUMBER = re.compile(NUMBER, re.ASCII).fullmatch
_PRECEDENCE = {"+": 1, "-": 1, "*": 2, "/": 2}
_HINTS = {
    "-": " Toy has no negative numbers.",
    "/": " A comment starts with '#'.",
    "=": " A variable cannot change: declare a new one with 'var'.",
}


class ToyParser(Scanner):
    def __init__(self, source: Source) -> None:
        super().__init__(source, _TOKEN)

    # Definitions.

    def program(self) -> ast.Program:
        """`(function | struct)*`"""
        start, definitions = self.location(), list[ast.Function | ast.Struct]()
        while token := self.peek():
            if token not in ("def", "struct"):
                hint = suggestion(token, ("def", "struct")) or _HINTS.get(token, " Statements belong in a function.")
                self.expected("'def' or 'struct'", hint)
            definitions.append(self.function() if token == "def" else self.struct())
        return ast.Program(start, tuple(definitions), self.source)

    def function(self) -> ast.Function:
        """`def name(parameter, ...) { statement; ... }`"""
        self.expect("def")
        name = self.name("the function's name")
        parameters = self.bracketed("(", self.parameter, ")")
        return ast.Function(name.location, name.text, tuple(parameters), self.block(self.statement))

    def parameter(self) -> ast.Declaration:
        """`name | Struct name`"""
        struct = self.name("a struct's name") if self.at_name() and self.at_name(1) else None
        name = self.name("a parameter's name")
        return ast.Declaration(name.location, name.text, struct)

    def struct(self) -> ast.Struct:
        """`struct Name { member; ... }`"""
        self.expect("struct")
        name = self.name("the struct's name")
        return ast.Struct(name.location, name.text, self.block(self.member))

    def member(self) -> ast.Declaration:
        """`var name | Struct name`"""
        struct = None if self.accept("var") else self.name("'var' or a struct's name")
        name = self.name("a name")
        return ast.Declaration(name.location, name.text, struct)

    def block(self, item: Callable[[], T]) -> tuple[T, ...]:
        self.expect("{")
        items = []
        while not self.accept("}"):
            if not self.peek() or self.peek() in ("def", "struct"):
                self.expected("'}'")
            if self.peek() != ";":
                items.append(item())
            if not self.accept(";"):
                self.expected("';'", _HINTS.get(self.peek(), ""))
        return tuple(items)

    # Statements.

    def statement(self) -> ast.Statement:
        """`declaration | return expression? | expression`"""
        start = self.location()
        if self.accept("return"):
            return ast.Return(start, None if self.peek() in (";", "}") else self.expression())
        two_names = self.at_name() and self.at_name(1)
        if two_names and self.peek(2) != "=" and (hint := suggestion(self.peek(), ("return", "var"))):
            self.expected("a statement", hint)
        if two_names or self.peek() == "var":
            return self.declaration()
        return self.expression()

    def declaration(self) -> ast.Declaration:
        """`var name shape? = expression | Struct name = expression`"""
        head = self.member()
        shape = self.bracketed("<", self.size, ">") if self.peek() == "<" and not head.struct else []
        if len(shape) > MAX_RANK:
            self.fail(f"a tensor has at most {MAX_RANK} dimensions.", self.position - 1)
        self.expect("=")
        return ast.Declaration(head.location, head.name, head.struct, tuple(shape), self.expression())

    def size(self) -> int:
        token = self.peek()
        if not (token.isascii() and token.isdigit() and len(token) <= 18 and int(token) > 0):
            self.expected("a size: a positive whole number of up to 18 digits")
        return int(self.next())

    # Expressions.

    def expression(self, weakest: int = 1) -> ast.Expression:
        """`operand (operator operand)*`, as far as the operators bind at least this tightly."""
        left = self.operand()
        while (precedence := _PRECEDENCE.get(self.peek(), 0)) >= weakest:
            location, operator = self.location(), self.next()
            left = ast.Binary(location, operator, left, self.expression(precedence + 1))
        return left

    def operand(self) -> ast.Expression:
        """`primary (. member)*`"""
        operand, depth = self.primary(), self.depth
        while self.accept("."):
            self.descend()
            member = self.name("a member's name")
            operand = ast.Access(member.location, operand, member.text)
        self.depth = depth
        return operand

    def primary(self) -> ast.Expression:
        """`name | name(expression, ...) | (expression) | literal`"""
        if self.at_name():
            name = self.name("a name")
            if self.peek() != "(":
                return name
            return ast.Call(name.location, name.text, tuple(self.bracketed("(", self.expression, ")")))
        if self.accept("("):
            self.descend()
            inner = self.expression()
            self.expect(")")
            self.depth -= 1
            return inner
        return self.literal("an expression")

    def literal(self, what: str = "a literal") -> ast.Literal | ast.StructLiteral:
        """`tensor | {literal, ...}`"""
        start = self.location()
        if self.peek() == "{":
            return ast.StructLiteral(start, tuple(self.bracketed("{", self.literal, "}")))
        return ast.Literal(start, self.tensor(what))

    def tensor(self, what: str = "a number or '['") -> NDArray[Any]:
        """`number | [tensor, ...]`"""
        start, token = self.position, self.peek()
        if _IS_NUMBER(token):
            if math.isinf(float(token)):
                self.fail("this number is too large for f64.")
            return np.array(float(self.next()))
        if token != "[":
            self.expected(what, _HINTS.get(token, ""))
        rows = self.bracketed("[", lambda: (self.position, self.tensor()), "]")
        if not rows:
            self.fail("a tensor needs at least one element.", start)
        first = rows[0][1]
        for position, row in rows:
            if row.shape != first.shape:
                self.fail(
                    f"this is {_described(row.shape)}, but the first item is {_described(first.shape)}.", position
                )
        if first.ndim == MAX_RANK:
            self.fail(f"a tensor has at most {MAX_RANK} dimensions.", start)
        return np.array([row for _, row in rows])

    def at_name(self, ahead: int = 0) -> bool:
        return is_word(self.peek(ahead)) and self.peek(ahead) not in KEYWORDS

    def name(self, what: str) -> ast.Name:
        if not self.at_name():
            self.expected(what)
        return ast.Name(self.location(), self.next())


def _described(shape: tuple[int, ...]) -> str:
    return f"a tensor of shape <{', '.join(map(str, shape))}>" if shape else "a number"
