"""Functions of NumPy as kernels, which are read as a user's helpers are.

NumPy has checked their arguments in a rehearsal, and `dtype` is that of its result.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from tensorlab.frontends.python.routines.definitions import diagonals, joining, ranges, scans, searching

DEFINITIONS: dict[object, Any] = {
    np.arange: ranges.arange,
    np.bincount: searching.bincount,
    np.diag: diagonals.diag,
    np.digitize: searching.digitize,
    np.eye: diagonals.eye,
    np.fill_diagonal: diagonals.fill_diagonal,
    np.histogram: searching.histogram,
    np.identity: diagonals.identity,
    np.interp: searching.interp,
    np.linspace: ranges.linspace,
    np.ndarray.sort: searching.sort_in_place,
    np.searchsorted: searching.searchsorted,
    np.trace: diagonals.trace,
    np.trapezoid: scans.trapezoid,
    np.tri: diagonals.tri,
}
"""A trace cannot give these well: they write, give a view, follow the data, or must round as NumPy does."""

FOR_UNKNOWN_SIZES: dict[object, Any] = {
    np.append: joining.append,
    np.column_stack: joining.column_stack,
    np.concatenate: joining.concatenate,
    np.cumprod: scans.cumprod,
    np.cumsum: scans.cumsum,
    np.diff: scans.diff,
    np.hstack: joining.hstack,
    np.meshgrid: ranges.meshgrid,
    np.pad: joining.pad,
    np.repeat: joining.repeat,
    np.roll: joining.roll,
    np.stack: joining.stack,
    np.tile: joining.tile,
    np.tril: diagonals.tril,
    np.triu: diagonals.triu,
    np.vstack: joining.vstack,
}
"""JAX's symbolic sizes can neither be 0 nor come from an argument, so these then take the place of a trace."""

PAD_MODES = ("constant", "edge", "reflect", "symmetric", "wrap")
"""The others are traced."""

FOR_ANY_UFUNC: dict[str, Any] = {"accumulate": scans.accumulate, "reduce": scans.reduce}
