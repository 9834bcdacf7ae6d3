"""Subscripts, and the loads and stores that they come to. A view exists only here: the IR indexes its buffer."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from tensorlab.dialects.loop.slices import read_slice, write_slice
from tensorlab.frontends.python.code import Code
from tensorlab.frontends.python.overflow import as_bound
from tensorlab.frontends.python.primitives import (
    assert_sizes,
    convert,
    reshape,
    same_size,
    size_value,
    stretched,
    transpose,
    with_sign,
    without_sign,
)
from tensorlab.frontends.python.values import (
    INDEX,
    INT,
    KNOWN_NUMBERS,
    Axis,
    List,
    Number,
    Object,
    Shape,
    Size,
    View,
    describe,
    is_array,
    is_known,
    is_natural,
    kind_of,
    shape_of,
    spell,
    static,
)
from tensorlab.ir import TensorType, UnsupportedError, Value, counted, index

_ON_SIZES: dict[str, Callable[[int, int], int]] = {
    "addi": lambda a, b: a + b,
    "subi": lambda a, b: a - b,
    "muli": lambda a, b: a * b,
    "ceildivsi": lambda a, b: -(-a // b),
    "floordivsi": lambda a, b: a // b,
    "maxsi": max,
    "minsi": min,
}
_NEUTRAL = {"addi": 0, "subi": 0, "muli": 1, "ceildivsi": 1, "floordivsi": 1}


def compute(code: Code, name: str, a: Size, b: Size) -> Size:
    """An `arith` op on sizes, or its answer if that is known."""
    if isinstance(a, int) and isinstance(b, int):
        return _ON_SIZES[name](a, b)
    if b == _NEUTRAL.get(name):
        return a
    if name == "addi" and a == 0:
        return b
    return code.emit(f"arith.{name}", size_value(code, a), size_value(code, b))


def as_size(code: Code, x: Object, role: str) -> Size:
    if not isinstance(x, int | np.integer | Number | View) or shape_of(x) or kind_of(x).dtype.kind in "fc":
        raise UnsupportedError(f"{role} must be an integer, not {describe(x)}.")
    if isinstance(x, int | np.integer):
        if not index.holds(int(x)):
            raise UnsupportedError(f"{role} must fit in 64 bits.")
        return int(x)
    return convert(code, read(code, x), INDEX).value


# Subscripts.


def _from_either_end(code: Code, x: Object, size: Size, role: str) -> Size:
    at = as_size(code, x, role)
    if isinstance(at, int):
        return at if at >= 0 else compute(code, "addi", size, at)
    return at if is_natural(x) or code.bounds.is_ordered(0, at) else code.emit("loop.wrap", at, size_value(code, size))


def position_in(code: Code, view: View, axis: Axis, x: Object) -> Size:
    """Where an integer subscript points to, along one of the view's axes."""
    at = _from_either_end(code, as_bound(x), axis.size, "a subscript")
    is_own = axis.along is not None and axis == view.buffer.whole.axes[axis.along]
    if not (is_own or (code.bounds.is_ordered(0, at) and code.bounds.is_ordered(at, axis.size, 1))):
        # The buffer's bounds are not the view's, so the access would not notice a subscript outside those.
        code.loop.assume(code.arith.cmpi(size_value(code, at), size_value(code, axis.size), predicate="ult"))
    return at


def _span(code: Code, part: slice, size: Size) -> tuple[Size, Size, Size]:
    """The start, the length and the step of a slice, which Python clips to the array."""
    if part.start is part.stop is part.step is None:
        return 0, size, 1
    step = 1 if part.step is None else as_size(code, part.step, "a slice's step")
    if step == 0:
        raise UnsupportedError("a slice's step must not be 0.")
    if isinstance(step, Value):
        assert_sizes(code, step, "sgt", 0, "a slice's step must be positive, or else a constant")
    rises = isinstance(step, Value) or step > 0
    low, high = (0, size) if rises else (-1, compute(code, "subi", size, 1))
    is_ordered = code.bounds.is_ordered

    def bound(x: Object, default: Size) -> Size:
        if x is None:
            return default
        at = _from_either_end(code, x, size, "a slice's bound")
        at = at if is_natural(x) or is_ordered(low, at) else compute(code, "maxsi", at, low)
        return at if is_ordered(at, high) else compute(code, "minsi", at, high)

    start, stop = bound(part.start, low if rises else high), bound(part.stop, high if rises else low)
    distance = code.bounds.difference(stop, start)
    length = compute(code, "ceildivsi", compute(code, "subi", stop, start) if distance is None else distance, step)
    length = length if is_ordered(0, length) else compute(code, "maxsi", length, 0)
    code.bounds.note_slice(length, size)
    return start, length, step


