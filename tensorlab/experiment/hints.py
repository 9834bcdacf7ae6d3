"""What the text of some programs says about the arguments that are worth trying."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from functools import cached_property

from tensorlab import ir
from tensorlab.analysis.sources import sources
from tensorlab.experiment.observation import Subject
from tensorlab.ir import FloatType, IndexType, IntegerType, Op, ShapedType, Type, Value
from tensorlab.ir.affine import Constant
from tensorlab.ir.affine_maps import AffineFunction

_MAX_CONSTANTS = 64
MAX_OPEN_SIZE = 1 << 17


def is_integer(type: Type) -> bool:
    return isinstance(type.scalar, IntegerType | IndexType)


class Hints:
    def __init__(self, types: Sequence[Type], subjects: Sequence[Subject]) -> None:
        self.types, self.subjects = types, subjects
        self.ops = ops = [op for subject in subjects for op in subject.module.walk()]
        shaped = [type for type in types if isinstance(type, ShapedType)]
        shaped += [value.type for op in ops for value in op.results if isinstance(value.type, ir.MemRefType)]
        self.extents = sorted({size for type in shaped for size in type.dims or () if size})
        """The sizes of the arguments and of the programs' own memory."""
        numbers = (ir.single_number(attr) for op in ops for _, attr in op.attrs.items())
        self.constants = [n for n in dict.fromkeys(numbers) if isinstance(n, int | float) and math.isfinite(n)]
        self.limits = sorted(
            {n for n in (*self.constants, *_in_maps(ops)) if type(n) is int and 2 <= n < MAX_OPEN_SIZE}
        )
        """Numbers that may be the size of a tile or the bound of a loop."""
        del self.constants[_MAX_CONSTANTS:]
        if any(map(_makes_a_float_whole, ops)):
            self.constants += [300.5, 70000.5, 5e9]  # A float beyond each width of integer.

    @cached_property
    def specials(self) -> list[float]:
        """NaN and the infinities, as far as the first program tests for them."""
        module, found = self.subjects[0].module, list[float]()
        tests = [op for op in module.walk() if op.results and op.results[0].type.scalar is ir.i1 and op.operands]
        uses = ir.Uses(module) if tests else None
        for op in (op for op in tests if isinstance(op.operands[0].type.scalar, FloatType)):
            if len(set(op.operands)) == 1 or ("predicate" in op.attrs and op["predicate"] in ("ord", "uno")):
                found.append(math.nan)
            is_finite = len(op.operands) == 1 and "nan" not in op.name and "cast" not in op.decl.traits
            if is_finite or any(uses and _is_infinity(operand, uses) for operand in op.operands):
                found += [math.inf, -math.inf]
        return list(dict.fromkeys(found))

    @cached_property
    def tables(self) -> dict[int, int]:
        """For each tensor of integers that picks from a table, how many entries that has."""
        arrays = [at for at, type in enumerate(self.types) if isinstance(type, ir.TensorType) and is_integer(type)]
        tables: dict[int, int] = {}
        first = self.subjects[0]
        flow = sources(first.module, first.signature.function, lambda x: is_integer(x.type)) if arrays else ()
        for op, masks in flow:
            if any(masks) and (entries := _entries(op, masks)):
                tables |= {
                    at: min(entries, tables.get(at, entries)) for at in arrays if any(m >> at & 1 for m in masks)
                }
        return tables


def _in_maps(ops: Sequence[Op]) -> Iterator[int]:
    for attr in dict.fromkeys(attr for op in ops for _, attr in op.attrs.items() if isinstance(attr, AffineFunction)):
        yield from (abs(part.number) for expr in attr.results for part in expr.walk() if isinstance(part, Constant))


def _makes_a_float_whole(op: Op) -> bool:
    is_cast = "cast" in op.decl.traits and len(op.operands) == len(op.results) == 1
    return is_cast and isinstance(op.operands[0].type.scalar, FloatType) and is_integer(op.result.type)


def _is_infinity(value: Value, uses: ir.Uses) -> bool:
    op = uses.definition(value)
    if op and "broadcast" in op.decl.traits:
        return _is_infinity(op.operands[0], uses)
    numbers = [ir.single_number(attr) for _, attr in op.attrs.items()] if op and "constant" in op.decl.traits else []
    return any(isinstance(number, float) and math.isinf(number) for number in numbers)


def _entries(op: Op, masks: Sequence[int]) -> int | None:
    """The length of the axis along which an op picks elements, by indices that come from an argument."""
    shapes = [value.type.dims or () for value in (*op.operands, *op.results) if isinstance(value.type, ShapedType)]
    if len(op.operands) != 2 or len(shapes) != 3:
        return None
    if "layout" in op.decl.traits and not masks[0]:  # A gather. Its result lacks that axis.
        table = [size for size in shapes[0] if size]
        return next((size for size in table if table.count(size) > shapes[2].count(size)), max(table, default=None))
    return None
