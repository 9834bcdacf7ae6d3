"""Functions of NumPy as kernels, which are read as a user's helpers are.

NumPy has checked their arguments in a rehearsal, and `dtype` is that of its result.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from tensorlab.frontends.python.routines.definitions import (
    diagonals,
    joining,
    ranges,
    scalars,
    scans,
    searching,
    selecting,
)
from tensorlab.frontends.python.values import kind_of

DEFINITIONS: dict[object, Any] = {
    **{
        getattr(math, name): getattr(scalars, name) for name in ("degrees", "gcd", "isclose", "isqrt", "lcm", "radians")
    },
    np.arange: ranges.arange,
    np.argwhere: selecting.argwhere,
    np.bincount: searching.bincount,
    np.compress: selecting.compress,
    np.copyto: selecting.copyto,
    np.diag: diagonals.diag,
    np.digitize: searching.digitize,
    np.extract: selecting.extract,
    np.eye: diagonals.eye,
    np.fill_diagonal: diagonals.fill_diagonal,
    np.flatnonzero: selecting.flatnonzero,
    np.histogram: searching.histogram,
    np.identity: diagonals.identity,
    np.interp: searching.interp,
    np.ix_: ranges.open_mesh,
    np.linspace: ranges.linspace,
    np.median: selecting.median,
    np.nan_to_num: selecting.nan_to_num,
    np.ndarray.sort: searching.sort_in_place,
    np.percentile: selecting.percentile,
    np.put_along_axis: selecting.put_along_axis,
    np.quantile: selecting.quantile,
    np.searchsorted: searching.searchsorted,
    np.take: selecting.take,
    np.take_along_axis: selecting.take_along_axis,
    np.trace: diagonals.trace,
    np.trapezoid: scans.trapezoid,
    np.tri: diagonals.tri,
    np.unique: selecting.unique,
    np.unravel_index: selecting.unravel_index,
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

FOR_ANY_UFUNC: dict[str, Any] = {"accumulate": scans.accumulate, "reduce": scans.reduce, "reduceat": scans.reduceat}


def is_defined_for(function: object, arguments: Mapping[str, object]) -> bool:
    """A definition has only the usual values of some parameters."""
    if function is np.pad:
        return arguments.get("mode", "constant") in ("constant", "edge", "reflect", "symmetric", "wrap")
    if "k" in arguments and kind_of(arguments["k"]).dtype.kind == "f":  # It numbers a diagonal.
        return False
    return function is np.roll or not isinstance(arguments.get("axis"), tuple)