def parts_of(key: Object) -> list[Object]:
    """A tuple holds several subscripts, but a list is one."""
    return list(key) if isinstance(key, tuple) and not isinstance(key, List) else [key]


def subscript(code: Code, view: View, key: Object) -> View:
    """`view[key]`. A single element is a view without axes."""
    parts = parts_of(key)
    used = sum(part is not None and part is not ... for part in parts)
    if used > len(view.axes) or sum(part is ... for part in parts) > 1:
        raise UnsupportedError(f"has {counted(used, 'subscript')} for an array of the shape {spell(view.shape)}.")
    rest = next((at for at, part in enumerate(parts) if part is ...), len(parts))
    parts[rest : rest + 1] = [slice(None)] * (len(view.axes) - used)
    offsets, axes, old = list(view.offsets), [], iter(view.axes)
    for part in parts:
        if part is None:
            axes.append(Axis(1, 1, None))
            continue
        axis = next(old)
        if isinstance(part, slice):
            start, length, step = _span(code, part, axis.size)
            if axis.along is None and length != 1:
                raise UnsupportedError("a dimension that None has added cannot be sliced.")
            start = 0 if length == 0 else start
            steps = [(1 if length in (0, 1) else compute(code, "muli", by, step), along) for by, along in axis.steps]
            axes.append(following(length, steps))
        else:
            start = position_in(code, view, axis, part)
        _advance(code, offsets, axis, start)
    return View(view.buffer, tuple(offsets), tuple(axes))


def following(size: Size, steps: Sequence[tuple[Size, int]]) -> Axis:
    return Axis(size, *steps[0], tuple(steps[1:])) if steps else Axis(size, 1, None)


def _advance(code: Code, offsets: list[Size], axis: Axis, count: Size) -> None:
    for stride, along in axis.steps:
        offsets[along] = compute(code, "addi", offsets[along], compute(code, "muli", count, stride))


def element(code: Code, view: View, position: Sequence[Size]) -> View:
    """`view[position]`, for a position that is known to be inside it."""
    offsets = list(view.offsets)
    for axis, at in zip(view.axes, position, strict=True):
        _advance(code, offsets, axis, at)
    return View(view.buffer, tuple(offsets), ())


def for_each(code: Code, shape: Shape, name: str, body: Callable[[Shape], object], position: Shape = ()) -> None:
    """A nest of loops. Their variables all have one name, so that the function's own loops keep theirs as labels."""
    if not shape:
        body(position)
        return
    bounds, block = [size_value(code, each) for each in (0, shape[0], 1)], code.child(Value(index, name))
    with code.inside(block):
        for_each(code, shape[1:], name, body, position + block.args)
    code.nest("scf.for", bounds, block)


# Reading and writing.


def _is_box(view: View) -> bool:
    """A diagonal is no box of its buffer, and nor is a vector that is seen as a matrix."""
    followed = [along for axis in view.axes for _, along in axis.steps]
    return len(followed) == len({axis.along for axis in view.axes} - {None})


def _box(code: Code, view: View) -> tuple[list[list[Size]], Shape, list[int]]:
    """The view's offsets, sizes and strides in its buffer; the shape of that slice; and the axes that it has."""
    sizes: list[Size] = [1] * len(view.offsets)
    strides: list[Size] = [1] * len(view.offsets)
    followed = sorted((axis.along, at) for at, axis in enumerate(view.axes) if axis.along is not None)
    for along, at in followed:
        sizes[along], strides[along] = view.axes[at][:2]
    # A constant out of bounds is an error only if the program gets there, so the verifier must not see it.
    pairs = zip(view.offsets, view.buffer.shape, strict=True)
    offsets = [
        at if isinstance(at, int) and at >= 0 and (isinstance(n, Value) or at < n) else size_value(code, at)
        for at, n in pairs
    ]
    return [offsets, sizes, strides], tuple(sizes[along] for along, _ in followed), [at for _, at in followed]


