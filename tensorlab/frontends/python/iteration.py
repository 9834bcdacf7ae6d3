"""What a `for` loop goes through: ranges, arrays, and `enumerate`, `zip` and `reversed` of those."""

from __future__ import annotations

import ast
import operator
from collections.abc import Callable
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from tensorlab.frontends.python.arithmetic import apply_operator
from tensorlab.frontends.python.arrays import as_shape, length_of, range_of, size_of, unravelled, with_defaults
from tensorlab.frontends.python.expressions import Expressions
from tensorlab.frontends.python.values import (
    INDEX,
    MAX_SIZE,
    Number,
    Object,
    Shape,
    Size,
    View,
    describe,
    is_natural,
    limit_of,
    shape_of,
)
from tensorlab.frontends.python.views import compute, in_memory
from tensorlab.ir import UnsupportedError, Value


class Counted(NamedTuple):
    """A range, and what the loop makes of each of its numbers."""

    start: Size
    stop: Size
    step: Size
    item: Callable[[Size], Object]
    arrays: tuple[View, ...] = ()
    """Those that the items come from."""


Items = Counted | tuple[Object, ...]
"""A tuple is left as it is: its items may differ in type, so the loop over it is unrolled."""


def iterated(reader: Expressions, node: ast.expr) -> Items:
    with reader.frame.at(node):
        match node:
            case ast.Call(callee, [items], [ast.keyword("start", first)]) if reader.evaluate(callee) is enumerate:
                return _enumerate(reader, iterated(reader, items), reader.evaluate(first))
            case ast.Attribute(owner, "flat"):
                return _elements(reader, reader.evaluate(owner), lambda position, x: x)
        if isinstance(node, ast.Call) and all(ast.unparse(each) == "strict=False" for each in node.keywords):
            callee = reader.evaluate(node.func)
            is_numbas = (getattr(callee, "__module__", None) or "").startswith("numba")
            if callee is range or (is_numbas and callee.__name__ == "prange"):
                return _range(reader, reader.items(node.args))
            if callee is np.ndindex:
                sizes = reader.items(node.args)
                return _positions(reader, as_shape(reader.code, sizes[0] if len(sizes) == 1 else sizes))
            if callee is np.ndenumerate and len(node.args) == 1:
                return _elements(reader, reader.evaluate(node.args[0]), lambda position, x: (position, x))
            if callee is zip and node.args:
                return _zip(reader, [iterated(reader, each) for each in node.args])
            if callee is reversed and len(node.args) == 1:
                return _reversed(reader, iterated(reader, node.args[0]))
            if callee is enumerate and len(node.args) in (1, 2):
                return _enumerate(reader, iterated(reader, node.args[0]), *reader.items(node.args[1:]))
        x = reader.evaluate(node)
        if isinstance(x, range):
            return _range(reader, (x.start, x.stop, x.step))
        if isinstance(x, tuple):
            return x
        if not shape_of(x):
            raise UnsupportedError(f"a loop can go through a range, an array or a tuple, but not {describe(x)}.")
        view = in_memory(reader.code, x)
        return Counted(0, view.shape[0], 1, lambda at: reader.item(view, _number(at, True)), (view,))


def _number(at: Size, natural: bool, limit: int = MAX_SIZE) -> int | Number:
    return Number(at, INDEX, is_natural=natural, limit=limit) if isinstance(at, Value) else at


def _range(reader: Expressions, bounds: tuple[Object, ...]) -> Counted:
    start, stop, step = range_of(reader.code, bounds)
    given = with_defaults(bounds)
    rises = is_natural(given[0]) and is_natural(given[2])
    falls = isinstance(step, int) and step < 0 and (stop == -1 or is_natural(given[1]))
    first, last, stride = map(limit_of, given)
    limit = max(first, last) if isinstance(stop, int) else min(max(first, last), first + stride * MAX_SIZE)
    return Counted(start, stop, step, partial(_number, natural=rises or falls, limit=limit))


def from_zero(reader: Expressions, counted: Items) -> Counted:
    """The same items, numbered 0, 1, 2."""
    if not isinstance(counted, Counted):
        return Counted(0, len(counted), 1, lambda at: reader.item(counted, _number(at, True)))
    start, stop, step, item, arrays = counted
    do = partial(compute, reader.code)
    length = length_of(reader.code, start, stop, step)
    return Counted(0, length, 1, lambda at: item(do("addi", start, do("muli", at, step))), arrays)


def _positions(reader: Expressions, shape: Shape) -> Counted:
    """In the order of rows, and as one loop, so that a `break` leaves all of them."""
    do = partial(compute, reader.code)

    def position(at: Size) -> tuple[Object, ...]:
        return tuple(_number(each, True) for each in unravelled(reader.code, at, shape))

    return Counted(0, size_of(reader.code, [do("maxsi", size, 0) for size in shape]), 1, position)


def _elements(reader: Expressions, x: Object, item: Callable[[tuple[Object, ...], Object], Object]) -> Counted:
    view = in_memory(reader.code, x)
    positions = _positions(reader, view.shape)
    return positions._replace(item=lambda at: item(key := positions.item(at), reader.item(view, key)), arrays=(view,))


def _zip(reader: Expressions, parts: list[Object]) -> Items:
    if not any(isinstance(part, Counted) for part in parts):
        return tuple(zip(*parts, strict=False))
    parts = [from_zero(reader, part) for part in parts]
    length = reduce(partial(compute, reader.code, "minsi"), [part.stop for part in parts])
    arrays = tuple(array for part in parts for array in part.arrays)
    return Counted(0, length, 1, lambda at: tuple(part.item(at) for part in parts), arrays)


def _reversed(reader: Expressions, counted: Items) -> Items:
    if not isinstance(counted, Counted):
        return counted[::-1]
    start, stop, _, item, arrays = counted if counted.step == 1 else from_zero(reader, counted)
    return Counted(compute(reader.code, "subi", stop, 1), compute(reader.code, "subi", start, 1), -1, item, arrays)


def _enumerate(reader: Expressions, counted: Items, first: Object = 0) -> Items:
    def number(at: Size) -> Object:
        is_zero = isinstance(first, int) and first == 0
        return _number(at, True) if is_zero else apply_operator(reader.code, operator.add, _number(at, True), first)

    if not isinstance(counted, Counted):
        return tuple((number(at), item) for at, item in enumerate(counted))
    plain = from_zero(reader, counted)
    return plain._replace(item=lambda at: (number(at), plain.item(at)))
