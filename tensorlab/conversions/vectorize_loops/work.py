"""The array code for one statement, as it is being made."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial

from tensorlab.conversions.vectorize_loops.memory import Memory
from tensorlab.conversions.vectorize_loops.ranges import Ranges
from tensorlab.conversions.vectorize_loops.tensors import Array, Axes, Axis, combining, filled, hlo
from tensorlab.ir import Location
from tensorlab.loops import Expr, Statement


@dataclass
class Work:
    axes: Axes
    ranges: Ranges
    memory: Memory
    location: Location
    statements: list[Statement] = field(default_factory=list)
    forms: set[str] = field(default_factory=set)
    """What the statement needed, such as a gather."""

    def joined(self, *groups: Iterable[Axis]) -> Axes:
        """All these axes, in the order of their loops."""
        wanted = {axis for group in groups for axis in group}
        return tuple(axis for axis in self.axes if axis in wanted)

    def zip(self, function: Callable[..., Expr], *arrays: Array) -> Array:
        axes = self.joined(*(array.axes for array in arrays))
        return Array(function(*(array.over(axes) for array in arrays)), axes)

    def op(self, name: str, *arrays: Array) -> Array:
        return self.zip(partial(hlo, name), *arrays)

    def where(self, mask: Array | None, array: Array, otherwise: float) -> Array:
        return self.op("select", mask, array, Array(filled(otherwise, array.tensor.type.scalar))) if mask else array

    def combine(self, name: str, args: Sequence[Expr], shape: Iterable[int], kind: str | None, **attrs: object) -> Expr:
        statements, result = combining(name, args, shape, kind, self.location, **attrs)
        self.statements += statements
        return result