def read(code: Code, x: Object) -> Object:
    """What a view holds now, as a scalar or a tensor. Anything else is left as it is."""
    if not isinstance(x, View):
        return x
    memref = x.buffer.memref
    if all(axis.along is None for axis in x.axes):
        load = "loop.load_version" if x.buffer.is_version else "memref.load"
        loaded = code.emit(load, memref, [size_value(code, at) for at in x.offsets])
        return convert(code, without_sign(code, loaded, x.kind), x.kind, x.shape)
    if not _is_box(x):
        return read(code, copy_elements(code, code.allocate(x.kind, x.shape).whole, x))
    box, shape, axes = _box(code, x)
    tensor = Number(read_slice(code, memref, box, TensorType(static(shape), memref.type.scalar)), x.kind, shape)
    return reshape(code, transpose(code, tensor, np.argsort(axes).tolist()), x.shape)


def read_scalar(code: Code, x: Object) -> Object:
    if shape_of(x) or not isinstance(x, (Number, View, *KNOWN_NUMBERS)):
        raise UnsupportedError(f"needs a single number, not {describe(x)}.")
    return read(code, x)


def write(code: Code, view: View, x: Object) -> None:
    """`view[...] = x`, as the program's own statement."""
    if view.buffer.is_captured:
        raise UnsupportedError("a captured array is a constant, and cannot be written. Pass it as an argument.")
    if view.kind.cases:
        raise UnsupportedError("an array whose dtype depends on the path cannot be written. Give it one dtype.")
    given, wanted = kind_of(x).dtype, view.kind.dtype
    if not is_array(x) and given.kind in "iu" and wanted.kind == "i" and not np.can_cast(given, wanted):
        x = int(x) if is_known(x) else convert(code, x, INT)  # NumPy stores it as a Python integer, which must fit.
    put(code, view, read(code, x))
    view.buffer.writes.append((code.clock, code.location))


def require_fit(code: Code, given: Shape, shape: Shape) -> None:
    message = f"a value of the shape {spell(given)} cannot be written to one of the shape {spell(shape)}"
    for at, size in enumerate(given, len(shape) - len(given)):
        room = shape[at] if at >= 0 else 1
        same_size(code, stretched(code, room, size, message), room, message)


def put(code: Code, view: View, x: Object) -> None:
    kind_of(x)  # Refuses what is neither a number nor an array.
    memref, given = view.buffer.memref, shape_of(x)
    require_fit(code, given, view.shape)
    if len(given) > len(view.shape):
        x = reshape(code, x, given[len(given) - len(view.shape) :])
    if all(axis.along is None for axis in view.axes):
        _store(code, view, with_sign(code, convert(code, reshape(code, x, ()) if shape_of(x) else x, view.kind)))
    elif not shape_of(x):
        number = with_sign(code, convert(code, x, view.kind))
        for_each(code, view.shape, "fill", lambda at: _store(code, element(code, view, at), number))
    elif not _is_box(view):
        copy_elements(code, view, in_memory(code, convert(code, x, view.kind, view.shape)))
    else:
        box, _, axes = _box(code, view)
        tensor = convert(code, x, view.kind, view.shape)
        tensor = reshape(code, tensor, tuple(view.shape[at] for at in sorted(axes)))
        write_slice(code, transpose(code, tensor, np.argsort(np.argsort(axes)).tolist()).value, memref, box)


def copy_elements(code: Code, target: View, source: View) -> View:
    def copy(at: Shape) -> None:
        put(code, element(code, target, at), read(code, element(code, source, at)))

    for_each(code, target.shape, "element", copy)
    return target


def _store(code: Code, view: View, number: Value) -> None:
    code.memref.store(number, view.buffer.memref, [size_value(code, at) for at in view.offsets])


def in_memory(code: Code, x: Object, name: str | None = None) -> View:
    """An array that can be indexed and written: a view as it is, or a tensor in a new buffer."""
    if isinstance(x, View):
        return x
    if not is_array(x):
        raise UnsupportedError(f"needs an array, not {describe(x)}.")
    view = code.allocate(x.kind, x.shape, name).whole
    put(code, view, x)
    view.buffer.kind = replace(view.kind, cases=x.kind.cases)
    return view
