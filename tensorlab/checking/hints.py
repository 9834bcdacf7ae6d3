"""What the text of some programs says about the arguments that are worth trying."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from functools import cached_property

from tensorlab import ir
from tensorlab.analysis.sources import sources
from tensorlab.checking.arrays import is_integer
from tensorlab.checking.observation import Subject
from tensorlab.dialects._roles import ROLE
from tensorlab.dialects._scalars.row import SCALAR
from tensorlab.ir import FloatType, Op, ShapedType, Type, Value
from tensorlab.ir.affine import Constant
from tensorlab.ir.affine_maps import AffineFunction

_MAX_CONSTANTS = 64
MAX_OPEN_SIZE = 1 << 17
_MASKING = 1e4
"""Beside an exponential, so large a float stands for an infinity, and is meant to be beyond any argument."""


class Hints:
    def __init__(self, types: Sequence[Type], subjects: Sequence[Subject]) -> None:
        self.types, self.subjects = types, subjects
        self.ops = ops = [op for subject in subjects for op in subject.module.walk()]
        shaped = [each for each in types if isinstance(each, ShapedType)]
        shaped += [value.type for op in ops for value in op.results if isinstance(value.type, ir.MemRefType)]
        self.extents = sorted({size for each in shaped for size in each.dims or () if size})
        """The sizes of the arguments and of the programs' own memory."""
        numbers = (ir.single_number(attr) for op in ops for _, attr in op.attrs.items())
        self.constants = [n for n in dict.fromkeys(numbers) if isinstance(n, int | float) and math.isfinite(n)]
        integers = {n for n in (*self.constants, *_in_maps(ops)) if type(n) is int}
        self.limits = sorted(n for n in integers if 2 <= n < MAX_OPEN_SIZE)
        """Numbers that may be the size of a tile or the bound of a loop."""
        self.has_exponential = any(map(_is_exponential, ops))
        if self.has_exponential:
            self.constants = [n for n in self.constants if type(n) is int or abs(n) < _MASKING]
        del self.constants[_MAX_CONSTANTS:]
        if any(map(_makes_a_float_whole, ops)):
            self.constants += [300.5, 70000.5, 5e9]  # A float beyond each width of integer.

    @cached_property
    def specials(self) -> list[float]:
        """NaN and the infinities, as far as the first program tests for them.

        An argmax or a sort does so only to put them in some order, which is no sign that it will be given any.
        """
        module, found = self.subjects[0].module, list[float]()
        ordering = {inner for op in module.walk() if _orders(op) for inner in op.walk()}
        for op in module.walk():
            if not _is_test(op) or op in ordering:
                continue
            if len(set(op.operands)) == 1 or ("predicate" in op.attrs and op["predicate"] in ("ord", "uno")):
                found.append(math.nan)
            is_finite = len(op.operands) == 1 and ROLE.get(op.decl) != "nan test" and "cast" not in op.decl.traits
            if (is_finite or any(map(self._is_infinity, op.operands))) and not self._is_shift(op.operands[0]):
                found += [math.inf, -math.inf]
        return list(dict.fromkeys(found))

    @cached_property
    def tables(self) -> dict[int, int]:
        """For each tensor of integers that picks from a table, how many entries that has."""
        arrays = [at for at, type in enumerate(self.types) if isinstance(type, ir.TensorType) and is_integer(type)]
        tables: dict[int, int] = {}
        first = self.subjects[0]
        for op, masks in sources(first.module, first.signature.function, self._may_be_index) if arrays else ():
            if any(masks) and (entries := _gathered_entries(op, masks) or self._one_hot_entries(op, masks)):
                for at in arrays:
                    if any(mask >> at & 1 for mask in masks):
                        tables[at] = min(entries, tables.get(at, entries))
        return tables

    @cached_property
    def _makers(self) -> dict[Value, Op]:
        return {result: op for op in self.ops for result in op.results}

    def _origin(self, value: Value) -> Op | None:
        """The op that made these numbers, before they were broadcast or converted."""
        op = self._makers.get(value)
        return self._origin(op.operands[0]) if op and op.operands and {"broadcast", "cast"} & op.decl.traits else op

    def _is_infinity(self, value: Value) -> bool:
        number = ir.single_number(ir.constant_of(self._origin(value)))
        return isinstance(number, float) and math.isinf(number)

    def _is_shift(self, value: Value) -> bool:
        """A row's maximum, which `logsumexp` tests only so as not to subtract an infinity from itself."""
        op = self._origin(value)
        if op is None or not any(map(self._is_infinity, op.operands)):
            return False
        return "reduction" in op.decl.traits or any(map(self._is_shift, op.operands))

    def _may_be_index(self, value: Value) -> bool:
        """What goes into a sum is none, as when a mask is counted up to give positions."""
        op = self._makers.get(value)
        return is_integer(value.type) and not (op and "reduction" in op.decl.traits)

    def _one_hot_entries(self, op: Op, masks: Sequence[int]) -> int | None:
        """How many classes there are, if the op tells which of them each index is."""
        if "comparison_direction" not in op.attrs or op["comparison_direction"] != "EQ" or all(masks):
            return None
        classes = self._origin(op.operands[masks.index(0)])
        if classes and ROLE.get(classes.decl) == "iota" and isinstance(type := classes.result.type, ShapedType):
            return type.static_shape[int(classes["iota_dimension"])]
        return None


def _is_exponential(op: Op) -> bool:
    row = SCALAR.get(op.decl)
    return row.name == "exp" if row else ROLE.get(op.decl) == "softmax"


def _is_test(op: Op) -> bool:
    if not (op.operands and op.results):
        return False
    return isinstance(op.operands[0].type.scalar, FloatType) and op.results[0].type.scalar is ir.i1


def _orders(op: Op) -> bool:
    return ROLE.get(op.decl) == "sort" or ("reduction" in op.decl.traits and len(op.results) > 1)


def _in_maps(ops: Sequence[Op]) -> Iterator[int]:
    for attr in dict.fromkeys(attr for op in ops for _, attr in op.attrs.items() if isinstance(attr, AffineFunction)):
        yield from (abs(part.number) for expr in attr.results for part in expr.walk() if isinstance(part, Constant))


def _makes_a_float_whole(op: Op) -> bool:
    is_cast = "cast" in op.decl.traits and len(op.operands) == len(op.results) == 1
    return is_cast and isinstance(op.operands[0].type.scalar, FloatType) and is_integer(op.result.type)


def _gathered_entries(op: Op, masks: Sequence[int]) -> int | None:
    """The length of the axis along which an op picks elements, by indices that come from an argument."""
    shapes = [value.type.dims or () for value in (*op.operands, *op.results) if isinstance(value.type, ShapedType)]
    if len(op.operands) != 2 or len(shapes) != 3:
        return None
    if "layout" in op.decl.traits and not masks[0]:  # A gather. Its result lacks that axis.
        table = [size for size in shapes[0] if size]
        return next((size for size in table if table.count(size) > shapes[2].count(size)), max(table, default=None))
    return None
