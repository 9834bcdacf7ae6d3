"""The functions whose ops are built by hand. Each takes the `Code` first, and then Python's arguments."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from dataclasses import replace
from functools import partial, reduce
from typing import Any

import numpy as np

from tensorlab.dialects._scalars.row import Row
from tensorlab.dialects._scalars.table import BY_UFUNC, ROWS
from tensorlab.dialects._scalars.ufuncs import TESTS, UFUNCS
from tensorlab.frontends.python import arrays, gradients, reductions
from tensorlab.frontends.python.arithmetic import apply_operator, apply_ufunc, require_domain, truth, where
from tensorlab.frontends.python.code import Code
from tensorlab.frontends.python.complexes import CMATH, ON_PARTS, PARTS, new_complex, view_of_part
from tensorlab.frontends.python.primitives import Primitives, broadcast, convert
from tensorlab.frontends.python.selections import nonzero
from tensorlab.frontends.python.unions import either, holding
from tensorlab.frontends.python.values import (
    BOOL,
    COMPLEX,
    FLOAT,
    IEEE,
    INDEX,
    INT,
    Kind,
    Number,
    Object,
    View,
    as_number,
    common_kind,
    describe,
    is_array,
    is_known,
    is_natural,
    kind_of,
    limit_of,
    numpy_kind,
    shape_of,
)
from tensorlab.frontends.python.views import as_size, element, in_memory, read, read_scalar, subscript, write
from tensorlab.ir import UnsupportedError, counted

Builtin = Callable[..., Object]


def _cast(kind: Kind, code: Code, x: Object) -> Object:
    if isinstance(x, View) and x.axes and x.kind == kind:
        return x  # `np.float32(a)` is `a` itself, if that has the dtype already.
    x = read_scalar(code, x) if kind.weak else read(code, x)
    if kind_of(x) in (INT, INDEX) and kind == INT:
        return x
    return convert(code, x, IEEE if kind == FLOAT and kind_of(x) == IEEE else kind)


# Python's own.


def _extremum(better: Callable[..., Object], name: str, code: Code, *values: Object) -> Object:
    """Keeps the earlier of two, unless the later is better. With a NaN, it never is."""
    if len(values) == 1 and len(shape_of(values[0])) == 1:
        if values[0].kind.dtype.kind != "f":
            return reductions.fold(name, code, values[0])
        x = in_memory(code, values[0])
        cleared = where(code, apply_ufunc(code, np.isnan, x), subscript(code, x, slice(1)), x)
        return read(code, element(code, x, [as_size(code, reductions.position(name, code, cleared), "a position")]))
    values = values[0] if len(values) == 1 and isinstance(values[0], tuple) else values
    if len(values) < 2:
        raise UnsupportedError("needs several numbers, or a vector.")

    def choose(a: Object, b: Object) -> Object:
        kind = holding([a, b])
        natural = (any if name == "maximum" and kind.dtype.kind != "f" else all)(map(is_natural, (a, b)))
        p = Primitives(code, kind, ())
        if p.letter in "fc" or (code.has_tags and kind.cases):
            chosen = either(code, convert(code, apply_operator(code, better, b, a), BOOL).value, b, a)
        else:
            chosen = Number(p(name, a, b), kind)
        limits = [limit_of(x) for x in (a, b)]
        limit = min(limits) if natural and name == "minimum" else max(limits)
        return replace(chosen, is_natural=natural, limit=limit)

    return reduce(choose, [read_scalar(code, x) for x in values])


def _len(code: Code, x: Object) -> Object:
    if not (isinstance(x, tuple) or shape_of(x)):
        raise UnsupportedError(f"{describe(x)} has no length.")
    return len(x) if isinstance(x, tuple) else as_number(x.shape[0])


def _sum(code: Code, x: Object) -> Object:
    if isinstance(x, tuple):
        return reduce(partial(apply_operator, code, operator.add), x, 0)
    return reductions.fold("add", code, x, 0, common_kind([0, x]).dtype)


def _of_vector(name: str, code: Code, x: Object) -> Object:
    if len(shape_of(x)) != 1:
        raise UnsupportedError(f"needs a vector, not {describe(x)}.")
    return _cast(BOOL, code, reductions.fold(name, code, x))


def _to_integer(ufunc: np.ufunc, code: Code, x: Object) -> Object:
    x = read_scalar(code, x)
    return _cast(INT, code, apply_ufunc(code, ufunc, x) if kind_of(x).dtype.kind == "f" else x)


def _round_array(code: Code, a: Object) -> Object:
    return read(code, arrays.as_array(code, a)) if kind_of(a).dtype.kind in "iu" else apply_ufunc(code, np.rint, a)


# `math` computes in 64 bits, whatever it is given.


def _math(ufunc: np.ufunc, code: Code, *operands: Object) -> Number:
    operands = tuple(read_scalar(code, x) for x in operands)
    if ufunc in BY_UFUNC:
        require_domain(code, BY_UFUNC[ufunc], operands)
    result: Number = apply_ufunc(code, ufunc, *(convert(code, x, Kind(FLOAT.dtype)) for x in operands))
    return replace(result, kind=IEEE if result.kind.dtype.kind == "f" else BOOL)


def _math_op(row: Row, code: Code, *operands: Object) -> Number:
    """A function that NumPy lacks."""
    if len(operands) != (count := len(row.operands.split())):
        raise UnsupportedError(f"math.{row.name} takes {counted(count, 'argument')}, but has {len(operands)}.")
    operands = tuple(read_scalar(code, x) for x in operands)
    require_domain(code, row, operands)
    return Number(Primitives(code, IEEE, ())(row.name, *operands), IEEE)


def _log(code: Code, x: Object, base: Object = None) -> Object:
    logarithm = _math(np.log, code, x)
    if base is None:
        return logarithm
    operands = [replace(each, kind=FLOAT) for each in (logarithm, _math(np.log, code, base))]  # A base of 1 raises.
    return replace(apply_operator(code, operator.truediv, *operands), kind=IEEE)


# NumPy.


def _clip(code: Code, a: Object, a_min: Object = None, a_max: Object = None) -> Object:
    a, low, high = arrays.as_array(code, a), a_min, a_max
    if (dtype := kind_of(a).dtype).kind in "iu":
        low = _within(code, max, low, np.iinfo(dtype).min)
        high = _within(code, min, high, np.iinfo(dtype).max)
    bounds = [(ufunc, x) for ufunc, x in ((np.maximum, low), (np.minimum, high)) if x is not None]
    dtype = common_kind([a, *(x for _, x in bounds)]).dtype
    a = a if bounds and dtype == kind_of(a).dtype else arrays.astype(code, a, dtype)
    for ufunc, bound in bounds:
        a = apply_ufunc(code, ufunc, a, bound)
    return a


def _within(code: Code, nearer: Callable[..., Object], bound: Object, limit: int) -> Object:
    """A Python integer as a bound of `np.clip`, which may lie beyond the array's dtype."""
    if bound is None or not (kind_of(bound).weak and kind_of(bound).dtype.kind == "i"):
        return bound
    return nearer(bound, limit) if is_known(bound) else SCALAR_FUNCTIONS[nearer](code, bound, min(limit, 2**63 - 1))


