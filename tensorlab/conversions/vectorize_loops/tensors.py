"""StableHLO ops as expressions, and arrays: tensors whose dimensions stand for loops."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from tensorlab.dialects._reductions import KINDS
from tensorlab.dialects.stablehlo.dialect import kind_of
from tensorlab.ir import ComplexType, FloatType, TensorType, Type, i64, index, number_attr
from tensorlab.loops import Expr, Var
from tensorlab.loops.arithmetic import apply


class Axis(NamedTuple):
    """A loop whose iterations all happen at once. Each combination of iterations is a lane."""

    var: Var
    range: range


Axes = tuple[Axis, ...]


def sizes_of(axes: Iterable[Axis]) -> tuple[int, ...]:
    return tuple(len(axis.range) for axis in axes)


def axes_in(axes: Iterable[Axis], *expressions: Expr) -> Axes:
    """Those on which the expressions depend."""
    return tuple(axis for axis in axes if any(axis.var.value in expr.values for expr in expressions))


def held_as(element: Type) -> Type:
    """StableHLO has no `index`."""
    return i64 if element is index else element


def is_element(type: Type) -> bool:
    return type.scalar is type and kind_of(held_as(type)) in "biufc"


def is_inexact(type: Type) -> bool:
    return isinstance(type, FloatType | ComplexType)


def shape_of(tensor: Expr) -> tuple[int, ...]:
    assert isinstance(tensor.type, TensorType)
    return tensor.type.static_shape


def hlo(name: str, *args: Expr, shape: Iterable[int] | None = None, element: Type | None = None, **attrs: Any) -> Expr:
    """An op whose result is like its last operand, but for what is given."""
    type = TensorType(shape_of(args[-1]) if shape is None else tuple(shape), element or args[-1].type.scalar)
    return apply(f"stablehlo.{name}", *args, type=type, **attrs)


def filled(number: float, element: Type, shape: Iterable[int] = ()) -> Expr:
    type = TensorType(tuple(shape), held_as(element))
    return apply("stablehlo.constant", type=type, value=number_attr(number, type))


def reshaped(tensor: Expr, shape: Iterable[int]) -> Expr:
    return tensor if (shape := tuple(shape)) == shape_of(tensor) else hlo("reshape", tensor, shape=shape)


def sliced(tensor: Expr, ranges: Sequence[range]) -> Expr:
    if (shape := tuple(map(len, ranges))) == shape_of(tensor):
        return tensor
    starts, limits, strides = zip(*((each.start, each[-1] + 1, each.step) for each in ranges), strict=True)
    return hlo("slice", tensor, shape=shape, start_indices=starts, limit_indices=limits, strides=strides)


def padded(tensor: Expr, fill: float, low: Sequence[int], high: Sequence[int]) -> Expr:
    if not any([*low, *high]):
        return tensor
    shape = map(sum, zip(low, shape_of(tensor), high, strict=True))
    edges: dict[str, Any] = {"edge_padding_low": low, "edge_padding_high": high, "interior_padding": [0] * len(low)}
    return hlo("pad", tensor, filled(fill, tensor.type.scalar), shape=shape, **edges)


def boxed(scalar: Expr) -> Expr:
    """A scalar as a tensor without dimensions."""
    held = apply("arith.index_cast", scalar, type=i64) if scalar.type is index else scalar
    return apply("tensor.from_elements", held, type=TensorType((), held.type))


def unboxed(tensor: Expr, type: Type) -> Expr:
    scalar = apply("tensor.extract", tensor, type=tensor.type.scalar)
    return apply("arith.index_cast", scalar, type=index) if type is index else scalar


class Array(NamedTuple):
    """A value on every lane. It is the same all along the axes that it lacks."""

    tensor: Expr
    axes: Axes = ()

    def over(self, axes: Sequence[Axis]) -> Expr:
        """Its tensor with these dimensions, which include its own."""
        tensor, shape = self.tensor, sizes_of(axes)
        if tuple(axes) == self.axes:
            return tensor
        if len(axes) == len(self.axes):
            return hlo("transpose", tensor, shape=shape, permutation=[self.axes.index(axis) for axis in axes])
        return hlo("broadcast_in_dim", tensor, shape=shape, broadcast_dimensions=list(map(axes.index, self.axes)))


def reduced_into(kind: str, old: Expr, new: Expr) -> Expr:
    """One step of a reduction, on tensors. XLA would merge StableHLO's float arithmetic with the step before it."""
    row = KINDS[kind]
    rounds = isinstance(old.type.scalar, FloatType) and not row.is_idempotent
    return apply(str(row.float_op) if rounds else row.stablehlo, old, new)
