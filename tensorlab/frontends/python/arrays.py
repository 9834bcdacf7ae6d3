"""Whole arrays: making them, and changing their shapes."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from tensorlab.frontends.python.arithmetic import apply_ufunc
from tensorlab.frontends.python.code import Code
from tensorlab.frontends.python.overflow import as_bound
from tensorlab.frontends.python.primitives import (
    assert_sizes,
    convert,
    reshape,
    same_size,
    shape_tensor,
    transpose,
)
from tensorlab.frontends.python.unions import may_wrap
from tensorlab.frontends.python.values import (
    INDEX,
    Axis,
    Buffer,
    Kind,
    Number,
    Object,
    Shape,
    Size,
    View,
    as_number,
    cases_of,
    describe,
    kind_of,
    numpy_kind,
    shape_of,
    spell,
    static,
)
from tensorlab.frontends.python.varying import counting, elementwise, scratch, varies
from tensorlab.frontends.python.views import as_size, compute, copy_elements, following, in_memory, put, read, subscript
from tensorlab.ir import TensorType, UnsupportedError, i64

# Making arrays.


def as_shape(code: Code, shape: Object) -> Shape:
    return tuple(as_size(code, size, "a size") for size in (shape if isinstance(shape, tuple) else (shape,)))


def dtype_of(x: Object) -> np.dtype[Any]:
    """That of an array made from it."""
    dtypes = sorted({str(case.kind.dtype) for case in cases_of(x)})
    if len(dtypes) > 1 and may_wrap(kind_of(x)):
        raise UnsupportedError(f"needs one dtype, but it is {' or '.join(dtypes)}, depending on the path. Name one.")
    return kind_of(x).dtype


def empty(code: Code, shape: Object, dtype: Object = None) -> View:
    sizes = as_shape(code, shape)
    if any(isinstance(size, int) and size < 0 for size in sizes):
        raise UnsupportedError(f"the shape {spell(sizes)} has a negative size.")
    buffer = code.allocate(numpy_kind(dtype), sizes, code.assignee)
    buffer.has_gaps = True
    return buffer.whole


def full(code: Code, shape: Object, fill_value: Object, dtype: Object = None) -> View:
    view = empty(code, shape, dtype_of(fill_value) if dtype is None else dtype)
    put(code, view, read(code, fill_value))
    view.buffer.has_gaps = False
    return view


def empty_like(code: Code, a: Object, dtype: Object = None) -> View:
    return empty(code, tuple(map(as_number, shape_of(a))), dtype_of(a) if dtype is None else dtype)


def full_like(code: Code, a: Object, fill_value: Object, dtype: Object = None) -> View:
    return full(code, tuple(map(as_number, shape_of(a))), fill_value, dtype_of(a) if dtype is None else dtype)


def array(code: Code, object: Object, dtype: Object = None) -> Object:
    """A copy of an array, or a new one from nested lists."""
    if not isinstance(object, tuple):
        dtype = dtype_of(object) if dtype is None else dtype
        return astype(code, object, dtype) if shape_of(object) else full(code, (), object, dtype)
    shape: tuple[int, ...] = ()
    leaves: list[Object] = [object]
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


def astype(code: Code, a: Object, dtype: Object) -> Object:
    kind = numpy_kind(dtype)
    if varies(code, a):
        return elementwise(code, lambda each: convert(code, each, kind), a)
    if isinstance(a, View) and a.buffer.has_gaps and a == a.buffer.whole and a.kind == kind:
        copy = empty_like(code, a)
        code.memref.copy(a.buffer.memref, copy.buffer.memref)
        return copy
    if isinstance(a, View) and not a.axes:
        return full(code, (), a, dtype)
    return convert(code, read(code, a), kind)


def as_array(code: Code, x: Object) -> Object:
    """An operand that NumPy first makes an array, so that a Python number no longer gives way to another dtype."""
    return convert(code, x, Kind(kind_of(x).dtype)) if kind_of(x).weak else x


def iota(code: Code, shape: Shape, axis: int) -> Number:
    type = TensorType(static(shape), i64)
    name, sizes = ("iota", []) if type.is_static else ("dynamic_iota", [shape_tensor(code, shape)])
    return Number(code.emit(f"stablehlo.{name}", *sizes, iota_dimension=axis, results=type), Kind(INDEX.dtype), shape)


def arange(code: Code, *bounds: Object, dtype: Object = None) -> Object:
    if any(kind_of(x).dtype.kind in "fc" for x in bounds):
        return NotImplemented
    start, stop, step = range_of(code, bounds)
    length = compute(code, "maxsi", length_of(code, start, stop, step), 0)
    numbers: Object = iota(code, (length,), 0) if code.bounds.is_steady(length) else counting(code, length)
    numbers = numbers if step == 1 else apply_ufunc(code, np.multiply, numbers, as_number(step))
    numbers = numbers if start == 0 else apply_ufunc(code, np.add, numbers, as_number(start))
    return numbers if dtype is None else astype(code, numbers, dtype)


def with_defaults(bounds: Sequence[Object]) -> list[Object]:
    """All three arguments of a `range`."""
    return [0, *bounds, 1] if len(bounds) == 1 else [*bounds, 1][:3]


def range_of(code: Code, bounds: Sequence[Object]) -> tuple[Size, Size, Size]:
    """The start, the stop and the step of `range(*bounds)`."""
    if not 1 <= len(bounds) <= 3:
        raise UnsupportedError(f"a range takes 1 to 3 arguments, not {len(bounds)}.")
    given = [as_size(code, as_bound(bound), "an argument of a range") for bound in bounds]
    start, stop, step = with_defaults(given)
    if step == 0:
        raise UnsupportedError("the step of a range must not be 0.")
    if not isinstance(step, int):
        assert_sizes(code, step, "ne", 0, "the step of a range is 0")
    return start, stop, step


def length_of(code: Code, start: Size, stop: Size, step: Size) -> Size:
    """That of a range. If the range is empty, it may be negative."""
    return compute(code, "ceildivsi", compute(code, "subi", stop, start), step)


# Shapes.


def size_of(code: Code, shape: Sequence[Size]) -> Size:
    product: Size = 1
    for size in shape:
        product = compute(code, "muli", size, product)
    return product


def unravelled(code: Code, at: Size, shape: Shape) -> Shape:
    """The position of the element with this number, in the order of rows."""
    do, subscripts = partial(compute, code), list[Size]()
    for size in shape[:0:-1]:
        rest = do("floordivsi", at, size or 1)
        subscripts.insert(0, do("subi", at, do("muli", rest, size)))
        at = rest
    return (at, *subscripts)[: len(shape)]


def as_axes(axis: Object, rank: int) -> list[int]:
    axes = range(rank) if axis is None else axis if isinstance(axis, tuple) else [axis]
    if not all(isinstance(each, int | np.integer) and -rank <= each < rank for each in axes):
        raise UnsupportedError(f"an axis must be a constant from {-rank} to {rank - 1}.")
    if len({each % rank for each in axes}) < len(axes):
        raise UnsupportedError("an axis is given twice.")
    return [int(each) % rank for each in axes]


def permute(code: Code, a: Object, *axes: Object) -> Object:
    rank = len(shape_of(a))
    order = as_axes(axes[0] if len(axes) == 1 else axes, rank) if axes else list(range(rank))[::-1]
    if len(order) != rank:
        raise UnsupportedError(f"needs an order for all {rank} axes.")
    if isinstance(a, View):
        return View(a.buffer, a.offsets, tuple(a.axes[at] for at in order))
    return transpose(code, a, order)


def _new_shape(code: Code, a: Object, shape: Sequence[Object]) -> Shape:
    require_array(a)
    sizes = list(as_shape(code, shape[0] if len(shape) == 1 else shape))
    total, message = size_of(code, a.shape), f"the shape {spell(a.shape)} cannot become {spell(tuple(sizes))}"
    if -1 in sizes and (others := size_of(code, [size for size in sizes if size != -1])) != 0:
        sizes[sizes.index(-1)] = compute(code, "ceildivsi", total, others)
    if any(isinstance(size, int) and size < 0 for size in sizes):
        raise UnsupportedError(f"{message}.")
    same_size(code, total, size_of(code, sizes), message)
    for size in (size for size in sizes if len(sizes) > 1 and not code.bounds.is_ordered(0, size)):
        assert_sizes(code, size, "sge", 0, message)
    return tuple(sizes)


def reshaped(code: Code, a: Object, *shape: Object, may_share: bool = False) -> Object:
    """A copy, where NumPy may give a view. Only a vector whose size changes may be shared."""
    sizes = _new_shape(code, a, shape)
    if not (sizes and (varies(code, a) or not all(map(code.bounds.is_steady, sizes)))):
        return reshape(code, read(code, a), sizes)
    if not (may_share and len((a := in_memory(code, a)).axes) == 1 and a.axes[0].along is not None):
        count, most = (size_of(code, each) for each in (a.shape, [*map(code.bounds.limit, a.shape)]))
        if count != most:
            code.bounds.limits.setdefault(count, most)
        flat = scratch(code, a.kind, (count,))
        copy_elements(code, _in_rows(code, flat, a.shape), in_memory(code, a))
        a = flat
    return _in_rows(code, a, sizes)


def _in_rows(code: Code, vector: View, shape: Shape) -> View:
    """The vector in another shape."""
    strides = [size_of(code, shape[axis + 1 :]) for axis in range(len(shape))]
    steps = ([(compute(code, "muli", by, stride), along) for by, along in vector.axes[0].steps] for stride in strides)
    return View(vector.buffer, vector.offsets, tuple(map(following, shape, steps)))


def with_unit_axes(code: Code, a: View, shape: Object) -> View | None:
    """A `reshape` as a view, if it only adds and drops axes of size 1."""
    sizes, axes = as_shape(code, shape), [axis for axis in a.axes if axis.size != 1]
    others = [size for size in sizes if size != 1]
    if len(others) != len(axes) or (others != [axis.size for axis in axes] and others != [-1]):
        return None
    return View(a.buffer, a.offsets, tuple(Axis(1, 1, None) if size == 1 else axes.pop(0) for size in sizes))


def shared_with(code: Code, source: Buffer, x: Number | View) -> View:
    """A copy that stands for a view of this buffer, as long as the program cannot tell."""
    view = in_memory(code, x, code.assignee) if x.shape else array(code, x)
    code.note_copy(source, view.buffer, is_shared=True, is_view=True)
    return view


def require_array(a: Object) -> None:
    if not shape_of(a):
        raise UnsupportedError(f"needs an array of at least one dimension, not {describe(a)}.")