def _dtype(code: Code, a: Object) -> np.dtype[Any]:
    """Python's own numbers have none, so only the other cases count."""
    dtypes = [case.kind.dtype for case in kind_of(a).cases if not case.kind.weak]
    return dtypes[0] if len(dtypes) == 1 else arrays.dtype_of(a)


def _where(code: Code, condition: Object, x: Object = None, y: Object = None) -> Object:
    if x is y is None:
        return nonzero(code, condition)
    chosen = where(code, condition, x, y)
    return chosen if shape_of(chosen) else arrays.array(code, chosen)


def _norm(code: Code, x: Object, *, axis: Object = None, keepdims: Object = False) -> Object:
    x = x if kind_of(x).dtype.kind in "fc" else arrays.astype(code, x, float)
    squares = reductions.squared_size(code, x)
    return apply_ufunc(code, np.sqrt, reductions.fold("add", code, squares, axis, keepdims=keepdims))


def _std(code: Code, a: Object, axis: Object = None, *, ddof: Object = 0, keepdims: Object = False) -> Object:
    return apply_ufunc(code, np.sqrt, reductions.variance(code, a, axis, ddof=ddof, keepdims=keepdims))


def _without_dtype(name: str) -> Builtin:
    return lambda code, a, axis=None, *, keepdims=False: reductions.fold(name, code, a, axis, keepdims=keepdims)


