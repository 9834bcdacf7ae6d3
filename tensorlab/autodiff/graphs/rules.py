"""What the backward rules of `nn` ops share.

A rule takes the forward op and the gradient of each of its results, which is `None` if that result does not matter.
It gives the gradient of each declared operand, in a list unless only the first has one. A gradient may have the shape
that its operand was broadcast to. What nobody asked for is removed afterwards, so a rule need not care.
"""

from __future__ import annotations

from collections.abc import Callable, Collection

from tensorlab.dialects._scalars.row import Term
from tensorlab.dialects.nn.checks import axis_of, working
from tensorlab.dialects.nn.tensors import Parts, Tensor
from tensorlab.ir import Builder, Op, Value

Gradients = Tensor | list[Tensor | None] | None
Rule = Callable[..., Gradients]


class Forward(Parts):
    def __init__(self, op: Op, builder: Builder, active: Collection[Value]) -> None:
        super().__init__(op, builder)
        self._active = active

    def wants(self, operand: str) -> bool:
        return self.op[operand] in self._active

    @property
    def axis(self) -> int:
        return axis_of(self.op, self.op["y" if self.name == "cat" else self.op.decl.operands[0].name].type.rank)

    @property
    def second(self) -> Term:
        """Of a binary op: a tensor or a scalar."""
        return self.scalar if self.b is None else self.b


def widened(x: Tensor) -> Tensor:
    """In working precision, since 16 bits hold neither a long sum nor a large count."""
    return x.astype(working(x.type))


def summed_to(g: Tensor, shape: tuple[int, ...]) -> Tensor:
    """The transpose of a broadcast from this shape. Sums over several axes stay in working precision."""
    axes = [axis for axis, size in enumerate((1,) * (g.ndim - len(shape)) + shape) if g.shape[axis] != size]
    g = widened(g) if axes[1:] else g
    for axis in axes:
        g = g.sum(axis)
    return g.reshaped(shape)


def along(axis: int, start: int, stop: int) -> tuple[slice, ...]:
    return (*[slice(None)] * axis, slice(start, stop))


def with_size(x: Tensor, axis: int, size: int) -> Tensor:
    """Cut, or padded with zeros, at the end of one axis."""
    if size <= x.shape[axis]:
        return x if size == x.shape[axis] else x[along(axis, 0, size)]
    padding = x.full(0, (*x.shape[:axis], size - x.shape[axis], *x.shape[axis + 1 :]))
    return x.cat(padding, dim=axis)
