"""Arrays of terms, which NumPy's operators and functions take. An array whose elements are all known stays NumPy's."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial, reduce
from itertools import accumulate
from typing import Any, NoReturn, TypeAlias

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import NDArray

from tensorlab.checking.proofs.terms import (
    BOOL,
    BYTE,
    FALSE,
    TRUE,
    DType,
    Term,
    any_of,
    apply,
    byte_of,
    constant,
    from_bytes,
    unknown,
)
from tensorlab.checking.proofs.work import spend
from tensorlab.ir import UnsupportedError
from tensorlab.ir.machine import Array

Terms: TypeAlias = NDArray[Any]

_UNKNOWN = "needs to know a value that depends on the arguments."


class UnknownValueError(UnsupportedError):
    """Python code needs the value of a boolean or an integer, and there is nobody to tell it."""


_teller: ContextVar[Callable[[Term], np.generic] | None] = ContextVar("teller", default=None)


@contextmanager
def told_by(teller: Callable[[Term], np.generic] | None) -> Iterator[None]:
    """Surrounds code in which `if x` and `int(x)` get their answers from this function."""
    token = _teller.set(teller)
    try:
        yield
    finally:
        _teller.reset(token)


class Symbolic(NDArrayOperatorsMixin):
    """An array of a known shape. It never changes, so `x += y` gives a new one."""

    def __init__(self, terms: Terms, dtype: DType) -> None:
        self.terms, self.dtype = terms, dtype
        self.shape, self.ndim, self.size = terms.shape, terms.ndim, terms.size
        self.itemsize = dtype.itemsize

    def astype(self, dtype: Any, copy: bool = False) -> Array:
        return self if np.dtype(dtype) == self.dtype else elementwise("astype", self, dtype=np.dtype(dtype))

    def view(self, dtype: Any) -> Array:
        if (dtype := np.dtype(dtype)).itemsize == self.itemsize:
            return elementwise("view", self, dtype=dtype)
        if BYTE not in (dtype, self.dtype):
            raise UnsupportedError("reads unknown numbers as others of another width.")
        if dtype == BYTE:
            parts = [mapped(partial(byte_of, at=at), self, dtype=dtype) for at in range(self.itemsize)]
            return np.stack(parts, -1).reshape(*self.shape[:-1], -1)
        parts = [self[..., at :: dtype.itemsize] for at in range(dtype.itemsize)]
        return mapped(partial(from_bytes, dtype), *parts, dtype=dtype)

    def __getitem__(self, key: Any) -> Array:
        return array_of(self.terms[key], self.dtype)

    def __len__(self) -> int:
        return len(self.terms)

    def __iter__(self) -> Iterator[Array]:
        return (self[at] for at in range(len(self)))

    def __getattr__(self, name: str) -> Any:
        """NumPy's arrays have some of its functions as methods."""
        if name == "T":
            return self.transpose()
        if name == "real" and self.dtype.kind != "c":
            return self
        if name in ("copy", "flatten", "ravel", "repeat", "reshape", "squeeze", "swapaxes", "take", "transpose"):
            return lambda *args, **options: array_of(getattr(self.terms, name)(*args, **options), self.dtype)
        if name in ("all", "any", "clip", "max", "mean", "min", "prod", "sum"):
            return partial(getattr(np, name), self)
        raise AttributeError(f"an unknown value has no attribute '{name}'")

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, out: Any = None, **options: Any) -> Any:
        if method == "reduce":
            return _reduce(ufunc, *inputs, **options)
        if method == "accumulate" and not options:
            return np.stack([*accumulate(inputs[0], ufunc)])
        if ufunc is np.matmul:
            return _matmul(*inputs)
        if method != "__call__" or options or ufunc.nout > 1 or getattr(np, ufunc.__name__, None) is not ufunc:
            _lacking(ufunc.__name__)
        return _call(ufunc, inputs)

    def __array_function__(self, function: Callable[..., Any], types: Any, args: Any, options: Any) -> Any:
        if function not in _FUNCTIONS:
            _lacking(function.__name__)
        return _FUNCTIONS[function](*args, **options)

    def __index__(self) -> int:
        """NumPy indexes otherwise with a boolean, or with an array of one element."""
        return int(self) if not self.ndim and self.dtype != BOOL else self.__array__()

    def __int__(self) -> int:
        if self.size != 1 or self.dtype.kind not in "biu":
            self.__array__()
        if (tell := _teller.get()) is None:
            raise UnknownValueError(_UNKNOWN)
        return int(tell(self.terms.item()))

    def __bool__(self) -> bool:
        return bool(int(self.astype(bool)))

    def __array__(self, *args: Any, **options: Any) -> NoReturn:
        raise UnsupportedError(_UNKNOWN)

    __float__ = __complex__ = item = tolist = __array__

    def tobytes(self) -> bytes:
        """The same only for the same terms."""
        return self.terms.tobytes()

    def __str__(self) -> str:
        """A guard may look at the digits."""
        return str(self.dtype.type(int(self))) if _teller.get() else repr(self)

    def __repr__(self) -> str:
        return f"an unknown {self.dtype}{list(self.shape) or ''}"


