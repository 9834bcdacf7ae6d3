"""Whole arrays: making them, reducing them, multiplying them and changing their shapes."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial, reduce
from typing import Any

import numpy as np

from tensorlab.frontends.python.arithmetic import apply_ufunc, where
from tensorlab.frontends.python.code import Code
from tensorlab.frontends.python.primitives import (
    common_shape,
    convert,
    reshape,
    same_size,
    shape_tensor,
    size_value,
    transpose,
)
from tensorlab.frontends.python.values import (
    INDEX,
    Kind,
    Number,
    Shape,
    Size,
    View,
    as_number,
    common_kind,
    describe,
    is_array,
    is_known,
    kind_of,
    numpy_kind,
    shape_of,
    spell,
    static,
)
from tensorlab.frontends.python.views import as_size, compute, put, read, subscript
from tensorlab.ir import TensorType, UnsupportedError, Value, i64, index, type_of_dtype

# Making arrays.


def as_shape(code: Code, shape: Any) -> Shape:
    return tuple(as_size(code, size, "a size") for size in (shape if isinstance(shape, tuple) else (shape,)))


def empty(code: Code, shape: Any, dtype: Any = None) -> View:
    sizes = as_shape(code, shape)
    if any(isinstance(size, int) and size < 0 for size in sizes):
        raise UnsupportedError(f"the shape {spell(sizes)} has a negative size.")
    buffer = code.allocate(numpy_kind(dtype), sizes, code.assignee)
    buffer.has_gaps = True
    return buffer.whole


def full(code: Code, shape: Any, fill_value: Any, dtype: Any = None) -> View:
    view = empty(code, shape, kind_of(fill_value).dtype if dtype is None else dtype)
    put(code, view, read(code, fill_value))
    view.buffer.has_gaps = False
    return view


def like(a: Any, dtype: Any) -> dict[str, Any]:
    return {"shape": tuple(map(as_number, shape_of(a))), "dtype": kind_of(a).dtype if dtype is None else dtype}


def array(code: Code, object: Any, dtype: Any = None) -> Any:
    """A copy of an array, or a new one from nested lists."""
    if not isinstance(object, tuple):
        return astype(code, object, kind_of(object).dtype if dtype is None else dtype)
    shape: tuple[int, ...] = ()
    leaves: list[Any] = [object]
    while leaves and all(isinstance(leaf, tuple) and len(leaf) == len(leaves[0]) for leaf in leaves):
        shape, leaves = (*shape, len(leaves[0])), [item for leaf in leaves for item in leaf]
    if dtype is None:
        dtype = np.result_type(*(kind_of(leaf).dtype for leaf in leaves)) if leaves else float
    if any(static(shape_of(leaf)) != static(shape_of(leaves[0])) for leaf in leaves):
        raise UnsupportedError("the items of a new array must all have one shape.")
    view = empty(code, (*shape, *map(as_number, shape_of(leaves[0]) if leaves else ())), dtype)
    for place, leaf in zip(np.ndindex(*shape), leaves, strict=True):
        put(code, subscript(code, view, place), read(code, leaf))
    view.buffer.has_gaps = False
    return view


def astype(code: Code, a: Any, dtype: Any) -> Any:
    kind = numpy_kind(dtype)
    if isinstance(a, View) and a.buffer.has_gaps and a == a.buffer.whole and a.kind == kind:
        copy = empty(code, **like(a, None))
        code.memref.copy(a.buffer.memref, copy.buffer.memref)
        return copy
    return convert(code, read(code, a), kind)


def _iota(code: Code, shape: Shape, axis: int) -> Number:
    type = TensorType(static(shape), i64)
    name, sizes = ("iota", []) if type.is_static else ("dynamic_iota", [shape_tensor(code, shape)])
    return Number(code.emit(f"stablehlo.{name}", *sizes, iota_dimension=axis, results=type), Kind(INDEX.dtype), shape)


def arange(code: Code, *bounds: Any, dtype: Any = None) -> Any:
    start, step, length = progression(code, bounds)
    numbers = _iota(code, (length,), 0)
    numbers = numbers if step == 1 else apply_ufunc(code, np.multiply, numbers, as_number(step))
    numbers = numbers if start == 0 else apply_ufunc(code, np.add, numbers, as_number(start))
    return numbers if dtype is None else astype(code, numbers, dtype)


def range_of(code: Code, bounds: Sequence[Any]) -> tuple[Size, Size, Size]:
    """The start, the stop and the step of `range(*bounds)`."""
    if not 1 <= len(bounds) <= 3:
        raise UnsupportedError(f"a range takes 1 to 3 arguments, not {len(bounds)}.")
    given = [as_size(code, bound, "an argument of a range") for bound in bounds]
    start, stop, step = [0, *given, 1] if len(given) == 1 else [*given, 1][:3]
    if step == 0:
        raise UnsupportedError("the step of a range must not be 0.")
    if not isinstance(step, int):
        code.cf.assert_(code.arith.cmpi(step, size_value(code, 0), predicate="ne"), msg="the step of a range is 0")
    return start, stop, step


def progression(code: Code, bounds: Sequence[Any]) -> tuple[Size, Size, Size]:
    """The start, the step and the length of `range(*bounds)`."""
    start, stop, step = range_of(code, bounds)
    return start, step, compute(code, "maxsi", compute(code, "ceildivsi", compute(code, "subi", stop, start), step), 0)


def eye(code: Code, n: Any, dtype: Any = None) -> Any:
    shape = as_shape(code, (n, n))
    return astype(code, apply_ufunc(code, np.equal, _iota(code, shape, 0), _iota(code, shape, 1)), dtype)


# Shapes.


def size_of(code: Code, shape: Sequence[Size]) -> Size:
    product: Size = 1
    for size in shape:
        product = compute(code, "muli", size, product)
    return product


def _axes(axis: Any, rank: int) -> list[int]:
    axes = range(rank) if axis is None else axis if isinstance(axis, tuple) else [axis]
    if not all(isinstance(each, int | np.integer) and -rank <= each < rank for each in axes):
        raise UnsupportedError(f"an axis must be a constant from {-rank} to {rank - 1}.")
    if len({each % rank for each in axes}) < len(axes):
        raise UnsupportedError("an axis is given twice.")
    return [int(each) % rank for each in axes]


def permute(code: Code, a: Any, *axes: Any) -> Any:
    rank = len(shape_of(a))
    order = _axes(axes[0] if len(axes) == 1 else axes, rank) if axes else list(range(rank))[::-1]
    if len(order) != rank:
        raise UnsupportedError(f"needs an order for all {rank} axes.")
    return (
        View(a.buffer, a.offsets, tuple(a.axes[at] for at in order))
        if isinstance(a, View)
        else transpose(code, a, order)
    )


def reshaped(code: Code, a: Any, *shape: Any) -> Number:
    """A copy, where NumPy may give a view."""
    a, sizes = _tensor(code, a), list(as_shape(code, shape[0] if len(shape) == 1 else shape))
    total, message = size_of(code, a.shape), f"the shape {spell(a.shape)} cannot become {spell(tuple(sizes))}"
    if -1 in sizes and (others := size_of(code, [size for size in sizes if size != -1])) != 0:
        sizes[sizes.index(-1)] = compute(code, "ceildivsi", total, others)
    if any(isinstance(size, int) and size < 0 for size in sizes):
        raise UnsupportedError(f"{message}.")
    same_size(code, total, size_of(code, sizes), message)
    return reshape(code, a, tuple(sizes))


def _tensor(code: Code, a: Any) -> Number:
    if not shape_of(a):
        raise UnsupportedError(f"needs an array of at least one dimension, not {describe(a)}.")
    tensor: Number = read(code, a)
    return tensor


# Reductions.


def _extreme(dtype: np.dtype[Any], highest: bool) -> Any:
    if dtype.kind in "iu":
        return np.iinfo(dtype).max if highest else np.iinfo(dtype).min
    return highest if dtype.kind == "b" else math.inf if highest else -math.inf


def _is_varying(code: Code, a: Any) -> bool:
    """Whether it is a vector whose length changes as the program runs, which no tensor's can on JAX."""
    is_vector = isinstance(a, View) and len(a.axes) == 1 and a.kind.dtype != np.float16
    return is_vector and isinstance(a.shape[0], Value) and a.shape[0] not in code.bounds.sizes


