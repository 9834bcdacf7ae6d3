"""Whole-array code on slices such as `x[:i]`, as loops: neither JAX nor native code has a tensor of changing size."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial, reduce

from tensorlab.frontends.python.code import Code
from tensorlab.frontends.python.primitives import Primitives, common_shape
from tensorlab.frontends.python.values import INDEX, Axis, Kind, Object, Shape, Size, View, kind_of, shape_of
from tensorlab.frontends.python.views import compute, element, for_each, in_memory, put, read, require_fit, write


def varies(code: Code, *operands: Object) -> bool:
    """Whether one is a view whose shape does not follow from those of the arguments."""
    return any(isinstance(x, View) and not all(map(code.bounds.is_steady, x.shape)) for x in operands)


def scratch(code: Code, kind: Kind, shape: Shape) -> View:
    """A new array, in the corner of a buffer that is as large as it can ever be."""
    buffer = code.allocate(kind, tuple(map(code.bounds.limit, shape)))
    buffer.has_gaps = buffer.shape != shape
    return View(buffer, (0,) * len(shape), tuple(Axis(size, 1, along) for along, size in enumerate(shape)))


def broadcast_element(code: Code, x: Object, shape: Shape, position: Sequence[Size]) -> Object:
    """What an operand gives to this position of a result of this shape."""
    if not shape_of(x):
        return x
    p = Primitives(code, INDEX, ())
    own: list[Size] = []
    for axis, size in enumerate(x.shape, len(shape) - len(x.shape)):
        if axis < 0 or size == 1:
            own.append(0)
        elif isinstance(size, int) or code.bounds.difference(size, shape[axis]) == 0:
            own.append(position[axis])
        else:
            own.append(p("select", p.compare("eq", size, 1), 0, position[axis]))
    return read(code, element(code, x, own))


def elementwise(code: Code, function: Callable[..., Object], *operands: Object) -> View:
    """A new array of what the function gives for the operands' elements."""
    operands = tuple(in_memory(code, x) if shape_of(x) else read(code, x) for x in operands)
    shape, outside, made = common_shape(code, operands), code.block, []
    for axis, size in enumerate(shape[::-1]):
        if not code.bounds.is_steady(size) and code.bounds.limit(size) is size:
            limits = [code.bounds.limit(x.shape[::-1][axis]) for x in operands if len(shape_of(x)) > axis]
            if all(map(code.bounds.is_steady, limits)):
                code.bounds.limits[size] = reduce(partial(compute, code, "maxsi"), dict.fromkeys(limits))

    def body(position: Sequence[Size]) -> None:
        result = function(*(broadcast_element(code, x, shape, position) for x in operands))
        with code.inside(outside):
            made.append(scratch(code, kind_of(result), shape))
        put(code, element(code, made[0], position), result)

    for_each(code, shape, "element", body)
    return made[0]


def assign(code: Code, view: View, x: Object) -> None:
    """`view[...] = x`. All of `x` is read before anything is written."""
    if not (shape_of(x) and view.axes and varies(code, view, x)):
        write(code, view, x)
        return
    x = in_memory(code, x)
    require_fit(code, x.shape, view.shape)
    if x.buffer is view.buffer:
        x = elementwise(code, lambda each: each, x)
    shape = view.shape

    def body(at: Sequence[Size]) -> None:
        write(code, element(code, view, at), broadcast_element(code, x, shape, at))

    for_each(code, shape, "element", body)


def accumulate(
    code: Code,
    start: Object,
    shape: Shape,
    extent: Shape,
    step: Callable[[Object, Sequence[Size], Sequence[Size]], Object],
) -> Object:
    """A new array, or a number. Each element is `step(so_far, its_position, place)`, over all places in the extent."""
    totals = scratch(code, kind_of(start), shape)

    def body(position: Sequence[Size]) -> None:
        total = element(code, totals, position)
        put(code, total, start)
        for_each(code, extent, "term", lambda place: put(code, total, step(read(code, total), position, place)))

    for_each(code, shape, "element", body)
    return totals if shape else read(code, totals)
