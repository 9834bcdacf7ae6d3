"""The methods `outer` and `at` of a ufunc. Each takes the ufunc as a function that builds its ops."""

from __future__ import annotations

from collections.abc import Callable

from tensorlab.frontends.python.arrays import array, as_array, astype
from tensorlab.frontends.python.code import Code
from tensorlab.frontends.python.primitives import reshape
from tensorlab.frontends.python.selections import all_of, is_advanced, select
from tensorlab.frontends.python.values import Object, View, describe, shape_of
from tensorlab.frontends.python.views import subscript
from tensorlab.ir import UnsupportedError


def _with_axes(code: Code, a: Object, count: int) -> Object:
    """With more axes at the end."""
    if isinstance(a, View):
        return subscript(code, a, (..., *[None] * count))
    return reshape(code, a, a.shape + (1,) * count) if shape_of(a) else a


def outer(code: Code, ufunc: Callable[..., Object], a: Object, b: Object) -> Object:
    return ufunc(_with_axes(code, as_array(code, a), len(shape_of(b))), as_array(code, b))


def at(code: Code, ufunc: Callable[..., Object], a: Object, key: Object, b: Object = None) -> None:
    if not isinstance(a, View):
        raise UnsupportedError(f"cannot update {describe(a)} at {describe(key)}.")
    picked = select(code, a, key, is_written=True) if is_advanced(key) else all_of(code, subscript(code, a, key))
    others = [] if b is None else [array(code, b) if isinstance(b, tuple) else as_array(code, b)]
    picked.update(code, lambda *operands: astype(code, ufunc(*operands), a.kind.dtype), *others)


METHODS: dict[str, Callable[..., Object]] = {"at": at, "outer": outer}
