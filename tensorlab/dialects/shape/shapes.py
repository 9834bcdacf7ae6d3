"""Ops that combine shapes, take them apart and compare them."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from itertools import pairwise, zip_longest
from typing import Any

import numpy as np

from tensorlab.dialects._integers import choose
from tensorlab.dialects.shape.declaring import SHAPES, declare, typed
from tensorlab.dialects.shape.dialect import (
    ANY_SHAPE,
    ANY_SIZE,
    SHAPE,
    SHAPE_OR_SIZE,
    SIZE,
    by_default,
    holds_errors,
    infer_shape,
    shape,
    stated_rank,
    verify_propagates,
)
from tensorlab.dialects.shape.values import (
    UNKNOWN,
    Computation,
    Extents,
    as_extents,
    as_size,
    every,
    faults_of,
    fields_for,
    some,
)
from tensorlab.ir import Machine, Op, Type, i1, listed, require, types_of
from tensorlab.ir.machine import Array

_EITHER = ANY_SHAPE | ANY_SIZE
_TWO_ALIKE = {"lhs": SHAPE_OR_SIZE, "rhs": SHAPE_OR_SIZE}


def broadcast(xp: Any, shapes: Sequence[Extents]) -> tuple[Extents, Array]:
    """NumPy's rule: the joint shape, and whether there is none. Shapes line up at their last extents."""
    joint, clashes = [], []
    for first, *others in zip_longest(*map(reversed, shapes), fillvalue=np.int64(1)):
        for other in others:
            clashes.append((first != 1) & (other != 1) & (first != other))
            first = choose(xp, first == 1, other, first)
        joint.append(first)
    return tuple(reversed(joint)), some(clashes)


def are_equal(shapes: Sequence[Extents]) -> Array:
    return every(every(map(operator.eq, a, b)) & (len(a) == len(b)) for a, b in pairwise(shapes))


@declare("broadcast", SHAPES, {"result": ANY_SHAPE}, attrs={"error?": "string"}, verify=verify_propagates)
def _broadcast(c: Computation, *values: Array) -> Extents:
    """The shape to which all the operands broadcast, by NumPy's rule."""
    shapes = list(map(as_extents, values))
    joint, clashes = broadcast(c.xp, shapes)
    c.error_if(clashes, f"cannot broadcast the shapes {fields_for(shapes)}.", *shapes)
    return joint


@declare("is_broadcastable", SHAPES, {"result": i1}, safe=lambda op, *_: SHAPE not in types_of(op.operands))
def _is_broadcastable(c: Computation, *values: Array) -> Array:
    """Whether the shapes have a shape to which they all broadcast."""
    return ~broadcast(c.xp, list(map(as_extents, values)))[1]


@declare("concat", {"lhs": ANY_SHAPE, "rhs": ANY_SHAPE}, {"result": ANY_SHAPE})
def _concat(c: Computation, lhs: Array, rhs: Array) -> Extents:
    """The extents of one shape, and then those of another."""
    return as_extents(lhs) + as_extents(rhs)


@declare(
    "split_at",
    {"operand": ANY_SHAPE, "index": ANY_SIZE},
    {"head": ANY_SHAPE, "tail": ANY_SHAPE},
    syntax=None,
    infer=by_default(lambda op: [infer_shape(op)] * 2),
)
def _split_at(c: Computation, value: Array, position: Array) -> tuple[Extents, Extents]:
    """The extents before a position, and the rest. A negative position counts from the end."""
    extents, at = as_extents(value), int(c.machine.concrete(as_size(position)))
    c.error_if(abs(at) > len(extents), "cannot split the shape {} at {}.", extents, at)
    return extents[:at], extents[at:]


def _infer_meet(op: Op) -> Type:
    types = types_of(op.operands)
    return next(filter(holds_errors, types), None) or next((t for t in types if stated_rank(t) is None), types[0])


def _verify_meet(op: Op) -> None:
    types = types_of(op.operands + op.results)
    require(len(set(map(ANY_SIZE.accepts, types))) == 1, f"needs only sizes or only shapes, but has {listed(types)}.")
    for pair in types[:2], (_infer_meet(op), op.result.type):
        ranks = set(map(stated_rank, pair)) - {None}
        require(len(ranks) < 2, f"needs shapes of one rank, but has {listed(types)}.")


@declare(
    "meet",
    {"arg0": _EITHER, "arg1": _EITHER},
    {"result": _EITHER},
    "may_trap commutative",
    attrs={"error?": "string"},
    syntax="$arg0 `,` $arg1 (`,` `error` `=` $error^)? attr-dict `:` type($arg0) `,` type($arg1) `->` type($result)",
    infer=by_default(_infer_meet),
    verify=_verify_meet,
)
def _meet(c: Computation, *values: Array) -> Array:
    """The shape or size that both operands describe, or an error if they disagree."""
    are_sizes = ANY_SIZE.accepts(c.op.result.type)  # A size is met as a shape of one extent.
    shapes = [as_extents([value] if are_sizes else value) for value in values]
    joint = tuple(_first_known(c.xp, column) for column in zip(*shapes, strict=False))
    fit = every(
        every((extent == UNKNOWN) | (extent == wanted) for extent, wanted in zip(each, joint, strict=False))
        & (len(each) == len(joint))
        for each in shapes
    )
    noun, items = ("sizes", [each[0] for each in shapes]) if are_sizes else ("shapes", shapes)
    c.error_if(~fit, f"needs the {noun} {fields_for(items)} to agree.", *items)
    return joint[0] if are_sizes else joint


def _first_known(xp: Any, extents: Extents) -> Array:
    found, *others = extents
    for other in others:
        found = choose(xp, found == UNKNOWN, other, found)
    return found


@declare("any", {"inputs*": ANY_SHAPE}, {"result": ANY_SHAPE})
def _any(c: Computation, *values: Array) -> Array:
    """Any one of several shapes that are promised to agree."""
    return _meet(c, *values)


def _extreme(prefers: Callable[[Array, Array], Array], c: Computation, lhs: Array, rhs: Array) -> Array:
    def pick(a: Array, b: Array) -> Array:
        return choose(c.xp, prefers(a, b), a, b)

    if c.op.result.type is SIZE:
        return pick(as_size(lhs), as_size(rhs))
    lhs, rhs = as_extents(lhs), as_extents(rhs)
    c.error_if(len(lhs) != len(rhs), "needs the shapes {} and {} to have one rank.", lhs, rhs)
    return tuple(map(pick, lhs, rhs))


@declare("max", _TWO_ALIKE, {"result": SHAPE_OR_SIZE}, "pure commutative same_type")
def _max(c: Computation, lhs: Array, rhs: Array) -> Array:
    """The larger of two sizes, or of each pair of extents of two shapes."""
    return _extreme(operator.ge, c, lhs, rhs)


@declare("min", _TWO_ALIKE, {"result": SHAPE_OR_SIZE}, "pure commutative same_type")
def _min(c: Computation, lhs: Array, rhs: Array) -> Array:
    """The smaller of two sizes, or of each pair of extents of two shapes."""
    return _extreme(operator.le, c, lhs, rhs)


def _shape_eq(machine: Machine, op: Op, *values: Array) -> Array:
    """An error equals every other error, and no shape."""
    errors = [some(fault.occurs for fault in faults_of(value)) for value in values]
    return every(errors) | (~some(errors) & are_equal(list(map(as_extents, values))))


shape.op(
    "shape_eq",
    "Whether all the shapes are the same.",
    operands=SHAPES,
    results={"result": i1},
    traits="pure",
    syntax=typed(SHAPES, {}),
    run=_shape_eq,
)
