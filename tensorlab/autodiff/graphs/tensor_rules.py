"""The backward rules of the element-wise, layout, indexing and reducing ops. At a kink or a tie they follow PyTorch."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from tensorlab.autodiff.graphs.rules import Forward, Gradients, Rule, along, summed_to, widened, with_size
from tensorlab.dialects._scalars.primitives import OnValues
from tensorlab.dialects._scalars.row import Formula
from tensorlab.dialects._scalars.symbols import Symbol, xp
from tensorlab.dialects._scalars.table import BY_NAME, ROWS
from tensorlab.dialects.nn.layout import axes_of
from tensorlab.dialects.nn.tensors import Tensor

# Element-wise ops.


def _signed(g: Tensor, x: Tensor) -> Tensor:
    return g.where(x < 0, -g).where(x == 0, 0)


class _Functions:
    """The `xp` of a derivative that is built of `nn` ops."""

    def __getattr__(self, name: str) -> Callable[[Tensor], Any]:
        return lambda x: x.apply(str(BY_NAME[name].op_in("nn")).removeprefix("nn."))


def _in_nn(derivative: Formula, op: Forward, g: Tensor) -> Gradients:
    operands = [op.x] if len(op.op.decl.operands) == 1 else [op.a, op.second]
    return list(derivative(_Functions(), g, op.y, *operands))


def _in_arith(derivative: Formula, op: Forward, g: Tensor) -> Gradients:
    """For the ops of `arith` and `math`, which the meanings of the user's ops are made of."""
    values = g.value, op.op.result, *op.op.operands
    shares = derivative(xp, *(Symbol(OnValues(op.builder, g.value, x.type), x) for x in values))
    return [None if share is None else Tensor(op.builder, share.value) for share in shares]


def _pow(op: Forward, g: Tensor) -> Gradients:
    a = op.a
    if op.b is None:
        return g * op.scalar * (a if op.scalar == 2 else a ** (op.scalar - 1)) if op.scalar else None
    b = op.b.astype(a.type.element).reshaped(op.b.shape or (1,) * a.ndim)
    return [(g * b * a ** (b - 1)).where(b == 0, 0), (g * op.y * a.log()).where((a == 0) & (b >= 0), 0)]


# Layout and indexing.


def _broadcast(op: Forward, g: Tensor) -> Tensor:
    """A meaning spreads an operand without dimensions with StableHLO's op."""
    dims, x = list(op.broadcast_dimensions), op.operand
    kept = summed_to(g, tuple(x.shape[dims.index(axis)] if axis in dims else 1 for axis in range(g.ndim)))
    return kept.permute([*dims, *(axis for axis in range(g.ndim) if axis not in dims)]).reshaped(x.shape)


def _permute(op: Forward, g: Tensor) -> Tensor:
    return g.permute(np.argsort(axes_of(op.op, g.ndim)).tolist())


def _unfold(op: Forward, g: Tensor) -> Tensor:
    axis, shape = op.axis, op.x.shape
    places = (np.arange(g.shape[axis])[:, None] * op.step + np.arange(op.size)).astype(np.int32).ravel()
    windows = g.permute([*range(axis + 1), len(shape), *range(axis + 1, len(shape))])
    return op.x.full(0).select_assign(places, windows.reshape((*shape[:axis], places.size, *shape[axis + 1 :])), axis)


def _repeat(op: Forward, g: Tensor) -> Tensor:
    axis, shape = op.axis, op.x.shape
    return g.reshape((*shape[:axis], op.times, *shape[axis:])).sum(axis).reshape(shape)


def _cat(op: Forward, g: Tensor) -> Gradients:
    ends = accumulate((each.shape[op.axis] for each in op.tensors), initial=0)
    return [g[along(op.axis, start, stop)] for start, stop in pairwise(ends)]


def _scatter_nd(op: Forward, g: Tensor) -> Gradients:
    """An update of each kind is, to first order, `old * keep + values * take`."""
    picked, old, new = g.gather_nd(op.indices), op.x.gather_nd(op.indices), op.values
    if op.update == "add":
        return [g, None, picked]
    if op.update == "assign":
        return [g.scatter_nd(op.indices, new.full(0)), None, picked]
    if op.update == "mul":
        keep, take = new, old
    else:
        take = new.full(0).where(new > old if op.update == "max" else new < old, 1).where(new == old, 0.5)
        keep = 1 - take
    return [g.scatter_nd(op.indices, picked * keep), None, picked * take]


# Reductions and scans.


def _reduction(rule: Callable[..., Any], op: Forward, g: Tensor) -> Any:
    """Without a `dim`, it is the same reduction along the only axis of the flattened tensor."""
    if op.dim is not None:
        return rule(op.x, op.y, g, op.axis)
    return rule(op.x.reshaped((op.x.type.size,)), op.y, g, 0).reshaped(op.x.shape)


