"""Operators and element-wise functions, with NumPy's meaning, or Python's where all operands are its own numbers."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from tensorlab.frontends.python.code import Code
from tensorlab.frontends.python.primitives import Primitives, common_shape, convert, holding
from tensorlab.frontends.python.recipes import COMPARISONS, LOGICAL, RECIPES, Recipe
from tensorlab.frontends.python.values import (
    BOOL,
    FLOAT,
    INT,
    Kind,
    Number,
    common_kind,
    describe,
    is_array,
    is_known,
    is_natural,
    kind_of,
    shape_of,
)
from tensorlab.frontends.python.varying import elementwise, varies
from tensorlab.frontends.python.views import read
from tensorlab.ir import UnsupportedError

OPERATORS: dict[Callable[..., Any], np.ufunc] = {
    **{getattr(operator, name): ufunc for ufunc, name in COMPARISONS.items()},
    operator.add: np.add,
    operator.sub: np.subtract,
    operator.mul: np.multiply,
    operator.truediv: np.true_divide,
    operator.floordiv: np.floor_divide,
    operator.mod: np.remainder,
    operator.pow: np.power,
    operator.and_: np.bitwise_and,
    operator.or_: np.bitwise_or,
    operator.xor: np.bitwise_xor,
    operator.lshift: np.left_shift,
    operator.rshift: np.right_shift,
    operator.neg: np.negative,
    operator.pos: np.positive,
    operator.invert: np.invert,
    operator.abs: np.absolute,
}
_DIVISIONS = (np.true_divide, np.floor_divide, np.remainder)
_BITWISE = (np.bitwise_and, np.bitwise_or, np.bitwise_xor)


def _compute(code: Code, recipe: Recipe, operands: Sequence[Any], kind: Kind, result: Kind) -> Number:
    p = Primitives(code, kind, common_shape(code, operands))
    values = [x if is_known(x) else convert(code, x, kind, p.shape).value for x in operands]
    return Number(recipe(p, *values), result, p.shape)


def _compare_integers(code: Code, ufunc: np.ufunc, a: Any, b: Any) -> Any:
    """NumPy compares integers exactly, even where no dtype holds both."""
    kind, result, unsigned = holding([a, b]), Kind(BOOL.dtype), Kind(np.dtype(np.uint64))
    if any(kind_of(x).weak and not is_known(x) for x in (a, b)):
        kind = INT
    is_large = [kind_of(x) == unsigned for x in (a, b)]
    if kind == unsigned or not any(is_large):
        return _compute(code, RECIPES[ufunc], [a, b], kind, result)
    signed = convert(code, b if is_large[0] else a, Kind(INT.dtype))
    as_bits = _compute(code, RECIPES[ufunc], [a, signed] if is_large[0] else [signed, b], unsigned, result)
    return where(code, apply_ufunc(code, np.less, signed, 0), ufunc(*is_large), as_bits)


def apply_ufunc(code: Code, ufunc: np.ufunc, *operands: Any) -> Any:
    if len(operands) != ufunc.nin:
        raise UnsupportedError(f"np.{ufunc.__name__} takes {ufunc.nin} operands here, but has {len(operands)}.")
    if varies(code, *operands):
        return elementwise(code, partial(apply_ufunc, code, ufunc), *operands)
    operands = tuple(read(code, x) for x in operands)
    kinds = [*map(kind_of, operands)]
    given = [type(kind.example) if kind.weak and kind != BOOL else kind.dtype for kind in kinds]
    try:
        if all(map(is_known, operands)):
            with np.errstate(all="ignore"):
                return ufunc(*operands)
        if ufunc in COMPARISONS and all(kind.dtype.kind in "iu" for kind in kinds):
            return _compare_integers(code, ufunc, *operands)
        *inputs, output = ufunc.resolve_dtypes((*given, None))
    except (TypeError, ValueError, OverflowError):
        raise UnsupportedError(
            f"np.{ufunc.__name__} is not defined for {' and '.join(map(describe, operands))}."
        ) from None
    is_logical = ufunc in LOGICAL or ufunc is np.logical_not
    return _compute(code, RECIPES[ufunc], operands, Kind(BOOL.dtype if is_logical else inputs[0]), Kind(output))


def apply_operator(code: Code, function: Callable[..., Any], *operands: Any) -> Any:
    """`function` is one of `OPERATORS`."""
    if function is operator.pow and is_array(base := operands[0]):  # These differ from `np.power` in dtype, or at -inf.
        if type(operands[1]) is int and operands[1] == 2:
            return apply_ufunc(code, np.square, base)
        if type(operands[1]) is float and operands[1] == 0.5 and base.kind.dtype.kind == "f":
            return apply_ufunc(code, np.sqrt, base)
    if varies(code, *operands):
        return apply_ufunc(code, OPERATORS[function], *operands)
    operands, ufunc = tuple(read(code, x) for x in operands), OPERATORS[function]
    kinds = [*map(kind_of, operands)]
    if all(map(is_known, operands)) and not (ufunc in (np.power, np.left_shift) and _is_huge(*operands)):
        try:
            with np.errstate(all="ignore"):
                if isinstance(result := function(*operands), complex):
                    raise UnsupportedError("gives a complex number, which is not supported.")
                return result
        except (ArithmeticError, ValueError, TypeError):  # An error only if the program gets here.
            operands = (convert(code, operands[0], kinds[0]), *operands[1:])
    if not all(kind.weak for kind in kinds):
        return apply_ufunc(code, ufunc, *operands)
    return _apply_as_python(code, ufunc, operands)


def _is_huge(base: Any, exponent: Any) -> bool:
    return isinstance(base, int) and isinstance(exponent, int) and exponent * max(base.bit_length(), 1) > 1 << 16


def _apply_as_python(code: Code, ufunc: np.ufunc, operands: Sequence[Any]) -> Number:
    if all(map(is_known, operands)):
        raise UnsupportedError("gives a number that is far too large for 64 bits.")
    kind, last = common_kind(operands), operands[-1]
    if kind == BOOL and ufunc not in _BITWISE:
        kind = INT
    if kind.dtype.kind == "f" and ufunc in (*_BITWISE, np.invert, np.left_shift, np.right_shift):
        raise UnsupportedError("needs integers, but has a float.")
    is_reciprocal = ufunc is np.power and is_known(last) and last < 0
    divisor = operands[0] if is_reciprocal else last if ufunc in _DIVISIONS else 1
    if not kind.is_ieee and not (is_known(divisor) and divisor):
        code.cf.assert_(convert(code, divisor, BOOL).value, msg="division by zero")
    if kind.dtype.kind == "i" and (ufunc is np.true_divide or is_reciprocal):
        kind = FLOAT
    result = _compute(code, RECIPES[ufunc], operands, kind, BOOL if ufunc in COMPARISONS else kind)
    keeps_sign = ufunc in (np.add, np.multiply, np.floor_divide) and all(map(is_natural, operands))
    return replace(result, is_natural=keeps_sign or (ufunc is np.remainder and is_natural(last)))


def where(code: Code, condition: Any, a: Any, b: Any, kind: Kind | None = None) -> Any:
    """`np.where`, unless `kind` says what the two choices become."""
    if varies(code, condition, a, b):
        return elementwise(code, partial(where, code, kind=kind), condition, a, b)
    condition, a, b = (read(code, x) for x in (condition, a, b))
    p = Primitives(code, kind or Kind(common_kind([a, b]).dtype), common_shape(code, [condition, a, b]))
    choices = (convert(code, x, p.kind, p.shape).value for x in (a, b))
    return Number(p("select", convert(code, condition, BOOL, p.shape).value, *choices), p.kind, p.shape)


def truth(code: Code, x: Any) -> bool | Number:
    """Python's `bool(x)`."""
    if shape_of(x):
        raise UnsupportedError("the truth of an array is ambiguous. Use .any() or .all().")
    return bool(x) if is_known(x) or isinstance(x, tuple) else convert(code, read(code, x), BOOL)