def _lacking(name: str) -> NoReturn:
    raise UnsupportedError(f"calls xp.{name}, which a proof cannot follow.")


# To terms and back.


def unknowns(name: Hashable, shape: Sequence[int], dtype: DType) -> Array:
    """An array of inputs, whose names are `(name, flat position)`."""
    spend(size := math.prod(shape))
    terms = np.fromiter((unknown((name, at), dtype) for at in range(size)), object, size)
    return array_of(terms.reshape(shape), dtype)


def terms_of(x: Array) -> Terms:
    """Of any array or scalar, known or not."""
    if isinstance(x, Symbolic):
        return x.terms
    if (x := np.asarray(x)).size > 1 and not any(x.strides):
        return np.broadcast_to(terms_of(x.flat[0]), x.shape)
    spend(x.size)
    return np.fromiter((constant(number, x.dtype) for number in x.flat), object, x.size).reshape(x.shape)


def array_of(terms: Terms | Term, dtype: DType) -> Array:
    terms = np.asarray(terms, object)
    if all(term.op == "constant" for term in terms.flat):
        return np.array([term.value for term in terms.flat], dtype).reshape(terms.shape)[()]
    return Symbolic(terms, dtype)


def mapped(function: Callable[..., Term], *operands: Array, dtype: DType) -> Array:
    """A function of terms, on each element of arrays that broadcast."""
    spend(math.prod(np.broadcast_shapes(*map(np.shape, operands))))
    return array_of(np.frompyfunc(function, len(operands), 1)(*map(terms_of, operands)), dtype)


def elementwise(op: str, *operands: Array, dtype: DType | None = None) -> Array:
    """An op of `terms`. By default the result has the dtype of the last operand."""
    dtype = operands[-1].dtype if dtype is None else dtype
    return mapped(partial(apply, op, dtype=dtype), *operands, dtype=dtype)


def any_term(condition: Array) -> Term:
    """That some element holds."""
    if isinstance(condition, Symbolic):
        return any_of(_truth(condition).terms.flat)
    return TRUE if (condition.any() if type(condition) is np.ndarray else condition) else FALSE