def _shared(g: Tensor, is_chosen: Tensor, axis: int) -> Tensor:
    """Equal extremes share the gradient."""
    g = widened(g)
    return (g / is_chosen.cast("i32").sum(axis).astype(g.type.element)).where(~is_chosen, 0)


def _product_before(x: Tensor, axis: int) -> Tensor:
    ones = x.full(1, (*x.shape[:axis], 1, *x.shape[axis + 1 :]))
    return with_size(ones.cat(x, dim=axis), axis, x.shape[axis]).cumprod(axis)


def _sum_from(x: Tensor, axis: int) -> Tensor:
    return x.flip(axis).cumsum(axis).flip(axis)


_REDUCTIONS: dict[str, Callable[[Any, Any, Any, int], Any]] = {
    "sum": lambda x, y, g, axis: g.expand(x.shape),
    "mean": lambda x, y, g, axis: (widened(g) / x.shape[axis]).astype(g.type.element).expand(x.shape),
    # Dividing the product by x would fail at a zero.
    "prod": lambda x, y, g, axis: g * _product_before(x, axis) * _product_before(x.flip(axis), axis).flip(axis),
    "max": lambda x, y, g, axis: _shared(g, x == y, axis),
    "min": lambda x, y, g, axis: _shared(g, x == y, axis),
    "max_abs": lambda x, y, g, axis: _signed(_shared(g, abs(x) == y, axis), x),
}


def _cumprod(op: Forward, g: Tensor) -> Tensor:
    """Dividing by x works before the first zero and after it. That zero gets the products that leave it out."""
    x, axis = op.x, op.axis
    is_zero = x == 0
    is_first = is_zero & (is_zero.cast("i32").cumsum(axis) == 1)
    at_first = _sum_from(g * x.where(is_first, 1).cumprod(axis), axis)
    return (_sum_from(g * op.y, axis) / x.where(is_zero, 1)).where(is_first, at_first)


def _running_extreme(op: Forward, g: Tensor) -> Tensor:
    """Each result comes from the latest element that equalled the result beside it."""
    x, axis = op.x, op.axis
    places = x.full(1, dtype="i32").cumsum(axis) - 1
    return x.full(0).scatter(places.where(x != op.y, 0).cummax(axis), g, axis)


def _picked(op: Forward, g: Tensor, _: None) -> Tensor:
    return op.x.full(0).scatter(op.indices, g, op.dim)


_RULES: dict[str, Rule] = {
    "abs": lambda op, g: _signed(g, op.x),
    "rem": lambda op, g: [g, g * ((op.y - op.a) / op.second).round()],
    "pow": _pow,
    "clamp": lambda op, g: g.where((op.x < op.min) | (op.x > op.max), 0),
    "where": lambda op, g: [g.where(op.mask, 0), None, g.where(~op.mask, 0)],
    "cast": lambda op, g: g,
    "all_reduce": lambda op, g: g.all_reduce(**op.attrs),
    "reshape": lambda op, g: g.reshaped(op.x.shape),
    "expand": lambda op, g: g,
    "permute": _permute,
    "flip": lambda op, g: g.flip(op.axes),
    "unfold": _unfold,
    "slice": lambda op, g: op.x.full(0).slice_assign(g, op.ranges),
    "slice_assign": lambda op, g: [g.slice_assign(op.value.full(0), op.ranges), g.slice(op.ranges)],
    "repeat": _repeat,
    "cat": _cat,
    "select": lambda op, g: op.x.full(0).select_assign(op.indices, g, op.dim),
    "select_assign": lambda op, g: [g, None, g.select(op.indices, op.dim)],
    "gather": lambda op, g: op.x.full(0).scatter(op.indices, g, op.dim),
    "scatter": lambda op, g: [g, None, g.gather(op.indices, op.dim)],
    "gather_nd": lambda op, g: op.x.full(0).scatter_nd(op.indices, g, "add"),
    "scatter_nd": _scatter_nd,
    **{name: partial(_reduction, rule) for name, rule in _REDUCTIONS.items()},
    "max_with_indices": _picked,
    "min_with_indices": _picked,
    "topk": lambda op, g: op.x.full(0).scatter(op.x.argtopk(op.dim, op.k), g, op.dim),
    "cumsum": lambda op, g: _sum_from(g, op.axis),
    "cumprod": _cumprod,
    "cummin": _running_extreme,
    "cummax": _running_extreme,
}
RULES = {f"nn.{name}": rule for name, rule in _RULES.items()} | {
    op: partial(_in_nn if op.startswith("nn.") else _in_arith, row.derivative)
    for row in ROWS
    for op in row.ops.split()
    if row.derivative and op.startswith(("nn.", "arith.", "math."))
}
RULES["stablehlo.broadcast_in_dim"] = _broadcast