def _sum_in_a_loop(code: Code, kind: Kind, length: Size, *factors: View) -> Number:
    total, body = full(code, (), 0, kind.dtype), code.child(Value(index, "term"))
    code.bounds.count(body.args[0], 0, length, 1)
    with code.inside(body):
        elements = [subscript(code, factor, as_number(body.args[0])) for factor in factors]
        put(code, total, apply_ufunc(code, np.add, total, reduce(partial(apply_ufunc, code, np.multiply), elements)))
    code.nest("scf.for", [size_value(code, each) for each in (0, length, 1)], body)
    result: Number = read(code, total)
    return result


def fold(name: str, code: Code, a: Any, axis: Any = None, dtype: Any = None, *, keepdims: Any = False) -> Number:
    """`name` is the `stablehlo` op that combines two elements."""
    if name == "add" and axis is dtype is None and keepdims is False and _is_varying(code, a):
        return _sum_in_a_loop(code, numpy_kind(np.zeros(1, a.kind.dtype).sum().dtype), a.shape[0], a)
    a = _tensor(code, a)
    axes, is_extremum = sorted(_axes(axis, len(a.shape))), name in ("maximum", "minimum")
    if not is_known(keepdims):
        raise UnsupportedError("keepdims must be a constant.")
    if dtype is None:
        dtype = (
            bool if name in ("and", "or") else a.kind.dtype if is_extremum else np.zeros(1, a.kind.dtype).sum().dtype
        )
    kind = numpy_kind(dtype)
    if kind.dtype == np.float16 and not is_extremum:  # NumPy adds those up in 32 bits.
        return convert(code, fold(name, code, a, axis, np.float32, keepdims=keepdims), kind)
    for size in (a.shape[at] for at in axes) if is_extremum else ():
        if not (isinstance(size, int) and size):
            code.cf.assert_(convert(code, as_number(size), numpy_kind(bool)).value, msg=f"an empty array has no {name}")
    element = TensorType((), type_of_dtype(kind.dtype))
    neutral = _extreme(kind.dtype, name == "minimum") if is_extremum else kind.dtype.type(name in ("multiply", "and"))
    operands = [convert(code, a, kind).value, code.constant(neutral, element, "stablehlo")]
    body = code.region([element, element], partial(code.build, f"stablehlo.{name}"), "stablehlo.return")
    left = tuple(size for at, size in enumerate(a.shape) if at not in axes)
    op = code.create(
        "stablehlo.reduce",
        operands,
        attrs={"dimensions": axes},
        regions=[body],
        results=element.with_shape(static(left)),
    )
    kept = tuple(1 if at in axes else size for at, size in enumerate(a.shape))
    return reshape(code, Number(op.result, kind, left), kept if keepdims else left)


