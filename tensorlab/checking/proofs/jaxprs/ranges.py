"""An abstract interpreter of jaxprs, which keeps of each tensor only the kinds of number that it may hold."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from operator import or_
from typing import Any, NamedTuple

import numpy as np
from jax.extend.core import JaxprEqn

from tensorlab.checking.proofs.jaxprs.functions import function_of
from tensorlab.checking.proofs.jaxprs.interpreter import CALLS, Interpreter
from tensorlab.checking.proofs.jaxprs.moves import INDEXED, MOVES, fills_of
from tensorlab.checking.proofs.jaxprs.steps import Function, is_known, numbered
from tensorlab.checking.proofs.reals.ranges import Range, range_of_array, range_of_term, range_of_ufunc
from tensorlab.checking.proofs.symbolic import array_of, terms_of
from tensorlab.checking.proofs.terms import DType, translate, unknown
from tensorlab.ir.machine import Array


class Bound(NamedTuple):
    """Says that each element of a tensor is NaN, or else no less than all of one row of `source`."""

    source: Abstract
    source_rows: Array
    """The number of the row in which each element of the source lies."""
    rows: Array
    """The number of the row that each element of the tensor bounds."""


@dataclass(frozen=True, eq=False)
class Abstract:
    shape: tuple[int, ...]
    dtype: DType
    range: Range
    bound: Bound | None = None

    def bounds(self, other: Array) -> bool:
        """Whether no element of the other is greater than the one in the same place here."""
        bound = self.bound
        return bool(bound and bound.source is other and (bound.rows == bound.source_rows).all())


def range_of(x: Array) -> Range:
    return range_of_array(x) if is_known(x) else x.range


class Ranges(Interpreter):
    """Signs alone would not show that a softmax with a mask of `-inf` is never infinite. That takes a `Bound`."""

    def apply(self, equation: JaxprEqn, *operands: Array) -> Sequence[Array]:
        name, params = equation.primitive.name, equation.params
        if name in CALLS or all(map(is_known, operands)):
            return super().apply(equation, *operands)
        results: list[Any] = [atom.aval for atom in equation.outvars]
        if not all(np.prod(x.shape) and isinstance(x.dtype, np.dtype) and x.dtype.kind != "c" for x in operands):
            return [Abstract(x.shape, x.dtype, Range.ANY) for x in results]
        if all(isinstance(x.dtype, np.dtype) and x.dtype.kind in "biu" for x in results):
            return [Abstract(x.shape, x.dtype, Range.REAL) for x in results]
        if function := function_of(name, params, is_strict=False):
            found = range_of(self.each(function, *operands, dtype=results[0].dtype))
        else:
            found = _of_move_or_fold(equation, *operands)
        if name == "sub" and isinstance(operands[1], Abstract) and operands[1].bounds(operands[0]):
            found &= ~Range.ABOVE_ZERO
        if name == "div" and isinstance(operands[1], Abstract) and operands[1].bounds(operands[0]):
            found &= Range.ANY if operands[0].range & Range.BELOW_ZERO else ~Range.INFINITE
        return [Abstract(x.shape, x.dtype, found, _bound(name, params, x, *operands)) for x in results]

    def each(self, function: Function, *operands: Array, dtype: DType) -> Array:
        """Runs the function on one term for each tensor, so that `x * x` is seen to be a square."""
        if all(map(is_known, operands)):
            return function(*operands)
        inputs = {unknown(id(x), x.dtype): range_of(x) for x in operands}
        scalars = [x.flat[0] if _is_uniform(x) else array_of(unknown(id(x), x.dtype), x.dtype) for x in operands]
        found = translate(terms_of(function(*scalars)).item(), range_of_term, inputs)
        return Abstract(np.broadcast_shapes(*(x.shape for x in operands)), dtype, found)


def _is_uniform(x: Array) -> bool:
    return is_known(x) and bool((x == x.flat[0]).all())


def _of_move_or_fold(equation: JaxprEqn, *operands: Array) -> Range:
    name, params = equation.primitive.name, equation.params
    ranges = [range_of(x) for x in operands]
    match name:
        case _ if name in MOVES or name in INDEXED:
            return reduce(or_, [*ranges[: INDEXED.get(name)], *map(range_of, fills_of(equation))])
        case "reduce_max" | "reduce_min" | "cummax" | "cummin":
            return ranges[0]
        case "reduce_window_max" | "reduce_window_min" if _no_window_is_empty(**params):
            return ranges[0]
        case "reduce_sum" | "cumsum":
            return _sums(ranges[0])
        case "reduce_window_sum":
            return _sums(ranges[0] | Range.ZERO)
        case "dot_general" | "conv_general_dilated":
            return _sums(range_of_ufunc("multiply", ranges[0] | Range.ZERO, ranges[1]))
        case "scatter" | "scatter-add":
            return _sums(ranges[0] | ranges[2])
    return Range.ANY


def _sums(terms: Range) -> Range:
    return terms | range_of_ufunc("add", terms, terms)


def _no_window_is_empty(
    window_dimensions: Any, padding: Any, base_dilation: Any, window_dilation: Any, **_: Any
) -> bool:
    is_dense = {*base_dilation, *window_dilation} == {1}
    return is_dense and all(max(edges) < size for edges, size in zip(padding, window_dimensions, strict=True))


def _bound(name: str, params: dict[str, Any], result: Any, *operands: Array) -> Bound | None:
    """A row's maximum bounds it, and so does its sum if nothing in it is negative."""
    x: Abstract = operands[0]
    if name == "reduce_max" or (name == "reduce_sum" and not x.range & Range.BELOW_ZERO):
        (rows,) = numbered(result)
        return Bound(x, np.expand_dims(rows, params["axes"]), rows)
    if name in ("broadcast_in_dim", "reshape") and len(operands) == 1 and x.bound:
        return x.bound._replace(rows=MOVES[name](x.bound.rows, **params))
    for x, other in (operands, operands[::-1]) if name in ("max", "add") else ():
        if isinstance(x, Abstract) and x.shape == result.shape and x.bound:
            return x.bound if name == "max" or not range_of(other) & Range.BELOW_ZERO else None
    return None
