"""The array code for one statement, as it is being made."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial

from tensorlab.conversions.vectorize_loops.memory import Memory
from tensorlab.conversions.vectorize_loops.ranges import Ranges
from tensorlab.conversions.vectorize_loops.tensors import Array, Axes, Axis, filled, hlo, sizes_of
from tensorlab.dialects._reductions import KINDS
from tensorlab.dialects.stablehlo.dialect import RETURN
from tensorlab.ir import Builder, Location, TensorType, Value
from tensorlab.loops import Buffer, Declare, Effect, Expr, Statement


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
        """An op whose region combines two elements, or keeps the second. With a region, it needs its own statement."""
        builder, element = Builder(self.location), args[0].type.scalar

        def step(old: Value, new: Value) -> Value:
            return builder.create(KINDS[kind].stablehlo, [old, new]).result if kind else new

        region, type = builder.region([TensorType((), element)] * 2, step, RETURN), TensorType(tuple(shape), element)
        operands = [Value(arg.type) for arg in args]
        op = builder.create(f"stablehlo.{name}", operands, attrs=attrs, results=type, regions=[region])
        result = Buffer(None, type)
        self.statements += Declare(result), Effect(op, tuple(args), (result,), location=self.location)
        return result[()]

    def fold(self, array: Array, reduced: Axes, kind: str) -> Array:
        """A `reduce` along these axes, whether or not the array has them."""
        if not reduced:
            return array
        axes = (*array.axes, *(axis for axis in reduced if axis not in array.axes))
        kept, element = tuple(axis for axis in axes if axis not in reduced), array.tensor.type.scalar
        args = array.over(axes), filled(KINDS[kind].identity(element), element)
        dimensions = sorted(map(axes.index, reduced))
        return Array(self.combine("reduce", args, sizes_of(kept), kind, dimensions=dimensions), kept)