def mean(code: Code, a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    a = _tensor(code, a)
    kind = a.kind if a.kind.dtype.kind == "f" else numpy_kind(float)
    total = fold("add", code, a, axis, np.promote_types(kind.dtype, np.float32), keepdims=keepdims)
    count = size_of(code, [a.shape[at] for at in _axes(axis, len(a.shape))])
    return convert(code, apply_ufunc(code, np.true_divide, total, as_number(count)), kind)


def variance(code: Code, a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    a = _tensor(code, a)
    deviation = apply_ufunc(code, np.subtract, a, mean(code, a, axis, keepdims=True))
    return mean(code, apply_ufunc(code, np.square, deviation), axis, keepdims=keepdims)


def position(name: str, code: Code, a: Any, axis: Any = None) -> Number:
    """`argmax` and `argmin`: the first place that holds the extreme, or a NaN."""
    a = _tensor(code, a) if axis is not None else reshaped(code, a, -1)
    (axis,) = _axes(0 if axis is None else (axis,), len(a.shape))
    is_extreme = apply_ufunc(code, np.equal, a, fold(name, code, a, axis, keepdims=True))
    is_extreme = apply_ufunc(code, np.bitwise_or, is_extreme, apply_ufunc(code, np.isnan, a))
    return fold("minimum", code, where(code, is_extreme, _iota(code, a.shape, axis), as_number(a.shape[axis])), axis)


# Products.


def matmul(code: Code, a: Any, b: Any) -> Number:
    if _is_varying(code, a) and _is_varying(code, b):
        length = same_size(code, a.shape[0], b.shape[0], "vectors of different lengths cannot be multiplied")
        return _sum_in_a_loop(code, common_kind([a, b]), length, a, b)
    a, b = _tensor(code, a), _tensor(code, b)
    kind, message = common_kind([a, b]), f"the shapes {spell(a.shape)} and {spell(b.shape)} cannot be multiplied"
    depth = same_size(code, a.shape[-1], b.shape[-2:][0], message)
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
    product = Number(
        code.emit("stablehlo.dot_general", *operands, dot_dimension_numbers=numbers, results=type), kind, shape
    )
    if len(a.shape) == 2 < len(b.shape):  # The rows came out before the stack of matrices.
        return transpose(code, product, [*range(1, len(shape) - 1), 0, len(shape) - 1])
    return reshape(code, product, shape)


def dot(code: Code, a: Any, b: Any) -> Any:
    if not (is_array(a) and is_array(b)):
        return apply_ufunc(code, np.multiply, a, b)
    if len(shape_of(b)) > 2:
        raise UnsupportedError("np.dot is supported only if its second operand is a vector or a matrix. Use @.")
    return matmul(code, a, b)


def outer(code: Code, a: Any, b: Any) -> Any:
    return apply_ufunc(code, np.multiply, reshaped(code, a, -1, 1), reshaped(code, b, -1))