def _reshape(code: Code, a: Object, *shape: Object) -> View | Number:
    if isinstance(a, View) and (view := arrays.with_unit_axes(code, a, shape[0] if len(shape) == 1 else shape)):
        return view
    new: View | Number = arrays.reshaped(code, a, *shape, may_share=True)
    is_copy = isinstance(a, View) and not (isinstance(new, View) and new.buffer is a.buffer)
    return arrays.shared_with(code, a.buffer, new) if is_copy else new


def _ufunc(ufunc: np.ufunc, code: Code, *operands: Object, dtype: Object = None) -> Object:
    if dtype is None:
        return apply_ufunc(code, ufunc, *operands)
    if ufunc in TESTS or not all(np.can_cast(kind_of(x).dtype, numpy_kind(dtype).dtype, "same_kind") for x in operands):
        raise UnsupportedError(f"np.{ufunc.__name__} cannot compute in {np.dtype(dtype)} with these operands.")
    return apply_ufunc(code, ufunc, *(arrays.astype(code, x, dtype) for x in operands))


def _ndim(code: Code, given: Object) -> int:
    if isinstance(given, tuple):
        return 1 + (_ndim(code, given[0]) if given else 0)
    return len(shape_of(given))


def _astype(code: Code, a: Object, dtype: Object, *, copy: Object = True) -> Object:
    return a if not truth(code, copy) and kind_of(a) == numpy_kind(dtype) else arrays.astype(code, a, dtype)


def _asarray(code: Code, a: Object, dtype: Object = None) -> Object:
    is_kept = is_array(a) and (dtype is None or kind_of(a) == numpy_kind(dtype))
    return a if is_kept else arrays.array(code, a, dtype)


def _ascontiguousarray(code: Code, a: Object, dtype: Object = None) -> Object:
    """Whether NumPy copies depends on how the caller's array lies in memory."""
    copy = read(code, arrays.array(code, a, dtype))
    copy = copy if copy.shape else broadcast(code, copy, (1,))
    is_kept = isinstance(a, View) and a.kind == copy.kind
    return arrays.shared_with(code, a.buffer, copy) if is_kept else copy


_REDUCTIONS: dict[np.ufunc, tuple[Object, Builtin]] = {
    np.add: (np.sum, partial(reductions.fold, "add")),
    np.multiply: (np.prod, partial(reductions.fold, "multiply")),
    np.maximum: (np.max, _without_dtype("maximum")),
    np.minimum: (np.min, _without_dtype("minimum")),
    np.logical_and: (np.all, _without_dtype("and")),
    np.logical_or: (np.any, _without_dtype("or")),
}


def _along_first_axis(
    reduction: Builtin, code: Code, a: Object, axis: Object = 0, *, keepdims: Object = False
) -> Object:
    return reduction(code, a, axis, keepdims=keepdims)


ATTRIBUTES: dict[str, Builtin] = {
    **{name: partial(view_of_part, name) for name in PARTS},
    "T": arrays.permute,
    "dtype": _dtype,
    "itemsize": lambda code, a: _dtype(code, a).itemsize,
    "ndim": lambda code, a: len(shape_of(a)),
    "shape": lambda code, a: tuple(map(as_number, shape_of(a))),
    "size": lambda code, a: as_number(arrays.size_of(code, shape_of(a))),
}

