"""Reductions, searches and running totals."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np

from tensorlab.frontends.networks.indexing import gather
from tensorlab.frontends.networks.staged import Staged, concatenate, where
from tensorlab.frontends.networks.windows import pad
from tensorlab.frontends.onnx.table import Node, row
from tensorlab.ir import require

Reducer = Callable[[Staged, str], Staged]
"""`reducer(x, "sum")` reduces along the node's axes, which stay."""


def _real(x: Staged) -> Staged:
    return x.widened() if x.is_float else x.astype(np.float64)


def _log_sum_exp(x: Staged, over: Reducer) -> Staged:
    top = over(x := _real(x), "max")
    shift = where(top.apply("is_inf"), 0, top)
    return over((x - shift).apply("exp"), "sum").apply("log") + shift


_REDUCTIONS: dict[str, Callable[[Staged, Reducer], Staged]] = {
    "ReduceSum": lambda x, over: over(x, "sum"),
    "ReduceMean": lambda x, over: over(x, "mean"),
    "ReduceProd": lambda x, over: over(x, "prod"),
    "ReduceMax": lambda x, over: over(x, "max"),
    "ReduceMin": lambda x, over: over(x, "min"),
    "ReduceL1": lambda x, over: over(abs(x), "sum"),
    "ReduceL2": lambda x, over: over(_real(x) ** 2, "sum").apply("sqrt"),
    "ReduceSumSquare": lambda x, over: over(x.widened() ** 2, "sum"),
    "ReduceLogSum": lambda x, over: over(_real(x), "sum").apply("log"),
    "ReduceLogSumExp": _log_sum_exp,
}


@row(*_REDUCTIONS)
def _reduce(node: Node, x: Staged, axes: Any = None, *, keepdims: int, noop_with_empty_axes: int = 0) -> Staged:
    axes = [] if axes is None else node.ints(axes, "the axes")
    axes = axes if axes or noop_with_empty_axes else range(x.ndim)
    y = _REDUCTIONS[node.op_type](x, lambda each, kind: each.reduce(kind, axes, keepdims=True)).astype(x.dtype)
    return y if keepdims else y.squeeze(*axes)


@row("ArgMax", "ArgMin")
def _search(node: Node, x: Staged, *, axis: int, keepdims: int, select_last_index: int = 0) -> Staged:
    found = (x.narrow(axis, None, None, -1) if select_last_index else x).apply(node.op_type.lower(), axis)
    found = (x.shape[axis] - 1 - found if select_last_index else found).astype(np.int64)
    return found if keepdims else found.squeeze(axis)


@row("TopK")
def _top_k(node: Node, x: Staged, k: Any, *, axis: int, largest: int = 1, sorted: int = 1) -> tuple[Staged, Staged]:
    k = node.number(k, "k")
    # The complement of an integer reverses the order too, and cannot overflow.
    indices = (x if largest else -x if x.is_float else ~x).apply("argtopk", axis, k)
    return x.apply("topk", axis, k) if largest else gather(x, indices, axis), indices.astype(np.int64)


@row("CumSum", "CumProd")
def _running(node: Node, x: Staged, axis: Any, *, exclusive: int, reverse: int) -> Staged:
    axis, step = node.number(axis, "the axis"), -1 if reverse else 1
    x = x.narrow(axis, None, None, step)
    if exclusive:
        x = concatenate([x.graph.full(x.narrow(axis, 0, 1).shape, node.op_type == "CumProd", x.dtype), x], axis)
        x = x.narrow(axis, 0, -1)
    return x.apply(node.op_type.lower(), axis).narrow(axis, None, None, step)


@row("Hardmax")
def _hardmax(node: Node, x: Staged, *, axis: int) -> Staged:
    """Before opset 13, the axes from this one on count as one."""
    rows = x if node.opset >= 13 else x.reshape([*x.shape[: x.axis(axis)], -1])
    places = node.graph.constant(np.arange(rows.shape[x.axis(axis)]), np.int32).along(x.axis(axis), rows.ndim)
    return (rows.apply("argmax", x.axis(axis)) == places).astype(x.dtype).reshape(x.shape)


@row("LpNormalization")
def _lp_normalization(node: Node, x: Staged, *, axis: int, p: int) -> Staged:
    """The elements are scaled first, so that their powers neither overflow nor vanish."""
    require(p > 0, f"its p must be positive, not {p}.")
    top = abs(x).reduce("max", [axis], keepdims=True)
    scaled = x.widened() / where((top == 0) | top.apply("is_inf"), 1, top)
    norm = (abs(scaled) ** p).reduce("sum", [axis], keepdims=True) ** (1 / p)
    return (scaled / where(norm == 0, 1, norm)).astype(x.dtype)


@row("LRN")
def _local_response(node: Node, x: Staged, *, size: int, alpha: float, beta: float, bias: float) -> Staged:
    require(size > 0, f"its size must be positive, not {size}.")
    squares = pad(x.widened() ** 2, [((size - 1) // 2, size // 2), *[(0, 0)] * (x.ndim - 2)])
    return (x / (squares.apply("unfold", 1, size).reduce("sum", [-1]) * (alpha / size) + bias) ** beta).astype(x.dtype)


@row("Det")
def _determinant(node: Node, x: Staged) -> Staged:
    require(x.ndim > 1 and x.shape[-1] == x.shape[-2], f"it needs square matrices, not the shape {list(x.shape)}.")
    return x.widened().traced(jnp.linalg.det).astype(x.dtype)
