"""The methods `outer` and `at` of a ufunc. Each takes the ufunc as a function that builds its ops."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from tensorlab.frontends.python.arrays import array, as_array, astype
from tensorlab.frontends.python.code import Code
from tensorlab.frontends.python.primitives import common_shape, reshape
from tensorlab.frontends.python.selections import is_boolean, nonzero
from tensorlab.frontends.python.values import Number, Object, Size, View, describe, shape_of
from tensorlab.frontends.python.varying import broadcast_element
from tensorlab.frontends.python.views import element, for_each, in_memory, read, require_fit, subscript, write
from tensorlab.ir import UnsupportedError


def _with_axes(code: Code, a: Object, count: int) -> Object:
    """With more axes at the end."""
    if isinstance(a, View):
        return subscript(code, a, (..., *[None] * count))
    return reshape(code, a, a.shape + (1,) * count) if shape_of(a) else a


def outer(code: Code, ufunc: Callable[..., Object], a: Object, b: Object) -> Object:
    return ufunc(_with_axes(code, as_array(code, a), len(shape_of(b))), as_array(code, b))


def at(code: Code, ufunc: Callable[..., Object], a: Object, key: Object, b: Object = None) -> None:
    """One update after another, so that a subscript that is repeated counts each time."""
    keys: Sequence[Object] = key if type(key) is tuple else (key,)
    if not isinstance(a, View) or len(keys) > len(a.shape):
        raise UnsupportedError(f"cannot update {describe(a)} at {describe(key)}.")
    if any(each is None or each is ... or isinstance(each, slice) for each in keys):
        raise UnsupportedError("'at' supports only integers and arrays as subscripts.")

    def apart(x: Object) -> Object:
        """In memory that the updates do not reach."""
        x = array(code, x) if isinstance(x, tuple) or (isinstance(x, View) and x.buffer is a.buffer) else x
        return in_memory(code, x) if shape_of(x) else read(code, x)

    others = [] if b is None else [as_array(code, apart(b))]
    keys = [apart(part) for each in map(apart, keys) for part in (nonzero(code, each) if is_boolean(each) else [each])]
    places = common_shape(code, keys)
    shape = places + a.shape[len(keys) :]
    require_fit(code, common_shape(code, others), shape)

    def update(position: Sequence[Size]) -> None:
        place, inside = position[: len(places)], position[len(places) :]
        part = subscript(code, a, tuple(broadcast_element(code, each, places, place) for each in keys))
        target = element(code, part, inside)
        new: Number = ufunc(read(code, target), *(broadcast_element(code, x, shape, position) for x in others))
        write(code, target, astype(code, new, a.kind.dtype))

    for_each(code, shape, "term", update)


METHODS: dict[str, Callable[..., Object]] = {"at": at, "outer": outer}
