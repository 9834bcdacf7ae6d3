"""Numbers that are not known yet. Their operators, and the functions of `xp`, build ops as NumPy would compute."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NoReturn

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from tensorlab.dialects._scalars.primitives import Primitives, is_number
from tensorlab.dialects._scalars.table import BY_NAME
from tensorlab.dialects._scalars.ufuncs import LOGICAL, TESTS, UFUNCS
from tensorlab.ir import UnsupportedError, type_of_dtype

_BOOL = np.dtype(bool)


class Symbol(NDArrayOperatorsMixin):
    """A value or an expression, with the primitives for its type. In a tensor, it stands for each element."""

    shape, ndim = (), 0

    def __init__(self, p: Primitives[Any], value: Any) -> None:
        self.p, self.value = p, value
        self.dtype = np.dtype(f"u{p.type.dtype.itemsize}") if p.letter == "u" else p.type.dtype

    def astype(self, dtype: Any) -> Symbol:
        if dtype is self.dtype or np.dtype(dtype) == self.dtype:
            return self
        p = self.p.of(type_of_dtype(dtype))
        return Symbol(p, p.cast(self.value, self.p))

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, out: Any = None, **options: Any) -> Any:
        """Every operator comes here. `x += y` gives a new symbol, as it gives a new scalar."""
        if method != "__call__" or options or not (ufunc in UFUNCS or ufunc in _FORMULAS):
            if not hasattr(np, ufunc.__name__):
                raise UnsupportedError(f"calls the {ufunc.__name__} of another library. Use machine.xp.")
            _unknown(ufunc.__name__ if method == "__call__" else f"{ufunc.__name__}.{method}")
        operands = [*map(_operand, inputs)]
        dtype = _BOOL if ufunc in LOGICAL else _shared_float(operands) or _dtype_for(ufunc, operands)
        if ufunc in _FORMULAS:
            return _FORMULAS[ufunc](*(self.alike(x, dtype) for x in operands))
        p = self.p if dtype == self.dtype else self.p.of(type_of_dtype(dtype))
        values = [x.astype(dtype).value if isinstance(x, Symbol) else _cast(x, dtype) for x in operands]
        return Symbol(p.logic if ufunc in TESTS else p, UFUNCS[ufunc](p, *values))

    def __array_function__(self, function: Callable[..., Any], types: Any, args: Any, options: Any) -> Any:
        if function not in _FUNCTIONS:
            _unknown(function.__name__)
        return _FUNCTIONS[function](*args, **options)

    def alike(self, x: Any, dtype: Any = None) -> Symbol:
        """A number or a symbol, as a symbol that is built where this one is, and by default has its dtype."""
        dtype, x = np.dtype(self.dtype if dtype is None else dtype), _operand(x)
        if isinstance(x, Symbol):
            return x.astype(dtype)
        p = self.p.of(type_of_dtype(dtype))
        return Symbol(p, p.value(_cast(x, dtype)))

    def __getitem__(self, key: Any) -> Symbol:
        if key is not ... and key != ():
            raise UnsupportedError("indexes a value, which stands for one element.")
        return self

    def __getattr__(self, name: str) -> Any:
        """NumPy's arrays have some of its functions as methods."""
        if name in ("all", "any", "clip", "copy", "round"):
            return partial(_FUNCTIONS[getattr(np, name)], self)
        raise AttributeError(f"a traced value has no attribute '{name}'")

    def __repr__(self) -> str:
        return "a traced value, which only machine.xp takes"

    def __bool__(self) -> NoReturn:
        raise UnsupportedError("branches on a value, with Python's if, and, or, min or max. Use machine.xp.where.")

    def __float__(self, *args: Any, **options: Any) -> NoReturn:
        raise UnsupportedError("turns a value into a number of Python or of NumPy. Use machine.xp and .astype.")

    __int__ = __index__ = __complex__ = __array__ = __iter__ = item = __float__


def _unknown(name: str) -> NoReturn:
    raise UnsupportedError(f"calls xp.{name}, for which there is no op.")


def _operand(x: Any) -> Any:
    if isinstance(x, np.ndarray) and not x.ndim:
        return x[()]
    if not (isinstance(x, Symbol) or is_number(x)):
        raise UnsupportedError(f"computes with a {type(x).__name__}, where only single numbers can be traced.")
    return x


# Promotion. Python's own numbers are weak: they take the dtype of what they meet, if that is of their kind.


def _shared_float(operands: Sequence[Any]) -> np.dtype[Any] | None:
    """The one dtype of the operands that are not weak, if it is a float. NumPy cannot promote the narrowest floats."""
    dtypes = {x.dtype for x in operands if hasattr(x, "dtype")}
    return dtypes.pop() if len(dtypes) == 1 and next(iter(dtypes)).kind not in "biuc" else None


