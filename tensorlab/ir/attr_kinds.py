"""What an op's declaration may ask of an attribute.

A kind checks an attribute, makes one from a plain Python value, and gives it the short form that
it has in an op's custom syntax: `[0, 1]` for `array<i64: 0, 1>`, or `slt` for `2 : i64`.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from typing import Any

import numpy as np

from tensorlab.ir.attributes import (
    UNIT,
    ArrayAttr,
    Attribute,
    DictAttr,
    OpaqueAttr,
    StringAttr,
    SymbolRefAttr,
)
from tensorlab.ir.display import as_type
from tensorlab.ir.errors import Error, VerifyError, suggestion
from tensorlab.ir.numbers import DenseArrayAttr, DenseAttr, FloatAttr, IntegerAttr, can_hold, number_attr
from tensorlab.ir.tokens import Tokens
from tensorlab.ir.types import FunctionType, TensorType, Type, f32, f64, i1, i32, i64, index, type_of_dtype


def as_attribute(value: object) -> Attribute:
    """The attribute that a plain Python value most naturally stands for."""
    match value:
        case Attribute():
            return value
        case np.ndarray():
            return DenseAttr(value, TensorType(value.shape, type_of_dtype(value.dtype)))
        case str():
            return StringAttr(value)
        case np.generic():
            return number_attr(value, type_of_dtype(value.dtype))
        case bool():
            return IntegerAttr(value, i1)
        case int() if i64.holds(value):
            return IntegerAttr(value, i64)
        case float():
            return FloatAttr.of(value, f64)
        case list() | tuple():
            return ArrayAttr(tuple(map(as_attribute, value)))
        case Mapping():
            return DictAttr.of({str(name): as_attribute(item) for name, item in value.items()})
    raise VerifyError(f"{value!r} cannot be an attribute.")


class AttrKind:
    """Any attribute, with no short form. Subclasses narrow it."""

    description = "an attribute"
    is_promise = False
    """Whether it only promises something of the operands, as `nsw` does. A rule's replacement does not inherit it."""
    is_weak = False
    """Whether it is a number whose type does not matter, so that a mutator may put any other in its place."""
    example = ""
    """The text of a typical one, for messages, where none can be guessed from the kind's parts."""

    def accepts(self, attr: Attribute) -> bool:
        return True

    def wrap(self, value: Any) -> Attribute:
        """The attribute for a plain Python value."""
        return as_attribute(value)

    def unwrap(self, attr: Attribute) -> Any:
        """What `op[name]` gives."""
        return attr.value

    def parse(self, parser: Tokens) -> Attribute:
        """Reads the short form."""
        return parser.attribute()

    def show(self, attr: Attribute) -> str:
        """Writes the short form."""
        return str(attr)

    def comes_next(self, parser: Tokens) -> bool:
        """Whether the short form starts here. Asked when it opens an optional part of an op's syntax."""
        return parser.peek() not in (":", "{", ",", ")", "}", "") and parser.peek()[0] != "%"


class Instance(AttrKind):
    """Any attribute of these classes."""

    def __init__(
        self,
        description: str,
        classes: type[Attribute] | tuple[type[Attribute], ...],
        convert: Callable[[Any], Attribute] = as_attribute,
    ) -> None:
        self.description, self.classes, self.convert = description, classes, convert

    def accepts(self, attr: Attribute) -> bool:
        return isinstance(attr, self.classes)

    def wrap(self, value: Any) -> Attribute:
        return self.convert(value)


class _Elements(AttrKind):
    """Weights that a dump has left out, as in `dense_resource<__elided__>`, are kept as text."""

    description = "a dense constant"

    def accepts(self, attr: Attribute) -> bool:
        return isinstance(attr, DenseAttr | OpaqueAttr) and isinstance(attr.type, Type)


def _number(value: Any, type: Type) -> IntegerAttr | FloatAttr:
    if not can_hold(type, value):
        raise VerifyError(f"{value!r} does not fit in {type}.")
    attr = number_attr(value, type)
    assert not isinstance(attr, DenseAttr)
    return attr


_integer = lru_cache(maxsize=1024)(_number)
"""The same few steps, axes and counts of operands are asked for again and again."""


class Number(AttrKind):
    """A number of one type, which the short form leaves out."""

    def __init__(self, type: Type) -> None:
        self.type = type
        self.description = "a boolean" if type is i1 else f"a number of type {type}"

    def accepts(self, attr: Attribute) -> bool:
        return isinstance(attr, IntegerAttr | FloatAttr) and attr.type is self.type

    def wrap(self, value: Any) -> IntegerAttr | FloatAttr:
        return _integer(value, self.type) if type(value) is int else _number(value, self.type)

    def parse(self, parser: Tokens) -> Attribute:
        return parser.number(self.type)

    def show(self, attr: Attribute) -> str:
        return str(attr).partition(" : ")[0]


class Numbers(AttrKind):
    """`array<i64: 1, 2>`, or `[1, 2]` for short."""

    def __init__(self, element: Type) -> None:
        self.item = Number(element)
        self.description = f"an array<{element}>"

    def accepts(self, attr: Attribute) -> bool:
        return isinstance(attr, DenseArrayAttr) and attr.element is self.item.type

    def wrap(self, value: Iterable[Any]) -> Attribute:
        return DenseArrayAttr(tuple(map(self.item.wrap, value)), self.item.type)

    def parse(self, parser: Tokens) -> Attribute:
        if parser.peek() == "array":
            return parser.attribute()
        return self.wrap(parser.bracketed("[", lambda: self.item.parse(parser).value, "]"))

    def show(self, attr: Attribute) -> str:
        assert isinstance(attr, DenseArrayAttr)
        return f"[{', '.join(map(self.item.show, attr.items))}]"

    def comes_next(self, parser: Tokens) -> bool:
        return parser.peek() == "["


