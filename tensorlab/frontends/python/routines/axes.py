"""The functions that give another view of an array's elements."""

from __future__ import annotations

import inspect

import numpy as np

from tensorlab.frontends.python.arrays import array, as_axes, permute
from tensorlab.frontends.python.code import Code
from tensorlab.frontends.python.primitives import assert_sizes, convert, reshape, transpose
from tensorlab.frontends.python.routines.arguments import Call
from tensorlab.frontends.python.routines.names import functions
from tensorlab.frontends.python.routines.rehearsal import perform, rehearse
from tensorlab.frontends.python.values import Axis, Kind, List, Number, Object, View, is_known, shape_of
from tensorlab.frontends.python.views import compute, following, in_memory, subscript
from tensorlab.ir import UnsupportedError, Value

REARRANGING = functions(
    "atleast_1d atleast_2d atleast_3d expand_dims flip fliplr flipud matrix_transpose moveaxis rollaxis rot90 "
    "squeeze swapaxes transpose"
)
"""These only reorder and reverse axes, and add or drop those of size 1."""
SPLITTING = functions("array_split dsplit hsplit split vsplit")


def _operand(code: Code, call: Call) -> tuple[Number | View, Call]:
    """The first argument, as an array."""
    if not call.args:
        raise UnsupportedError(f"{call.name} needs its array as a positional argument.")
    a = call.args[0] if isinstance(call.args[0], Number | View) else array(code, call.args[0])
    return a, call._replace(args=(a, *call.args[1:]))


def rearranged(code: Code, call: Call) -> Object:
    """NumPy does it to an array whose sizes are 2 or 1. The strides then tell where each axis has gone."""
    a, call = _operand(code, call)
    before = np.empty([1 if size == 1 else 2 for size in a.shape], np.int8)
    if len(call.operands) > 1 or isinstance(after := perform(call, lambda _: before), tuple | list):
        raise UnsupportedError(f"{call.name} takes one array, and then constants for its options.")
    if call.function is np.squeeze and len(call.leaves) == 1:
        for size in (size for size in a.shape if isinstance(size, Value)):
            assert_sizes(code, size, "ne", 1, "np.squeeze needs an axis, to drop one whose size is not a constant")
    axis_of = {stride: axis for axis, stride in enumerate(before.strides) if before.shape[axis] > 1}
    sources = [axis_of[abs(step)] if size > 1 else None for size, step in zip(after.shape, after.strides, strict=True)]
    flipped = [axis for axis, step in zip(sources, after.strides, strict=True) if axis is not None and step < 0]
    if isinstance(a, View):
        a = subscript(code, a, tuple(slice(None, None, -1 if axis in flipped else 1) for axis in range(before.ndim)))
        return View(a.buffer, a.offsets, tuple(Axis(1, 1, None) if axis is None else a.axes[axis] for axis in sources))
    shape = tuple(1 if axis is None else a.shape[axis] for axis in sources)
    if not a.shape:
        return convert(code, a, Kind(a.kind.dtype), shape)
    if flipped:
        a = Number(code.emit("stablehlo.reverse", a.value, dimensions=flipped, results=a.value.type), a.kind, a.shape)
    kept = [axis for axis in sources if axis is not None]
    return reshape(code, transpose(code, a, [*(axis for axis in range(before.ndim) if axis not in kept), *kept]), shape)


def split(code: Code, call: Call) -> Object:
    a, call = _operand(code, call)
    parts, named = rehearse(call).result, inspect.signature(call.function).bind(*call.args, **call.keywords).arguments
    given, fixed = named["indices_or_sections"], {np.hsplit: min(1, len(a.shape) - 1), np.dsplit: 2}
    (axis,) = as_axes(fixed.get(call.function, named.get("axis", 0)), len(a.shape))
    if not isinstance(given, tuple):
        if not (isinstance(size := a.shape[axis], int) and is_known(given)):
            raise UnsupportedError(f"{call.name} needs a constant size and count, or else a list of places.")
        perform(call, lambda _: np.broadcast_to(0, [size if at == axis else 1 for at in range(len(a.shape))]))
        given = [at * (size // given) + min(at, size % given) for at in range(1, len(parts))]
    view, ends = in_memory(code, a), zip([None, *given], [*given, None], strict=True)
    return List(subscript(code, view, (*[slice(None)] * axis, slice(*each))) for each in ends)


def diagonal(code: Code, a: Object, offset: Object = 0, axis1: Object = 0, axis2: Object = 1) -> View:
    if len(shape_of(a)) < 2 or not isinstance(offset, int | np.integer):
        raise UnsupportedError("a diagonal needs an array of at least two dimensions, and a constant offset.")
    pair = as_axes((axis1, axis2), len(a.shape))
    a = permute(code, in_memory(code, a), (*(axis for axis in range(len(a.shape)) if axis not in pair), *pair))
    a = subscript(code, a, (..., slice(max(-offset, 0), None), slice(max(offset, 0), None)))
    *others, rows, columns = a.axes
    size = compute(code, "minsi", rows.size, columns.size)
    code.bounds.note_slice(size, rows.size)
    return View(a.buffer, a.offsets, (*others, following(size, rows.steps + columns.steps)))
