"""A home for an array whose shape depends on the path, as after `x = x[x > 0]` in a loop.

It lies in the corner of a buffer that holds the largest of its shapes, and variables hold its sizes.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial, reduce

from tensorlab.frontends.python.code import Code
from tensorlab.frontends.python.primitives import assert_sizes, size_value
from tensorlab.frontends.python.values import Buffer, Kind, Shape, Size, View
from tensorlab.frontends.python.varying import at_most, corner
from tensorlab.frontends.python.views import compute, copy_elements
from tensorlab.ir import UnsupportedError, Value

_ADVICE = "Allocate it at its greatest size, and assign its elements"


def may_resize(code: Code, shapes: Sequence[Shape]) -> bool:
    """Other shapes that are not evidently equal are taken to be, which the program checks."""

    def may_change(sizes: Sequence[Size]) -> bool:
        if all(isinstance(size, Value) for size in sizes):
            return any(size in code.bounds.limits for size in sizes) and not _is_fixed(code, sizes)
        return len(set(sizes)) > 1

    return any(map(may_change, zip(*shapes, strict=True)))


def _is_fixed(code: Code, sizes: Sequence[Size]) -> bool:
    return code.sees(sizes[0]) and all(code.bounds.difference(size, sizes[0]) == 0 for size in sizes)


def _limits(code: Code, sizes: Sequence[Size]) -> list[Size]:
    """The most that each size can be, where that is known outside the paths."""
    found: list[Size] = []
    for size in sizes:
        limits = (code.bounds.maxima.get(x, [x]) for x in (code.bounds.limit(size), code.bounds.limits.get(size, size)))
        known = next((each for each in limits if all(map(code.sees, each))), [])
        if not known and any((code.bounds.difference(size, other) or 0) > 0 for other in code.bounds.limits):
            raise UnsupportedError(f"an array that grows is not supported. {_ADVICE}.")
        found += known
    return [*dict.fromkeys(found)]


@dataclass(frozen=True, eq=False)
class Resizable:
    buffer: Buffer
    variables: tuple[Value | None, ...]
    """For each axis whose size changes."""
    limits: tuple[list[Size], ...]
    """For each axis, sizes that the buffer has room for."""

    @staticmethod
    def holding(code: Code, kind: Kind, shapes: Sequence[Shape], variables: Sequence[Value]) -> Resizable | None:
        """Unless nothing tells how large it must be."""
        axes = list(zip(*shapes, strict=True))
        limits = [[sizes[0]] if _is_fixed(code, sizes) else _limits(code, sizes) for sizes in axes]
        if not all(limits):
            return None
        room = [reduce(partial(compute, code, "maxsi"), each) for each in limits]
        code.bounds.maxima |= {most: each for most, each in zip(room, limits, strict=True) if most not in each}
        buffer = code.allocate(kind, tuple(room))
        buffer.kind = kind
        needed = (None if _is_fixed(code, sizes) else each for each, sizes in zip(variables, axes, strict=True))
        return Resizable(buffer, tuple(needed), tuple(limits))

    def suits(self, code: Code, shape: Shape) -> bool:
        def fits(size: Size, room: Size, variable: Value | None, limits: list[Size]) -> bool:
            if variable is None:
                return code.bounds.difference(size, room) == 0
            return all(any(code.bounds.is_ordered(each, most) for most in limits) for each in _limits(code, [size]))

        return len(shape) == len(self.limits) and all(map(fits, shape, self.buffer.shape, self.variables, self.limits))

    def view(self, code: Code) -> View:
        """The array as it is now."""
        pairs = zip(self.variables, self.buffer.shape, strict=True)
        sizes = (at_most(code, code.emit("memref.load", each), room) if each else room for each, room in pairs)
        return corner(self.buffer, tuple(sizes))

    def is_in_place(self, array: View) -> bool:
        return array == corner(self.buffer, array.shape)

    def store(self, code: Code, array: View) -> None:
        for size, room, variable in zip(array.shape, self.buffer.shape, self.variables, strict=True):
            if variable and not code.bounds.is_ordered(code.bounds.limit(size), room):
                assert_sizes(
                    code, size, "sle", room, f"an array that is assigned on several paths must not grow. {_ADVICE}"
                )
            if variable:
                code.memref.store(size_value(code, size), variable)
        if not self.is_in_place(array):
            copy_elements(code, corner(self.buffer, array.shape), array)
