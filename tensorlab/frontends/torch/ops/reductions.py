"""Reductions, searches, sorts and scans."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax

from tensorlab.frontends.networks.indexing import gather
from tensorlab.frontends.networks.layers import moments
from tensorlab.frontends.networks.staged import Staged, maximum, where
from tensorlab.frontends.torch.ops.table import Result, op, ops
from tensorlab.ir.machine import Array

Axes = int | Sequence[int] | None


def _listed(x: Staged, axes: Axes) -> list[int]:
    """No axes at all stand for every axis."""
    return ([axes] if isinstance(axes, int) else [*(axes or range(x.ndim))]) if x.ndim else []


def _reduce(name: str, x: Staged, axes: Any = None, *_: Any, y: Result) -> Staged:
    """The overloads without axes have their dtype in that place."""
    axes = _listed(x, axes if isinstance(axes, int | Sequence) else None)
    if name == "mean" and x.ndim == 4 and x.size and {*map(x.axis, axes)} == {2, 3}:
        return x.apply("adaptive_avg_pool", 1).reshape(y.shape)
    return x.reduce(name, axes).reshape(y.shape)


_NAMES = {"sum": "sum", "mean": "mean", "prod": "prod", "amax max.default": "max", "amin min.default": "min"}
ops({names: partial(_reduce, name) for names, name in _NAMES.items()}, promotes=True)
ops({name: partial(_reduce, name) for name in ("any", "all")})
ops(
    {f"{name}.dims": partial(lambda name, x, axes, keeps: x.reduce(name, axes, keeps), name) for name in ("any", "all")}
)


def _numeric(x: Staged) -> Staged:
    return x.with_rank(1).astype(np.uint8 if x.dtype == bool else x.dtype)


def _first(name: str, x: Staged, axis: int | None, _: bool, *, y: Result) -> Staged:
    return _numeric(x if axis is not None else x.reshape([-1])).apply(name, axis or 0).reshape(y.shape)


def _with_indices(name: str, x: Staged, axis: int, _: bool, *, y: Result) -> list[Staged]:
    return [each.reshape(y.shape) for each in x.graph.nn(f"{name}_with_indices", _numeric(x), axis)]


def _along(name: str, x: Staged, axis: int, *_: Any, **attrs: Any) -> Staged:
    return x.with_rank(1).apply(name, axis, **attrs).reshape(x.shape) if x.size else x


def _running(name: str, x: Staged, axis: int) -> list[Staged]:
    """Each index is that of the latest element to equal the running extreme."""
    extremes = _along(name, rows := _numeric(x), axis)
    places = x.graph.constant(np.arange(rows.shape[axis])).along(axis, rows.ndim)
    latest = _along("cummax", where((extremes == rows) | (rows != rows), places, 0), axis)
    return [extremes.reshape(x.shape), latest.reshape(x.shape)]


for _name in "max", "min":
    op(f"arg{_name}")(partial(_first, f"arg{_name}"))
    op(f"{_name}.dim")(partial(_with_indices, _name))
    op(f"cum{_name}")(partial(_running, f"cum{_name}"))
ops(
    {
        "cumsum": partial(_along, "cumsum"),
        "cumprod": partial(_along, "cumprod"),
        "softmax _softmax": partial(_along, "softmax"),
        "log_softmax _log_softmax": partial(_along, "softmax", log=True),
        "logcumsumexp": lambda x, axis: x.traced(lax.cumlogsumexp, axis=x.axis(axis)) if x.ndim else x,
    },
    promotes=True,
)


@op("var_mean.correction")
def _var_mean(x: Staged, axes: Axes, correction: float | None, _: bool, *, y: Result) -> list[Staged]:
    mean, variance = moments(x, _listed(x, axes))
    count = math.prod(x.shape[axis] for axis in _listed(x, axes))
    freedom = count - (1 if correction is None else correction)
    return [(variance * (count / freedom if freedom > 0 else math.inf)).reshape(y.shape), mean.reshape(y.shape)]


op("var.correction")(lambda *args, y: _var_mean(*args, y=y)[0])
op("std.correction")(lambda *args, y: _var_mean(*args, y=y)[0].sqrt())


@op("linalg_vector_norm")
def _norm(x: Staged, order: float, axes: Axes, *_: Any, y: Result) -> Staged:
    axes, x = _listed(x, axes), y.cast(x if x.is_float else abs(x)).widened()
    if order == 2:  # The square root has no derivative at 0, where the norm's is 0.
        squares = (x**2).reduce("sum", axes)
        return where(squares == 0, 0, where(squares == 0, 1, squares).apply("sqrt")).reshape(y.shape)
    if math.isinf(order):
        return maximum(abs(x).reduce("max" if order > 0 else "min", axes), 0).reshape(y.shape)
    powers = abs(x) ** order if order else (x != 0).astype(x.dtype)
    return (powers.reduce("sum", axes) ** (1 / order if order else 1)).reshape(y.shape)


op("cdist")(lambda a, b, order, _, *, y: _norm(a.unsqueeze(-2) - b.unsqueeze(-3), order, -1, y=y))


def _sort(x: Staged, axis: int, descending: bool) -> list[Staged]:
    order = x.with_rank(1).traced(jnp.argsort, axis=axis, descending=descending, stable=True).reshape(x.shape)
    return [gather(x, order, axis), order]


ops({"sort": _sort, "sort.stable": lambda x, _, axis, descending: _sort(x, axis, descending)})


@op("topk")
def _topk(x: Staged, k: int, axis: int, is_largest: bool, _: bool, *, y: Result) -> list[Staged]:
    if is_largest:
        return [x.with_rank(1).apply(name, axis, k).reshape(y.shape) for name in ("topk", "argtopk")]
    return [each.with_rank(1).narrow(axis, 0, k).reshape(y.shape) for each in _sort(x, axis, False)]


@op("kthvalue")
def _kthvalue(x: Staged, k: int, axis: int, _: bool, *, y: Result) -> list[Staged]:
    return [each.with_rank(1).narrow(axis, k - 1, k).reshape(y.shape) for each in _sort(x, axis, False)]


@op("median.dim")
def _median(x: Staged, axis: int, keeps: bool, *, y: Result) -> list[Staged]:
    """The lower of the two in the middle, or a NaN."""
    middle = _kthvalue(x, (x.with_rank(1).shape[axis] + 1) // 2, axis, keeps, y=y)
    largest = _with_indices("max", x, axis, keeps, y=y)
    return [where(largest[0] != largest[0], *pair) for pair in zip(largest, middle, strict=True)]


op("median.default")(lambda x, *, y: _median(x.reshape([-1]), 0, False, y=y)[0])


def _insertion_points(edges: Array, x: Array, side: str) -> Array:
    if edges.ndim == 1:
        return jnp.searchsorted(edges, x, side)
    return jnp.vectorize(partial(jnp.searchsorted, side=side), signature="(n),(m)->(m)")(edges, x)


@op("searchsorted")
def _searchsorted(edges: Staged, x: Any, _: bool, right: bool, side: str | None = None, order: Any = None) -> Staged:
    edges = edges if order is None else gather(edges, order, -1)
    return edges.traced(_insertion_points, edges.graph.constant(x), side=side or ("right" if right else "left"))


op("bucketize")(lambda x, edges, *rest: _searchsorted(edges, x, *rest))
