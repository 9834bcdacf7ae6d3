"""Reducing whole arrays, and multiplying them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from tensorlab.dialects._reductions import OF_STABLEHLO
from tensorlab.frontends.python.arithmetic import apply_ufunc, where
from tensorlab.frontends.python.arrays import as_array, as_axes, astype, iota, require_array, reshaped, size_of
from tensorlab.frontends.python.code import Code
from tensorlab.frontends.python.complexes import PARTS, part_of
from tensorlab.frontends.python.formulas import Position
from tensorlab.frontends.python.primitives import common_shape, convert, reshape, same_size, transpose
from tensorlab.frontends.python.values import (
    Kind,
    Number,
    Object,
    Shape,
    Size,
    View,
    as_number,
    common_kind,
    is_complex,
    is_known,
    numpy_kind,
    shape_of,
    spell,
    static,
)
from tensorlab.frontends.python.varying import accumulate, formula_for, masks_of, own_position, stored, varies
from tensorlab.frontends.python.views import element, in_memory, read, subscript
from tensorlab.ir import TensorType, UnsupportedError, type_of_dtype


def _operand(code: Code, a: Object) -> Object:
    """A tensor, or a view if loops must go through it."""
    require_array(a)
    return a if varies(code, a) else read(code, a)


def _fold_in_loops(
    ufunc: np.ufunc, code: Code, a: View, axes: list[int], neutral: np.generic, keepdims: bool
) -> Object:
    kept = [at for at in range(len(a.shape)) if keepdims or at not in axes]
    along = next((each for each in masks_of(code, a.shape, a) if len(a.shape) + each.axis in axes), None)
    terms = formula_for(code, a, a.shape)[along]

    def step(total: Number, position: Position, place: Position) -> Object:
        at = dict(zip(kept, position, strict=True)) | dict(zip(axes, place, strict=True))
        term = terms.at([at[axis] for axis in sorted(at)])
        return apply_ufunc(code, ufunc, total, convert(code, term, total.kind))

    shape = tuple(1 if at in axes else a.shape[at] for at in kept)
    by_rows = len(a.shape) - 1 not in axes and a.axes[-1].along == len(a.buffer.shape) - 1
    inside = along and along._replace(axis=axes.index(len(a.shape) + along.axis) - len(axes))
    return accumulate(code, neutral, shape, tuple(a.shape[at] for at in axes), step, inside, by_rows)


def fold(
    name: str, code: Code, a: Object, axis: Object = None, dtype: Object = None, *, keepdims: Object = False
) -> Object:
    """`name` is the `stablehlo` op that combines two elements."""
    a, reduction = _operand(code, a), OF_STABLEHLO[f"stablehlo.{name}"]
    axes, is_extremum = sorted(as_axes(axis, len(a.shape))), reduction.order is not None
    if not is_known(keepdims):
        raise UnsupportedError("keepdims must be a constant.")
    if dtype is None:
        dtype = bool if reduction.is_bitwise else a.kind.dtype if is_extremum else np.zeros(1, a.kind.dtype).sum().dtype
    kind = numpy_kind(dtype)
    if kind.dtype == np.float16 and not is_extremum:  # NumPy adds those up in 32 bits.
        return astype(code, fold(name, code, a, axis, np.float32, keepdims=keepdims), kind.dtype)
    if kind.real.dtype == np.float32 and name == "add" and isinstance(a, View):  # In order, a long sum would stall.
        total = fold(name, code, a, axis, np.promote_types(kind.dtype, float), keepdims=keepdims)
        return astype(code, total, kind.dtype)
    for size in (a.shape[at] for at in axes) if is_extremum else ():
        if not (isinstance(size, int) and size):
            code.cf.assert_(convert(code, as_number(size), numpy_kind(bool)).value, msg=f"an empty array has no {name}")
    scalar = TensorType((), type_of_dtype(kind.dtype))
    neutral = reduction.array_identity(scalar.element)
    if is_extremum and is_complex(a):  # The order is NumPy's own.
        a, neutral = in_memory(code, a), kind.dtype.type(complex(neutral.real, neutral.real))
    if isinstance(a, View):
        return _fold_in_loops(getattr(np, reduction.ufunc), code, a, axes, neutral, keepdims)
    operands = [convert(code, a, kind).value, code.constant(neutral, scalar, "stablehlo")]
    body = code.region([scalar, scalar], partial(code.build, reduction.stablehlo), "stablehlo.return")
    left = tuple(size for at, size in enumerate(a.shape) if at not in axes)
    type = scalar.with_shape(static(left))
    op = code.create("stablehlo.reduce", operands, attrs={"dimensions": axes}, regions=[body], results=type)
    kept = tuple(1 if at in axes else size for at, size in enumerate(a.shape))
    return reshape(code, Number(op.result, kind, left), kept if keepdims else left)


def mean(code: Code, a: Object, axis: Object = None, *, keepdims: Object = False) -> Object:
    return _average(code, a, axis, 0, keepdims)


def _average(code: Code, a: Object, axis: Object, ddof: Object, keepdims: Object) -> Object:
    """The sum over the count, less `ddof`."""
    a = _operand(code, a)
    kind = a.kind if a.kind.dtype.kind in "fc" else numpy_kind(float)
    total = fold("add", code, a, axis, np.promote_types(kind.dtype, np.float32), keepdims=keepdims)
    count: Object = as_number(size_of(code, [a.shape[at] for at in as_axes(axis, len(a.shape))]))
    if ddof != 0:
        count = apply_ufunc(code, np.maximum, apply_ufunc(code, np.subtract, count, ddof), 0)
    return astype(code, apply_ufunc(code, np.true_divide, total, count), kind.dtype)


def variance(code: Code, a: Object, axis: Object = None, *, ddof: Object = 0, keepdims: Object = False) -> Object:
    a = _operand(code, a)
    deviation = apply_ufunc(code, np.subtract, a, mean(code, a, axis, keepdims=True))
    return _average(code, squared_size(code, deviation), axis, ddof, keepdims)


def squared_size(code: Code, a: Object) -> Object:
    if not is_complex(a):
        return apply_ufunc(code, np.square, a)
    return apply_ufunc(code, np.add, *(apply_ufunc(code, np.square, part_of(name, code, a)) for name in PARTS))


def position(name: str, code: Code, a: Object, axis: Object = None) -> Object:
    """`argmax` and `argmin`: the first place that holds the extreme, or a NaN."""
    a = _operand(code, a) if axis is not None or len(shape_of(a)) == 1 else reshaped(code, a, -1)
    (axis,) = as_axes(0 if axis is None else (axis,), len(a.shape))
    is_extreme = apply_ufunc(code, np.equal, a, fold(name, code, a, axis, keepdims=True))
    is_extreme = apply_ufunc(code, np.bitwise_or, is_extreme, apply_ufunc(code, np.isnan, a))
    if isinstance(a, View):
        others, last = a.shape[:axis] + a.shape[axis + 1 :], as_number(a.shape[axis])

        def step(first: Number, at: Sequence[Size], place: Sequence[Size]) -> Object:
            is_here = element(code, is_extreme, [*at[:axis], *place, *at[axis:]])
            return apply_ufunc(code, np.minimum, first, where(code, is_here, as_number(place[0]), last))

        return accumulate(code, np.int64(np.iinfo(np.int64).max), others, (a.shape[axis],), step)
    return fold("minimum", code, where(code, is_extreme, iota(code, a.shape, axis), as_number(a.shape[axis])), axis)


# Products.


def _matmul_in_loops(code: Code, a: View, b: View, kind: Kind, depth: Size) -> Object:
    wide = Kind(np.dtype(np.float32)) if kind.dtype == np.float16 else kind
    if wide.real.dtype == np.float32 and len(a.shape) == len(b.shape) == 1:  # In order, a long sum would stall.
        wide = Kind(np.promote_types(wide.dtype, float))
    # An operand's elements are each used once, if the other is a vector.
    left = formula_for(code, a, a.shape)[None] if len(b.shape) == 1 else stored(code, a)
    right = formula_for(code, b, b.shape)[None] if len(a.shape) == 1 else stored(code, b)
    batch = common_shape(code, [replace(x, axes=x.axes[:-2]) for x in (a, b)])
    rows, columns = a.shape[-2:-1], b.shape[1:][-1:]

    def step(total: Number, at: Sequence[Size], place: Sequence[Size]) -> Object:
        first, second = (own_position(code, x.shape[:-2], batch, at) for x in (a, b))
        row, column = at[len(batch) : len(batch + rows)], at[len(batch + rows) :]
        factors = left.at([*first, *row, *place]), right.at([*second, *place, *column])
        product = apply_ufunc(code, np.multiply, *(convert(code, x, wide) for x in factors))
        return apply_ufunc(code, np.add, total, product)

    product = accumulate(code, wide.dtype.type(0), batch + rows + columns, (depth,), step)
    return product if wide == kind else astype(code, product, kind.dtype)


def matmul(code: Code, a: Object, b: Object) -> Object:
    a, b = _operand(code, a), _operand(code, b)
    kind, message = common_kind([a, b]), f"the shapes {spell(a.shape)} and {spell(b.shape)} cannot be multiplied"
    depth = same_size(code, a.shape[-1], b.shape[-2:][0], message)
    if varies(code, a, b):
        return _matmul_in_loops(code, in_memory(code, a), in_memory(code, b), kind, depth)
    a, b = read(code, a), read(code, b)
    rows, columns = a.shape[-2:-1], b.shape[1:][-1:]
    batch: Shape = ()
    if len(a.shape) > 2 and len(b.shape) > 2:
        batch = common_shape(code, [Number(x.value, kind, x.shape[:-2]) for x in (a, b)])
        shapes = (*batch, *rows, depth), (*batch, depth, *columns)
        shape = (*batch, *rows, *columns)
    else:
        shapes = (*a.shape[:-1], depth), (*b.shape[:-2], depth, *columns)
        shape = (*a.shape[:-1], *b.shape[:-2], *columns)
    numbers = {
        "lhs_batching_dimensions": range(len(batch)),
        "rhs_batching_dimensions": range(len(batch)),
        "lhs_contracting_dimensions": [len(shapes[0]) - 1],
        "rhs_contracting_dimensions": [max(len(shapes[1]) - 2, 0)],
    }
    operands = [convert(code, x, kind, each).value for x, each in zip((a, b), shapes, strict=True)]
    type = TensorType(static(shape), type_of_dtype(kind.dtype))
    attrs = {"dot_dimension_numbers": numbers, "precision_config": ["HIGHEST"] * 2}  # A GPU's default is TF32.
    product = Number(code.emit("stablehlo.dot_general", *operands, **attrs, results=type), kind, shape)
    if len(a.shape) == 2 < len(b.shape):  # The rows came out before the stack of matrices.
        return transpose(code, product, [*range(1, len(shape) - 1), 0, len(shape) - 1])
    return reshape(code, product, shape)


def dot(code: Code, a: Object, b: Object) -> Object:
    if not (shape_of(a) and shape_of(b)):
        return apply_ufunc(code, np.multiply, as_array(code, a), as_array(code, b))
    if len(shape_of(b)) > 2:
        return NotImplemented
    return matmul(code, a, b)


def outer(code: Code, a: Object, b: Object) -> Object:
    if varies(code, a, b) and len(shape_of(a)) == len(shape_of(b)) == 1:
        return apply_ufunc(code, np.multiply, subscript(code, in_memory(code, a), (..., None)), b)
    return apply_ufunc(code, np.multiply, reshaped(code, a, -1, 1), reshaped(code, b, -1))
