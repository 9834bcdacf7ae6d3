"""What an expression of memref type stands for: a buffer, or a chain of ops that view one.

Each link is known by its row in `VIEW`. The chain stays in a nest only where an op takes the memref whole.
"""

from __future__ import annotations

from dataclasses import replace
from functools import lru_cache
from itertools import accumulate

from tensorlab.ir import Location, MemRefType, Op, UnsupportedError
from tensorlab.ir.affine import Dim, Symbol
from tensorlab.ir.layouts import Descriptor, descriptor_of, placed
from tensorlab.ir.memory_access import VIEW, IndexMap
from tensorlab.loops.arithmetic import all_of, choice, compare, evaluated, floordiv, in_range, times
from tensorlab.loops.building import for_each
from tensorlab.loops.expressions import Apply, Buffer, Choice, Expr, Load, Whole, as_expr, total
from tensorlab.loops.simplifying import simplify
from tensorlab.loops.statements import Declare, Nest, Statement, Store, op_of
from tensorlab.loops.views import Indices, View, uncast

_OUTSIDE = as_expr(-(1 << 31))
"""What is outside a view may be inside its buffer. It gets this subscript, so that it stays an error."""


def has_views(function: Op) -> bool:
    """Whether any does more than cast."""
    return any(op.decl in VIEW and "cast" not in op.decl.traits for op in function.walk())


@lru_cache(maxsize=1024)
def view_of(memref: Expr) -> View:
    if isinstance(memref, Whole):
        return View(memref.buffer, memref.buffer.shape)
    source, map, symbols = _link(memref)
    shape = evaluated(map.shape, (), symbols)
    # The source itself tests a subscript that goes to an axis of the same size.
    kept = set(zip(map.subscripts, source.shape, strict=True))
    tested = [axis for axis, size in enumerate(shape) if (Dim(axis), size) not in kept]

    def place(at: Indices) -> Indices:
        is_inside = all_of(test for axis in tested for test in in_range(at[axis], 0, shape[axis]))
        indices = evaluated(map.subscripts, at, symbols)
        return *(choice(is_inside, first, _OUTSIDE) for first in indices[:1]), *indices[1:]

    return source.reindexed(shape, place)


def may_leave_view(subscript: Expr) -> bool:
    """Whether it is tested against the shape of a view."""
    is_tested = any(isinstance(part, Choice) and part.otherwise is _OUTSIDE for part in subscript.walk())
    return subscript is _OUTSIDE or is_tested


def is_defined(memref: Apply) -> tuple[Expr, Expr]:
    """Whether a view has elements, and whether those are all in its source."""
    _, map, symbols = _link(memref)
    ends = (evaluated(pair, (), symbols) for pair in map.bounds)
    is_filled = all_of(compare("sgt", size, 0) for size in view_of(memref).shape)
    return is_filled, all_of(test for end, size in ends for test in in_range(end, 0, size))


def _link(memref: Expr) -> tuple[View, IndexMap, Indices]:
    """What the last op of a chain views, its index map, and the values of that map's symbols."""
    assert isinstance(memref, Apply)
    first, *operands = memref.args
    source = _as_row(_allocation(first)) if "reinterprets" in memref.decl.traits else view_of(first)
    known, rank = (*source.shape, *operands), len(source.shape)
    symbols = [Symbol(position) for position in range(len(known))]
    return source, VIEW[memref.decl](op_of(memref), symbols[:rank], symbols[rank:]), known


# Positions in an allocation, for the ops that spell them out.


def _allocation(memref: Expr) -> Expr:
    """The memref from whose start the offsets of this one count."""
    while isinstance(memref, Apply) and memref.name != "memref.view":
        memref = memref.args[0]
    return memref


def dense_strides(shape: Indices) -> Indices:
    sizes = [as_expr(1) if size.number == 0 else size for size in reversed(shape)]
    return [*accumulate(sizes, times, initial=as_expr(1))][-2::-1]


def _layout(allocation: Expr) -> tuple[Indices, Expr]:
    """The strides and the offset. Those that the type leaves open are as `run` chooses them."""
    type, shape = allocation.type, view_of(allocation).shape
    assert isinstance(type, MemRefType)
    stated, strides = descriptor_of(type), dense_strides(shape)
    if stated and all(b in (None, a.number) for a, b in zip(strides, stated.strides, strict=True)):
        return strides, as_expr(stated.offset or 0)
    if not (stated and type.is_static) or min((found := placed(type, type.static_shape)).strides) < 0:
        raise UnsupportedError(f"loop nests cannot tell where the elements of a {type} lie in their allocation.")
    return [*map(as_expr, found.strides)], as_expr(found.offset)


def _as_row(allocation: Expr) -> View:
    """A position is split into subscripts, from the longest stride down. With constant sizes the divisions cancel."""
    whole, (strides, offset) = view_of(allocation), _layout(allocation)
    axes = [axis for axis, size in enumerate(whole.shape) if size.number != 1]
    if all(stride.number is not None for stride in strides):
        axes.sort(key=lambda axis: -(strides[axis].number or 0))

    def place(at: Indices) -> Indices:
        rest, indices = at[0] - offset, [as_expr(0)] * len(strides)
        for axis in axes:
            indices[axis] = floordiv(rest, strides[axis])
            rest -= times(indices[axis], strides[axis])
        if rest.number != 0 and indices:  # It may fall between two elements.
            indices[0] = choice(compare("eq", rest, 0), indices[0], _OUTSIDE)
        return indices

    return whole.reindexed([_position(allocation, [size - 1 for size in whole.shape]) + 1], place)


def _position(memref: Expr, at: Indices) -> Expr:
    if _allocation(memref) is memref:
        strides, offset = _layout(memref)
        return offset + total((times(*pair), 1) for pair in zip(at, strides, strict=True))
    assert isinstance(memref, Apply)
    _, map, symbols = _link(memref)
    indices = evaluated(map.subscripts, at, symbols)
    return indices[0] if "reinterprets" in memref.decl.traits else _position(memref.args[0], indices)


def descriptor(memref: Expr) -> Descriptor:
    """Its entries are expressions."""
    shape = view_of(memref).shape
    axes = range(len(shape))
    offset, *steps = (_position(memref, [as_expr(axis == moved) for axis in axes]) for moved in (None, *axes))
    return Descriptor(tuple(shape), tuple(step - offset for step in steps), offset)


# Copies.


def copying(source: View, target: View, location: Location) -> Statement:
    """The two must have one shape, and must not overlap."""

    def move(at: Indices) -> Statement:
        element = Load(source.buffer, tuple(source.place(at)), location=location)
        return Store(target.buffer, tuple(target.place(at)), element, location=location)

    return for_each(target.shape, move)


def with_whole_results(nest: Nest) -> Nest:
    """Each view that the function returns is copied to a buffer of its own."""
    body, results, location = list(nest.body), [], nest.function.body.terminator.location
    for result in nest.results:
        if isinstance(result.type, MemRefType) and not isinstance(uncast(result), Whole):
            view = view_of(result)
            result = Whole(copy := Buffer("result", view.buffer.element, tuple(view.shape)))
            body += Declare(copy, location=location), *simplify((copying(view, view_of(result), location),))
        results.append(result)
    return replace(nest, body=tuple(body), results=tuple(results))