def _dtype_for(ufunc: np.ufunc, operands: Sequence[Any]) -> np.dtype[Any]:
    """That in which NumPy computes the function. It compares with any Python integer exactly."""
    weak: dict[type, Any] = {bool: _BOOL, int: np.dtype(np.int64) if ufunc in TESTS else int, float: float}
    given = [x.dtype if hasattr(x, "dtype") else weak[type(x)] for x in operands]
    first, *others, _ = ufunc.resolve_dtypes((*given, None))
    return first if all(each == first for each in others) else np.dtype(np.uint64)


def _cast(number: Any, dtype: np.dtype[Any]) -> Any:
    """A float is left to be rounded with its constant."""
    return np.array(number, dtype).item() if dtype.kind in "biu" else float(number)


# What NumPy has beside `UFUNCS`.


def _where(condition: Any, a: Any, b: Any) -> Symbol:
    some = next(x for x in (a, b, condition) if isinstance(x, Symbol))
    sides = [_operand(a), _operand(b)]
    dtype = _shared_float(sides) or np.result_type(*(getattr(x, "dtype", x) for x in sides))
    holds, a, b = some.alike(condition, bool), *(some.alike(x, dtype) for x in sides)
    return Symbol(a.p, a.p("select", holds.value, a.value, b.value))


def _select(conditions: Sequence[Any], choices: Sequence[Any], default: Any = 0) -> Any:
    for condition, choice in reversed([*zip(conditions, choices, strict=True)]):
        default = xp.where(condition, choice, default)
    return default


def _clip(x: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Any:
    for limit, bound in (xp.maximum, a_min), (xp.maximum, min), (xp.minimum, a_max), (xp.minimum, max):
        x = x if bound is None else limit(x, bound)
    return x


def _round(x: Symbol, decimals: int = 0) -> Any:
    if decimals < 0:
        raise UnsupportedError("rounds to the left of the point.")
    if x.p.letter != "f":
        return x
    return xp.rint(x * 10.0**decimals) / 10.0**decimals if decimals else xp.rint(x)


def _log_add_exp(a: Symbol, b: Symbol) -> Any:
    """The difference of equal infinities is NaN."""
    return xp.where(xp.isnan(a - b), a + b, xp.maximum(a, b) + xp.log1p(xp.exp(-abs(a - b))))


_FORMULAS: dict[np.ufunc, Callable[..., Any]] = {
    np.reciprocal: lambda x: (1 / x).astype(x.dtype),
    np.logaddexp: _log_add_exp,
    np.signbit: lambda x: xp.copysign(1, x) < 0,
    np.heaviside: lambda x, at_zero: xp.where(x == 0, at_zero, xp.sign(xp.maximum(x, 0))),
}
_FUNCTIONS: dict[Callable[..., Any], Callable[..., Any]] = {
    np.where: _where,
    np.select: _select,
    np.clip: _clip,
    np.round: _round,
    np.astype: Symbol.astype,
    np.copy: lambda x: x,
    np.shape: lambda x: x.shape,
    np.zeros_like: lambda x, dtype=None: x.alike(0, dtype),
    np.ones_like: lambda x, dtype=None: x.alike(1, dtype),
    np.full_like: lambda x, fill_value, dtype=None: x.alike(fill_value, dtype),
    **dict.fromkeys([np.any, np.all], lambda x: x.astype(bool)),
}


def _from_table(name: str, *operands: Any) -> Symbol:
    some = next(x for x in operands if isinstance(x, Symbol))
    return Symbol(some.p, some.p(name, *(some.alike(x).value for x in operands)))


class _ScalarType:
    """Such as `xp.float32`: it names a dtype, and converts to it."""

    def __init__(self, scalar: type) -> None:
        self.dtype = np.dtype(scalar)

    def __call__(self, x: Any) -> Any:
        return xp.asarray(x, self.dtype)[()]


class _Namespace:
    """NumPy, and the functions of the table that it lacks, such as `erf`."""

    def __getattr__(self, name: str) -> Any:
        if hasattr(np, name):
            found = getattr(np, name)
            return _ScalarType(found) if name in np.sctypeDict and isinstance(found, type) else found
        if name not in BY_NAME:
            raise AttributeError(f"xp has no function '{name}'")
        return partial(_from_table, name)

    def asarray(self, x: Any, dtype: Any = None) -> Any:
        return x.alike(x, dtype) if isinstance(x, Symbol) else np.asarray(x, dtype)

    array = asarray


xp: Any = _Namespace()
