"""JAX's primitives that combine elements. Each lines them up along the first axis, and may give any shape."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial, reduce
from typing import Any

import numpy as np
from jax import lax
from numpy.lib.stride_tricks import sliding_window_view

from tensorlab.checking.proofs.jaxprs.functions import ELEMENTWISE, convert
from tensorlab.checking.proofs.jaxprs.moves import pad
from tensorlab.checking.proofs.jaxprs.steps import Function, Steps, is_known, numbered
from tensorlab.checking.proofs.symbolic import array_of, terms_of
from tensorlab.checking.proofs.terms import DType, apply
from tensorlab.checking.proofs.work import spend
from tensorlab.ir import UnsupportedError
from tensorlab.ir.machine import Array

_COMBINERS: dict[str, Function] = {
    **{name: ELEMENTWISE[name] for name in ("max", "min", "and", "or", "xor")},
    "sum": np.add,
    "prod": np.multiply,
}


def _identity(kind: str, dtype: DType) -> Array:
    if kind in ("max", "min") and dtype.kind != "b":
        low, high = (np.iinfo(dtype).min, np.iinfo(dtype).max) if dtype.kind in "iu" else (-np.inf, np.inf)
        return np.asarray(low if kind == "max" else high, dtype)
    return np.asarray({"prod": 1, "min": 1, "and": -1}.get(kind, 0)).astype(dtype)


def _combined(run: Steps, kind: str, x: Array) -> Array:
    """XLA adds and multiplies floats in an order of its own, so only over the reals is more known of the result."""
    if not x.shape[0]:
        return np.broadcast_to(_identity(kind, x.dtype), x.shape[1:])
    if run.is_strict and kind in ("sum", "prod") and x.dtype.kind not in "biu":

        def unordered(*rows: Array) -> Array:
            spend(len(rows) * rows[0].size)
            columns = np.stack([*map(terms_of, rows)], -1).reshape(-1, len(rows))
            terms = [apply("call", *column, dtype=x.dtype, name=kind) for column in columns]
            return array_of(np.array(terms, object).reshape(rows[0].shape), x.dtype)

        return run.fold(unordered, x, x.dtype)
    return run.fold(lambda *rows: reduce(_COMBINERS[kind], rows), x, x.dtype)


def grouped(x: Array, *groups: Sequence[int]) -> Array:
    """With one axis for each group of axes, and a last one for all the others."""
    groups = *groups, [axis for axis in range(x.ndim) if not any(axis in group for group in groups)]
    sizes = [math.prod(x.shape[axis] for axis in group) for group in groups]
    return x.transpose([axis for group in groups for axis in group]).reshape(sizes)


def _reduction(kind: str, run: Steps, x: Array, axes: Sequence[int], **_: Any) -> Array:
    return _combined(run, kind, run.move(lambda x: grouped(x, axes), x))


def _arg_extreme(beats: Function, run: Steps, x: Array, axes: Sequence[int], dtype: DType, **_: Any) -> Array:
    def position(best: Array, *rows: Array) -> Array:
        found = np.zeros(best.shape, dtype)
        for at, row in enumerate(rows, 1):
            wins = beats(row, best) | ((row != row) & (best == best))
            best, found = np.where(wins, row, best), np.where(wins, dtype.type(at), found)
        return found

    return run.fold(position, run.move(lambda x: grouped(x, axes), x), dtype)


def _cumulative(kind: str, run: Steps, x: Array, axis: int, reverse: bool, dtype: DType) -> Array:
    def prefixes(x: Array, identity: Array) -> Array:
        spend(x.size * x.shape[axis])
        places = np.indices(x.shape)[axis]
        reached = (places <= at if reverse else places >= at for at in range(x.shape[axis]))
        return np.stack([np.where(mask, x.take([at], axis), identity) for at, mask in enumerate(reached)])

    return _combined(run, kind, run.move(prefixes, x, _identity(kind, dtype)))


def _windows(x: Array, fill: Array, sizes: Any, strides: Any, padding: Any, spacing: Any, dilation: Any) -> Array:
    """Over the last axes of `x`, which come to count the windows. As many more axes run through each window."""
    others = x.ndim - len(sizes)
    edges = [(*pair, space - 1) for pair, space in zip(padding, spacing, strict=True)]
    spans = [(size - 1) * step + 1 for size, step in zip(sizes, dilation, strict=True)]
    view: Array = sliding_window_view(pad(x, fill, [(0, 0, 0)] * others + edges), spans, tuple(range(others, x.ndim)))
    view = view[(..., *(slice(None, None, step) for step in (*strides, *dilation)))]
    spend(view.size // 100)
    return view


def _pool(kind: str, run: Steps, x: Array, dtype: DType, **params: Any) -> Array:
    names = "window_dimensions", "window_strides", "padding", "base_dilation", "window_dilation"

    def windows(x: Array, fill: Array) -> Array:
        return grouped(_windows(x, fill, *(params[name] for name in names)), range(x.ndim, 2 * x.ndim))

    return _combined(run, kind, run.move(windows, x, _identity(kind, dtype)))


def _products(run: Steps, a: Array, b: Array, dtype: DType) -> Array:
    def product(a: Array, b: Array) -> Array:
        return convert(a, dtype) * convert(b, dtype)

    return _combined(run, "sum", run.each(product, a, b, dtype=dtype))


def _dot(run: Steps, a: Array, b: Array, dimension_numbers: Any, dtype: DType, precision: Any, **_: Any) -> Array:
    if not isinstance(precision, tuple | None):
        raise UnsupportedError("chooses an algorithm that may round its operands, which a proof cannot follow.")
    left, right = zip(*dimension_numbers, strict=True)
    a = run.move(lambda x: grouped(x, *left)[..., None], a)
    return _products(run, a, run.move(lambda x: grouped(x, *right)[:, :, None], b), dtype)


def _convolve(run: Steps, x: Array, kernel: Array, dtype: DType, **params: Any) -> Array:
    inputs, weights, outputs = params["dimension_numbers"]
    groups, rank = params["feature_group_count"], x.ndim - 2
    if params["batch_group_count"] > 1:
        raise UnsupportedError("convolves groups of a batch, which a proof cannot follow.")
    window = [params[name] for name in ("window_strides", "padding", "lhs_dilation", "rhs_dilation")]
    shape: list[int] = []

    def patches(x: Array, zero: Array) -> Array:
        """As (element of a patch, group, 1, place)."""
        x = _windows(x.transpose(inputs), zero, [kernel.shape[axis] for axis in weights[2:]], *window)
        shape[:] = kernel.shape[weights[0]], len(x), *x.shape[2 : 2 + rank]
        x = x.reshape(len(x), groups, -1, *x.shape[2:])
        return grouped(x, [2, *range(3 + rank, x.ndim)], [1])[:, :, None]

    def filters(kernel: Array) -> Array:
        """As (element of a patch, group, feature, 1)."""
        rows = grouped(kernel, weights[1:])
        return rows.reshape(len(rows), groups, -1, 1)

    sums = _products(run, run.move(patches, x, _identity("sum", x.dtype)), run.move(filters, kernel), dtype)
    return run.move(lambda y: y.reshape(shape).swapaxes(0, 1).transpose(np.argsort(outputs)), sums)


def _scatter(
    kind: str | None, run: Steps, x: Array, indices: Array, updates: Array, dtype: DType, **params: Any
) -> Array:
    """The mirror-image gather tells where each update goes. Those for one place take turns, each in its own row."""
    if not is_known(indices):
        raise UnsupportedError("scatters to positions that depend on the arguments, which a proof cannot follow.")
    dims, (places,) = params["dimension_numbers"], numbered(x)
    sizes = [updates.shape[axis] for axis in dims.update_window_dims]
    for axis in sorted(dims.inserted_window_dims + dims.operand_batching_dims):
        sizes.insert(axis, 1)
    mode = "clip" if params["mode"] is lax.GatherScatterMode.CLIP else "fill"
    targets = np.ravel(lax.gather(places, indices, lax.GatherDimensionNumbers(*dims), sizes, mode=mode, fill_value=-1))
    turns = int(np.bincount(targets[targets >= 0]).max(initial=0))
    if not kind and turns > 1:
        raise UnsupportedError("writes twice to one place, and XLA may keep either.")
    spend(turns * x.size // 100 + targets.size)

    def rows(x: Array, updates: Array, identity: Array) -> Array:
        table, used = np.vstack([x.ravel(), np.full((turns, x.size), identity)]), np.zeros(x.size, int)
        for target, update in zip(targets[targets >= 0], updates.ravel()[targets >= 0], strict=True):
            used[target] += bool(kind)
            table[used[target], target] = update
        return table if kind else table[0]

    table = run.move(rows, x, updates, _identity(kind or "sum", dtype))
    return _combined(run, kind, table) if kind else table


_SCATTERS = {"add": "sum", "mul": "prod", "max": "max", "min": "min"}
FOLDS: dict[str, Function] = {
    **{f"reduce_{kind}": partial(_reduction, kind) for kind in _COMBINERS},
    **{f"cum{kind}": partial(_cumulative, kind) for kind in ("sum", "prod", "max", "min")},
    **{f"reduce_window_{kind}": partial(_pool, kind) for kind in ("sum", "max", "min")},
    "argmax": partial(_arg_extreme, np.greater),
    "argmin": partial(_arg_extreme, np.less),
    **{f"scatter-{name}": partial(_scatter, kind) for name, kind in _SCATTERS.items()},
    "scatter": partial(_scatter, None),
    "dot_general": _dot,
    "conv_general_dilated": _convolve,
}
