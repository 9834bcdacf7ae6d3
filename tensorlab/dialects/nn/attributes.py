"""The kinds of attribute that only `nn` has: scalars, sizes for each axis, keywords and ranges."""

from __future__ import annotations

import operator
from collections.abc import Iterable
from typing import Any

import numpy as np

from tensorlab import ir
from tensorlab.ir import ArrayAttr, Attribute, AttrKind, FloatAttr, IntegerAttr, StringAttr, VerifyError
from tensorlab.ir.tokens import Tokens

_U64 = ir.IntegerType(64, "u")


def _is_integer(attr: Attribute) -> bool:
    return isinstance(attr, IntegerAttr) and attr.type is not ir.i1


class Scalar(AttrKind):
    """A number without a dtype of its own: it takes that of the tensor it meets."""

    description = "a number"
    is_weak = True

    def accepts(self, attr: Attribute) -> bool:
        return isinstance(attr, IntegerAttr | FloatAttr)

    def wrap(self, value: Any) -> Attribute:
        value = np.asarray(value).item()
        if isinstance(value, int) and value >= 1 << 63 and _U64.holds(value):
            return IntegerAttr(value, _U64)
        if not isinstance(value, int | float):
            raise TypeError
        return ir.as_attribute(value)


class Integer(ir.Number):
    """An integer, in whatever width it is written."""

    def __init__(self) -> None:
        super().__init__(ir.i64)
        self.description = "an integer"

    def accepts(self, attr: Attribute) -> bool:
        return _is_integer(attr)


class Switch(AttrKind):
    """On or off. Its name alone turns it on."""

    description = "true or false"

    def accepts(self, attr: Attribute) -> bool:
        return attr is ir.UNIT or (isinstance(attr, IntegerAttr) and attr.number in (0, 1))

    def wrap(self, value: Any) -> Attribute:
        if value not in (False, True):
            raise ValueError
        return IntegerAttr(bool(value), ir.i1)

    def unwrap(self, attr: Attribute) -> bool:
        return bool(attr.value)


class Integers(AttrKind):
    """A list of integers. Where there is one for each axis, a single integer may stand for all."""

    description = "an integer or a list of integers"

    def accepts(self, attr: Attribute) -> bool:
        if isinstance(attr, ir.DenseAttr):
            return attr.type.rank == 1 and attr.type.dtype.kind in "iu"
        return all(map(_is_integer, attr.items if isinstance(attr, ArrayAttr | ir.DenseArrayAttr) else [attr]))

    def unwrap(self, attr: Attribute) -> Any:
        return tuple(attr.value.tolist()) if isinstance(attr, ir.DenseAttr) else attr.value

    def wrap(self, value: Any) -> Attribute:
        is_list = isinstance(value, Iterable)
        return ir.as_attribute([*map(operator.index, value)] if is_list else operator.index(value))


class Switches(ir.ArrayOf):
    """`[true, false]`, or `array<i1: true, false>`."""

    def accepts(self, attr: Attribute) -> bool:
        return isinstance(attr, ArrayAttr | ir.DenseArrayAttr) and all(map(self.item.accepts, attr.items))

    def unwrap(self, attr: Attribute) -> tuple[bool, ...]:
        return tuple(map(bool, attr.value))


class Keyword(ir.Choice):
    """One of some words, in any case. It is a string in the generic form, so that their order means nothing."""

    def accepts(self, attr: Attribute) -> bool:
        return isinstance(attr, StringAttr) and attr.string.lower() in self.cases

    def wrap(self, value: str) -> Attribute:
        super().wrap(value.lower())
        return StringAttr(value.lower())

    def unwrap(self, attr: Attribute) -> str:
        return str(attr.value).lower()

    def parse(self, parser: Tokens) -> Attribute:
        return self.wrap(parser.string() if parser.peek().startswith('"') else parser.word(self.description))


class Ranges(AttrKind):
    """`[[2, 8, -2], [0, unit, 1]]`, or `[2:8:-2, :]` for short. In Python, each range is a `slice`."""

    description = "a list of ranges, such as [1:4, :, 0:8:2]"

    def accepts(self, attr: Attribute) -> bool:
        def is_range(item: Attribute) -> bool:
            match item:
                case ArrayAttr((start, end, step)):
                    return _is_integer(start) and _is_integer(step) and (end is ir.UNIT or _is_integer(end))
            return False

        return isinstance(attr, ArrayAttr) and all(map(is_range, attr.items))

    def wrap(self, value: Iterable[Any]) -> Attribute:
        spans = [span if isinstance(span, slice) else slice(*span) for span in value]
        bounds = [(span.start or 0, span.stop, 1 if span.step is None else span.step) for span in spans]
        return ir.as_attribute([[ir.UNIT if n is None else operator.index(n) for n in each] for each in bounds])

    def unwrap(self, attr: Attribute) -> tuple[slice, ...]:
        return tuple(slice(start, None if end is True else end, step) for start, end, step in attr.value)

    def parse(self, parser: Tokens) -> Attribute:
        def bound() -> int | None:
            return None if parser.peek() in (":", ",", "]") else parser.integer()

        def span() -> slice:
            start = bound()
            if not parser.accept(":"):
                raise VerifyError("a range is start:end or start:end:step, where any of the numbers may be left out.")
            return slice(start, bound(), bound() if parser.accept(":") else None)

        return self.wrap(parser.bracketed("[", span, "]"))

    def show(self, attr: Attribute) -> str:
        def shown(span: slice) -> str:
            step = "" if span.step == 1 else f":{span.step}"
            return f"{span.start or ''}:{'' if span.stop is None else span.stop}{step}"

        return f"[{', '.join(map(shown, self.unwrap(attr)))}]"


SCALAR, SWITCH, INT, INTEGERS, RANGES = Scalar(), Switch(), Integer(), Integers(), Ranges()
SWITCHES = Switches(SWITCH)

PARAMETER = Scalar()
"""Written like a scalar, but a setting of the op: the scalar hook does not meet it."""