def moved(function: Callable[..., Array], values: Sequence[Array]) -> Array:
    """What a function that only moves elements gives. It runs on their numbers, so that it may use all of NumPy."""
    if Symbolic not in map(type, values):
        return function(*values)
    dtype, starts = values[0].dtype, np.cumsum([1, *map(np.size, values)])
    numbers = [np.arange(at, at + x.size).reshape(x.shape)[()] for at, x in zip(starts, values, strict=False)]
    found = function(*numbers)
    if type(found) is Symbolic or found.dtype != np.int64 or any(x.dtype != dtype for x in values):
        return function(*values)
    spend(found.size // 8 + starts[-1] // 64)
    return array_of(np.concatenate([[constant(0, dtype)], *(terms_of(x).ravel() for x in values)])[found], dtype)


def cast(x: Any, dtype: DType) -> Array:
    return x.astype(dtype) if hasattr(x, "astype") else np.asarray(x, dtype)


# Ufuncs.


def _common_dtype(operands: Sequence[Any]) -> DType:
    """Python's own numbers are weak. NumPy would widen the narrowest floats where they meet one."""
    dtypes = {x.dtype for x in operands if hasattr(x, "dtype")}
    if len(dtypes) == 1 and next(iter(dtypes)).kind not in "biuc":
        only: DType = dtypes.pop()
        return only
    return np.result_type(*(getattr(x, "dtype", x) for x in operands))


def _call(ufunc: np.ufunc, inputs: Sequence[Any]) -> Array:
    name, dtype = ufunc.__name__, _common_dtype(inputs)
    if name in _FORMULAS:
        return _FORMULAS[name](*inputs)
    if dtype == BOOL and name in _ON_BOOLEANS:
        return _ON_BOOLEANS[name](*inputs)
    if dtype.kind in "iu" and name in _ON_INTEGERS:
        return _ON_INTEGERS[name](*inputs)
    *wanted, result = ufunc.resolve_dtypes((*[dtype] * ufunc.nin, None))
    if (
        result == BOOL
        and dtype.kind == "f"
        and all(np.dtype(getattr(x, "dtype", type(x))).kind in "iu" for x in inputs)
    ):
        raise UnsupportedError("compares a signed integer of 64 bits with an unsigned one.")
    if result == BOOL and dtype.kind in "iu" and any(type(x) is int and not _fits(x, dtype) for x in inputs):
        return ufunc(*(x if type(x) is int else np.zeros(x.shape, dtype)[()] for x in inputs))
    return elementwise(name, *map(cast, inputs, wanted), dtype=result)


def _fits(number: int, dtype: DType) -> bool:
    return np.iinfo(dtype).min <= number <= np.iinfo(dtype).max


def _truth(x: Any) -> Array:
    return x if getattr(x, "dtype", None) == BOOL else np.not_equal(x, 0)


_FORMULAS: dict[str, Callable[..., Array]] = {
    "greater": lambda a, b: np.less(b, a),
    "greater_equal": lambda a, b: np.less_equal(b, a),
    "not_equal": lambda a, b: ~np.equal(a, b),
    "logical_and": lambda a, b: _truth(a) & _truth(b),
    "logical_or": lambda a, b: _truth(a) | _truth(b),
    "logical_xor": lambda a, b: _truth(a) ^ _truth(b),
    "logical_not": lambda x: ~_truth(x),
    "isfinite": lambda x: ~(np.isnan(x) | np.isinf(x)),
    "positive": lambda x: x,
    "square": lambda x: x * x,
    "fabs": lambda x: abs(x * 1.0 if x.dtype.kind in "biu" else x),
    "sign": lambda x: np.where(x > 0, 1, np.where(x < 0, -abs(np.ones_like(x)), abs(x))),
}
_ON_BOOLEANS: dict[str, Callable[..., Array]] = {
    **dict.fromkeys(["add", "maximum"], np.bitwise_or),
    **dict.fromkeys(["multiply", "minimum"], np.bitwise_and),
    "absolute": lambda x: x,
    "equal": lambda a, b: ~np.bitwise_xor(a, b),
    "less": lambda a, b: np.logical_not(a) & b,
    "less_equal": lambda a, b: np.logical_not(a) | b,
}
_ON_INTEGERS: dict[str, Callable[..., Array]] = {
    **dict.fromkeys(["isnan", "isinf"], lambda x: x != x),
    **dict.fromkeys(["floor", "ceil", "trunc"], lambda x: x),
}


def _reduce(
    ufunc: np.ufunc, x: Array, axis: Any = 0, dtype: Any = None, keepdims: bool = False, initial: Any = None
) -> Array:
    """NumPy may add floats in any order, so their sum means something only over the reals."""
    axes = np.lib.array_utils.normalize_axis_tuple(range(x.ndim) if axis is None else axis, x.ndim)
    dtype = ufunc.reduce(np.ones(1, x.dtype), dtype=dtype).dtype
    kept = [size for at, size in enumerate(x.shape) if at not in axes]
    rows = np.moveaxis(x.astype(dtype), axes, range(len(axes))).reshape(-1, *kept)
    total = reduce(ufunc, rows) if initial is None else reduce(ufunc, rows, cast(initial, dtype))
    return np.expand_dims(total, axes) if keepdims else total


def _matmul(a: Array, b: Array) -> Array:
    if b.ndim == 1:
        return np.add.reduce(a * b, -1, _common_dtype([a, b]))
    return np.add.reduce(a[..., None] * (b if a.ndim == 1 else b[..., None, :, :]), -2, _common_dtype([a, b]))


def _einsum(a: Array, a_axes: Sequence[int], b: Array, b_axes: Sequence[int], kept: Sequence[int]) -> Array:
    """Of two arrays, whose axes are given as lists of numbers."""
    axes = [*kept, *sorted({*a_axes, *b_axes} - {*kept})]

    def spread(x: Array, own: Sequence[int]) -> Array:
        places = [*map(axes.index, own)]
        return np.expand_dims(x.transpose(np.argsort(places)), [at for at in range(len(axes)) if at not in places])

    products = spread(a, a_axes) * spread(b, b_axes)
    return np.add.reduce(products, tuple(range(len(kept), len(axes))), products.dtype)


# Other functions.


def _where(condition: Any, a: Any, b: Any) -> Array:
    dtype = _common_dtype([a, b])
    return elementwise("where", _truth(condition), cast(a, dtype), cast(b, dtype))


def _select(conditions: Sequence[Any], choices: Sequence[Any], default: Any = 0) -> Array:
    return reduce(
        lambda rest, case: np.where(case[0], case[1], rest), reversed([*zip(conditions, choices, strict=True)]), default
    )


def _clip(x: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Array:
    for limit, bound in (np.maximum, a_min), (np.maximum, min), (np.minimum, a_max), (np.minimum, max):
        x = x if bound is None else limit(x, bound)
    return x


def _moved(function: Callable[..., Any], x: Array, *args: Any, **options: Any) -> Array:
    spend((terms := np.asarray(function(terms_of(x), *args, **options), object)).size)
    return array_of(terms, x.dtype)


def _joined(function: Callable[..., Any], arrays: Sequence[Array], *args: Any, **options: Any) -> Array:
    dtype = _common_dtype(arrays)
    spend(sum(map(np.size, arrays)))
    return array_of(function([terms_of(cast(x, dtype)) for x in arrays], *args, **options), dtype)


def _pad(x: Array, widths: Any, constant_values: Any = 0) -> Array:
    is_inside = np.pad(np.ones(x.shape, bool), widths)
    return np.where(is_inside, _moved(np.pad, x, widths, "edge"), cast(constant_values, x.dtype))


def _filled(x: Array, fill_value: Any, dtype: Any = None) -> Array:
    return np.broadcast_to(cast(fill_value, np.dtype(dtype or x.dtype)), x.shape)[()]


def _reduction(ufunc: np.ufunc) -> Callable[..., Array]:
    return lambda x, axis=None, **options: ufunc.reduce(x, axis, **options)


def _mean(x: Array, axis: Any = None, keepdims: bool = False) -> Array:
    total = np.sum(x, axis, keepdims=keepdims)
    return total / (x.size // total.size)


_MOVING = "broadcast_to copy diagonal expand_dims flip moveaxis ravel repeat reshape roll squeeze swapaxes take"
_MOVING += " take_along_axis tile transpose"
_FUNCTIONS: dict[Callable[..., Any], Callable[..., Any]] = {
    **{getattr(np, name): partial(_moved, getattr(np, name)) for name in _MOVING.split()},
    np.concatenate: partial(_joined, np.concatenate),
    np.stack: partial(_joined, np.stack),
    np.pad: _pad,
    np.broadcast_arrays: lambda *xs: [np.broadcast_to(x, np.broadcast_shapes(*map(np.shape, xs))) for x in xs],
    np.where: _where,
    np.select: _select,
    np.clip: _clip,
    np.astype: Symbolic.astype,
    np.shape: lambda x: x.shape,
    np.ndim: lambda x: x.ndim,
    np.size: lambda x: x.size,
    np.full_like: _filled,
    np.zeros_like: lambda x, dtype=None: _filled(x, 0, dtype),
    np.ones_like: lambda x, dtype=None: _filled(x, 1, dtype),
    np.sum: _reduction(np.add),
    np.prod: _reduction(np.multiply),
    np.max: _reduction(np.maximum),
    np.min: _reduction(np.minimum),
    np.any: _reduction(np.logical_or),
    np.all: _reduction(np.logical_and),
    np.mean: _mean,
    np.einsum: lambda *args: _einsum(*args) if len(args) == 5 and not isinstance(args[0], str) else _lacking("einsum"),
}