class ArrayOf(AttrKind):
    """An array whose items are all of one kind. The short form is made of theirs."""

    def __init__(self, item: AttrKind) -> None:
        self.item = item
        self.description = f"an array in which each item is {item.description}"

    def accepts(self, attr: Attribute) -> bool:
        return isinstance(attr, ArrayAttr) and all(map(self.item.accepts, attr.items))

    def wrap(self, value: Iterable[Any]) -> Attribute:
        return ArrayAttr(tuple(item if isinstance(item, Attribute) else self.item.wrap(item) for item in value))

    def unwrap(self, attr: Attribute) -> Any:
        assert isinstance(attr, ArrayAttr)
        return tuple(map(self.item.unwrap, attr.items))

    def parse(self, parser: Tokens) -> Attribute:
        return self.wrap(parser.bracketed("[", lambda: self.item.parse(parser), "]"))

    def show(self, attr: Attribute) -> str:
        assert isinstance(attr, ArrayAttr)
        return f"[{', '.join(map(self.item.show, attr.items))}]"


class Flag(AttrKind):
    """A unit attribute. `op[name]` says whether it is there."""

    description = "a unit attribute"

    def accepts(self, attr: Attribute) -> bool:
        return attr is UNIT

    def wrap(self, value: Any) -> Attribute:
        return UNIT


class Promise(Flag):
    is_promise = True


class String(AttrKind):
    """The short form has no type, so that a `:` after it belongs to the op."""

    description = "a string"

    def accepts(self, attr: Attribute) -> bool:
        return isinstance(attr, StringAttr)

    def parse(self, parser: Tokens) -> Attribute:
        return StringAttr(parser.string())

    def comes_next(self, parser: Tokens) -> bool:
        return parser.peek().startswith('"')


class SymbolUse(AttrKind):
    description = "a symbol, such as @main"

    def accepts(self, attr: Attribute) -> bool:
        return isinstance(attr, SymbolRefAttr) and not attr.nested

    def wrap(self, value: str) -> Attribute:
        return SymbolRefAttr(value)

    def parse(self, parser: Tokens) -> Attribute:
        return self.wrap(parser.symbol())

    def comes_next(self, parser: Tokens) -> bool:
        return parser.peek().startswith("@")


class SymbolName(SymbolUse):
    """A string that names a symbol, and is written `@name` for short."""

    description = "a string"

    def accepts(self, attr: Attribute) -> bool:
        return isinstance(attr, StringAttr)

    def wrap(self, value: str) -> Attribute:
        return StringAttr(value)

    def show(self, attr: Attribute) -> str:
        return str(SymbolRefAttr(attr.value))


class Choice(AttrKind):
    """One of some keywords. As in MLIR, the attribute is the keyword's position, and `op[name]` is the keyword."""

    def __init__(self, cases: Iterable[str]) -> None:
        self.cases = tuple(cases)
        self.description = f"one of {', '.join(self.cases)}"

    def accepts(self, attr: Attribute) -> bool:
        return isinstance(attr, IntegerAttr) and attr.type is i64 and 0 <= attr.number < len(self.cases)

    def wrap(self, value: str) -> Attribute:
        if value not in self.cases:
            raise VerifyError(f"expected {self.description}, not {value!r}.{suggestion(str(value), self.cases)}")
        return IntegerAttr(self.cases.index(value), i64)

    def unwrap(self, attr: Attribute) -> str:
        return self.cases[operator.index(attr.value)]

    def parse(self, parser: Tokens) -> Attribute:
        return self.wrap(parser.choice(self.cases))

    def show(self, attr: Attribute) -> str:
        return self.unwrap(attr)

    def comes_next(self, parser: Tokens) -> bool:
        return parser.peek() in self.cases


NAMED_KINDS: dict[str, AttrKind] = {
    "any": AttrKind(),
    "bool": Number(i1),
    "i32": Number(i32),
    "i64": Number(i64),
    "index": Number(index),
    "f32": Number(f32),
    "f64": Number(f64),
    "bools": Numbers(i1),
    "i32s": Numbers(i32),
    "i64s": Numbers(i64),
    "flag": Flag(),
    "promise": Promise(),
    "string": String(),
    "symbol": SymbolUse(),
    "symbol-name": SymbolName(),
    "type": Instance("a type", Type, as_type),
    "function-type": Instance("a function type", FunctionType, as_type),
    "array": Instance("an array", ArrayAttr),
    "dict": Instance("a dictionary", DictAttr),
    "dense": Instance("a dense constant", DenseAttr),
    "elements": _Elements(),
    "constant": Instance("a number or a dense constant", (IntegerAttr, FloatAttr, DenseAttr, OpaqueAttr)),
}

KindLike = AttrKind | str | list[str]


def as_kind(kind: KindLike) -> AttrKind:
    """A string is a name from the table above. A list of strings is a choice among them."""
    if isinstance(kind, AttrKind):
        return kind
    if isinstance(kind, list):
        return Choice(kind)
    if kind not in NAMED_KINDS:
        hint = suggestion(str(kind), NAMED_KINDS) or f" The kinds are: {', '.join(NAMED_KINDS)}."
        raise Error(f"unknown kind of attribute {kind!r}.{hint}")
    return NAMED_KINDS[kind]
