"""Running a body on many points at once. Each value is a scalar, or an array with an axis for each loop.

An axis has the length 1 if the value does not depend on that loop, so that a row plus a column is all that is large.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, reduce
from operator import or_

import numpy as np

from tensorlab.dialects._reductions import OF_SCALAR_OP
from tensorlab.dialects.linalg.dialect import INDEX
from tensorlab.dialects.linalg.running.operands import broadcast, read
from tensorlab.ir import Block, Machine, Op, ShapedType, Value, Values, has_only, use_counts
from tensorlab.ir.machine import Array

_ASSOCIATIVE = {*OF_SCALAR_OP, "arith.maxnumf", "arith.minnumf", "arith.maxui", "arith.minui", "arith.xori"}
_PRODUCTS = {"arith.addf": "arith.mulf", "arith.addi": "arith.muli", "complex.add": "complex.mul"}


@dataclass(frozen=True)
class Reduction:
    """An output whose new value is `combine(old value, term)`, where nothing else sees either value."""

    combine: Op
    term: Value
    is_sum: bool
    """Whether NumPy's own sum does what `combine` does."""
    product: Op | None
    """In such a sum, the product that gives the term and is used for nothing else."""


@dataclass(frozen=True, eq=False)
class Lanewise:
    """A body in which every op can run on arrays."""

    block: Block
    used: frozenset[Value]
    outside: tuple[Value, ...]
    """The values from outside that it uses."""
    reductions: tuple[Reduction | None, ...]
    """For each output."""


@lru_cache(maxsize=1024)
def lanewise_body(block: Block) -> Lanewise | None:
    varying, (*ops, end) = set(block.args), block.ops
    for op in ops:
        if op.name == INDEX or not varying.isdisjoint(op.operands):
            if not _runs_on_arrays(op):
                return None
            varying.update(op.results)
        elif op.regions or not (has_only(op) or _runs_on_arrays(op)):
            return None
    if not all(map(_is_number, [*varying, *end.operands])):
        return None
    uses, definitions = use_counts(block.ops), {result: op for op in ops for result in op.results}
    only_once = {value: definitions.get(value) for value, count in uses.items() if count == 1}
    olds = block.args[len(block.args) - len(end.operands) :]
    reductions = [_reduction(old, new, only_once) for old, new in zip(olds, end.operands, strict=True)]
    outside = [value for value in uses if value not in definitions and value not in block.args]
    return Lanewise(block, frozenset(uses), tuple(outside), tuple(reductions))


def _is_number(value: Value) -> bool:
    return not isinstance(value.type, ShapedType) and value.type.storage is not None


def _runs_on_arrays(op: Op) -> bool:
    if op.name == "affine.apply":
        return bool(op.decl.safe and op.decl.safe(op))
    traits = op.decl.traits
    is_elementwise = "elementwise" in traits and has_only(op) and all(map(_is_number, op.operands))
    return op.name == INDEX or op.name in _ON_ARRAYS or "asserts" in traits or (is_elementwise and not op.regions)


def _may_regroup(op: Op) -> bool:
    """Whether a sum overflows depends on the order of its terms."""
    return "overflowFlags" not in op.attrs


def _reduction(old: Value, new: Value, only_once: dict[Value, Op | None]) -> Reduction | None:
    combine = only_once.get(new)
    if not (combine and combine.name in _ASSOCIATIVE and old in combine.operands and old in only_once):
        return None
    (term,) = (operand for operand in combine.operands if operand is not old)
    is_sum = combine.name in _PRODUCTS and getattr(old.type, "width", 0) in (0, 8 * old.type.dtype.itemsize)
    made = only_once.get(term)
    is_product = is_sum and made and made.name == _PRODUCTS[combine.name] and _may_regroup(made)
    return Reduction(combine, term, is_sum, made if is_product else None) if _may_regroup(combine) else None


# Running one op.


def apply(machine: Machine, op: Op, *operands: Array) -> Values:
    if special := _ON_ARRAYS.get(op.name):
        return (special(machine, op, *operands),)
    if not all(map(_is_number, op.operands)):  # Such as a `tensor.dim`, which is the same at each point.
        return machine.lanewise(op, *operands)
    shape = np.broadcast_shapes(*[operand.shape for operand in operands])
    return machine.lanewise(op, *[broadcast(machine, operand, shape) for operand in operands])


def _gather(machine: Machine, op: Op, source: Array, *indices: Array) -> Array:
    xp, shape = machine.xp, source.shape
    if indices:
        outside = xp.asarray(reduce(or_, [(i < 0) | (i >= size) for i, size in zip(indices, shape, strict=True)]))
        first = xp.unravel_index(xp.argmax(outside), outside.shape)
        message = f"reads [{', '.join(['{}'] * len(indices))}], out of bounds of the shape {shape}."
        with machine.running(op):
            machine.undefined_if(outside, message, *[xp.broadcast_to(i, outside.shape)[first] for i in indices])
    if 0 in shape:  # Traced code goes on to its end.
        return source.dtype.type(0)
    inside = tuple([xp.clip(i, 0, size - 1) for i, size in zip(indices, shape, strict=True)])
    return read(machine, op.operands[0], source, inside)


def _affine_apply(machine: Machine, op: Op, *inputs: Array) -> Array:
    def subscript(*inputs: Array) -> Array:
        return reduce(lambda total, each: total + each * 0, inputs, np.int64(0) + op["map"].evaluate(*inputs)[0])

    return machine.derive(subscript, *inputs, reach=lambda *masks: reduce(or_, masks))


_ON_ARRAYS: dict[str, Callable[..., Array]] = {
    "tensor.extract": _gather,
    "memref.load": _gather,
    "affine.apply": _affine_apply,
}
"""The ops that are not element-wise, but that bodies often have."""