SCALAR_FUNCTIONS: dict[Object, Builtin] = {
    abs: lambda code, x: apply_operator(code, operator.abs, x),
    bool: truth,
    complex: new_complex,
    divmod: lambda code, a, b: tuple(apply_operator(code, each, a, b) for each in (operator.floordiv, operator.mod)),
    float: partial(_cast, FLOAT),
    int: partial(_cast, INT),
    len: _len,
    max: partial(_extremum, operator.gt, "maximum"),
    min: partial(_extremum, operator.lt, "minimum"),
    round: partial(_to_integer, np.rint),
    **{
        getattr(math, row.name): partial(_math, row.numpy) if row.numpy else partial(_math_op, row)
        for row in ROWS
        if row.floats == f"math.{row.name}" and hasattr(math, row.name)
    },
    **{
        getattr(math, name): partial(_math, getattr(np, name))
        for name in ["fabs", "fmod", "hypot", "isfinite", "isinf", "isnan"]
    },
    **{getattr(math, name): partial(_to_integer, getattr(np, name)) for name in ("ceil", "floor", "trunc")},
    **CMATH,
    math.log: _log,
    math.pow: partial(_math, np.power),
    **{np.dtype(letter).type: partial(_cast, numpy_kind(letter)) for letter in "?bBhHiIlLqQefdFD"},
}
"""Python itself computes these where their arguments are known."""

MAKERS: dict[Object, Builtin] = {
    np.arange: arrays.arange,
    np.array: arrays.array,
    np.asarray: _asarray,
    np.empty: arrays.empty,
    np.full: arrays.full,
    np.ndarray: arrays.empty,
    np.ones: lambda code, shape, dtype=None: arrays.full(code, shape, 1.0, dtype),
    np.zeros: lambda code, shape, dtype=None: arrays.full(code, shape, 0.0, dtype),
}

FUNCTIONS: dict[Object, Builtin] = {
    **SCALAR_FUNCTIONS,
    **MAKERS,
    **ON_PARTS,
    **{ufunc: partial(_ufunc, ufunc) for ufunc in UFUNCS},
    **dict(_REDUCTIONS.values()),
    **{ufunc.reduce: partial(_along_first_axis, reduction) for ufunc, (_, reduction) in _REDUCTIONS.items()},
    np.ndim: _ndim,
    np.shape: ATTRIBUTES["shape"],
    np.size: ATTRIBUTES["size"],
    gradients.version: gradients.version,
    all: partial(_of_vector, "and"),
    any: partial(_of_vector, "or"),
    pow: lambda code, base, exp: apply_operator(code, operator.pow, base, exp),
    sum: _sum,
    np.amax: _without_dtype("maximum"),
    np.amin: _without_dtype("minimum"),
    np.argmax: partial(reductions.position, "maximum"),
    np.argmin: partial(reductions.position, "minimum"),
    np.ascontiguousarray: _ascontiguousarray,
    np.clip: _clip,
    np.copy: lambda code, a: arrays.astype(code, a, _dtype(code, a)),
    np.dot: reductions.dot,
    np.empty_like: arrays.empty_like,
    np.full_like: arrays.full_like,
    np.linalg.norm: _norm,
    np.matmul: reductions.matmul,
    np.mean: reductions.mean,
    np.ndarray.astype: _astype,
    np.ndarray.fill: lambda code, a, value: write(code, in_memory(code, a), read_scalar(code, value)),
    np.ndarray.flatten: lambda code, a: arrays.reshaped(code, a, -1),
    np.ndarray.item: lambda code, a: _cast(
        {"b": BOOL, "f": FLOAT, "c": COMPLEX}.get(kind_of(a).dtype.kind, INT), code, a
    ),
    np.nonzero: nonzero,
    np.ones_like: lambda code, a, dtype=None: arrays.full_like(code, a, 1, dtype),
    np.outer: reductions.outer,
    np.ravel: lambda code, a: _reshape(code, a, -1),
    np.reshape: _reshape,
    np.round: _round_array,
    np.std: _std,
    np.transpose: arrays.permute,
    np.var: reductions.variance,
    np.where: _where,
    np.zeros_like: lambda code, a, dtype=None: arrays.full_like(code, a, 0, dtype),
}
"""One that gives `NotImplemented`, or lacks a parameter, leaves the call to another way in `routines`."""

QUERIES = (
    np.broadcast_shapes,
    np.can_cast,
    np.dtype,
    np.issubdtype,
    np.finfo,
    np.iinfo,
    np.result_type,
    np.promote_types,
    math.gcd,
    math.isclose,
    math.isqrt,
    math.lcm,
    math.prod,
    math.radians,
    math.degrees,
    range,
    tuple,
)
"""Functions that need known arguments."""
