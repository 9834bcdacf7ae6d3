"""Operators and element-wise functions, with NumPy's meaning, or Python's where all operands are its own numbers."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from tensorlab.dialects._scalars.table import BY_UFUNC
from tensorlab.dialects._scalars.ufuncs import COMPARISONS, LOGICAL, UFUNCS, Ufunc
from tensorlab.frontends.python.code import Code
from tensorlab.frontends.python.dispatch import dispatch, has_cases
from tensorlab.frontends.python.domains import require_domain
from tensorlab.frontends.python.overflow import on_integers
from tensorlab.frontends.python.primitives import Primitives, common_shape, convert, fits
from tensorlab.frontends.python.unions import EXACT_IN_FLOATS
from tensorlab.frontends.python.values import (
    BOOL,
    FLOAT,
    INT,
    Kind,
    Number,
    cases_of,
    common_kind,
    describe,
    is_array,
    is_known,
    is_natural,
    kind_of,
    limit_of,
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


def _compute(code: Code, ufunc: Ufunc, operands: Sequence[Any], kind: Kind, result: Kind) -> Number:
    p = Primitives(code, kind, common_shape(code, operands))
    values = [x if is_known(x) else convert(code, x, kind, p.shape).value for x in operands]
    return Number(ufunc(p, *values), result, p.shape)


def _noting_sign(ufunc: np.ufunc, operands: Sequence[Any], result: Number) -> Number:
    """Notes that a float is not negative, so that the root of a sum of squares needs no check."""
    is_square = ufunc is np.power and is_known(operands[1]) and operands[1] == 2
    keeps_sign = ufunc in (np.add, np.multiply) and all(map(is_natural, operands))
    is_positive = is_square or keeps_sign or ufunc in (np.absolute, np.exp, np.square)
    return replace(result, is_natural=True) if is_positive and result.kind.dtype.kind == "f" else result


def _compare_integers(code: Code, ufunc: np.ufunc, a: Any, b: Any) -> Any:
    """NumPy compares integers exactly, even where no dtype holds both."""
    kind, result, unsigned = common_kind([a, b]), Kind(BOOL.dtype), Kind(np.dtype(np.uint64))
    for known, stand_ins in (a, (a, 0)), (b, (0, b)):
        if is_known(known) and not (fits(known, kind) or fits(known, INT)):  # It is beyond all that the other can be.
            return convert(code, bool(ufunc(*stand_ins)), result, common_shape(code, [a, b]))
    if any(not fits(x, kind) if is_known(x) else x.kind.weak for x in (a, b)):
        kind = INT
    is_large = [kind_of(x) == unsigned for x in (a, b)]
    if kind == unsigned or not any(is_large):
        return _compute(code, UFUNCS[ufunc], [a, b], kind, result)
    signed = convert(code, b if is_large[0] else a, Kind(INT.dtype))
    as_bits = _compute(code, UFUNCS[ufunc], [a, signed] if is_large[0] else [signed, b], unsigned, result)
    return where(code, apply_ufunc(code, np.less, signed, 0), ufunc(*is_large), as_bits)


def _compare_exactly(code: Code, ufunc: np.ufunc, a: Any, b: Any) -> Number:
    """Python compares an integer with a float without rounding it. That matters only if it rounds to that float."""
    p, is_first = Primitives(code, FLOAT, ()), kind_of(a).dtype.kind == "i"
    n, x = (a, p.value(b)) if is_first else (b, p.value(a))
    rounded = p.value(n)
    if is_known(n):
        tied = p.logic.value(bool(getattr(operator, COMPARISONS[ufunc])(*(n, float(n))[:: 1 if is_first else -1])))
    else:  # Their difference fits, although the float may not.
        q = Primitives(code, INT, ())
        half = q.value(Number(p("multiply", rounded, 0.5), FLOAT))
        excess = q("subtract", q("subtract", q.value(n), half), half)
        excess = q("select", p.compare("lt", p("abs", rounded), EXACT_IN_FLOATS), 0, excess)
        tied = q.compare(COMPARISONS[ufunc], *(excess, 0)[:: 1 if is_first else -1])
    plain = p.compare(COMPARISONS[ufunc], *(rounded, x)[:: 1 if is_first else -1])
    return Number(p.logic("select", p.compare("eq", rounded, x), tied, plain), BOOL)


def _plain_operands(ufunc: np.ufunc, operands: Sequence[Any]) -> tuple[Any, ...]:
    """Without their cases, if they are compared and none would be rounded to a narrow float.

    Nor does an array that is divided keep them: a quotient cannot wrap around.
    """
    if ufunc is np.true_divide:
        return tuple(_without_cases(x) if is_array(x) else x for x in operands)
    dtypes = [case.kind.dtype for x in operands for case in cases_of(x)]
    if ufunc not in COMPARISONS or np.float32 in dtypes or np.float16 in dtypes:
        return tuple(operands)
    return tuple(map(_without_cases, operands))


def _without_cases(x: Any) -> Any:
    return replace(x, kind=replace(x.kind, cases=())) if isinstance(x, Number) else x


def apply_ufunc(code: Code, ufunc: np.ufunc, *operands: Any) -> Any:
    if len(operands) != ufunc.nin:
        raise UnsupportedError(f"np.{ufunc.__name__} takes {ufunc.nin} operands here, but has {len(operands)}.")
    if varies(code, *operands):
        return elementwise(code, partial(apply_ufunc, code, ufunc), *operands)
    if has_cases(*(operands := _plain_operands(ufunc, [read(code, x) for x in operands]))):
        return dispatch(code, partial(apply_ufunc, code, ufunc), ufunc, operands)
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
    result = _compute(code, UFUNCS[ufunc], operands, Kind(BOOL.dtype if ufunc in LOGICAL else inputs[0]), Kind(output))
    return _noting_sign(ufunc, operands, result)


def apply_operator(code: Code, function: Callable[..., Any], *operands: Any) -> Any:
    """`function` is one of `OPERATORS`."""
    if function is operator.pow and is_array(base := operands[0]):  # These differ from `np.power` in dtype, or at -inf.
        if type(operands[1]) is int and operands[1] == 2:
            return apply_ufunc(code, np.square, base)
        if type(operands[1]) is float and operands[1] == 0.5 and base.kind.dtype.kind == "f":
            return apply_ufunc(code, np.sqrt, base)
    if varies(code, *operands):
        return apply_ufunc(code, OPERATORS[function], *operands)
    ufunc = OPERATORS[function]
    if has_cases(*(operands := _plain_operands(ufunc, [read(code, x) for x in operands]))):
        return dispatch(code, partial(apply_operator, code, function), partial(_evaluate, function), operands)
    kinds = [*map(kind_of, operands)]
    if all(map(is_known, operands)) and not _is_huge(function, *operands):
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


def _evaluate(function: Callable[..., Any], *constants: Any) -> Any:
    if _is_huge(function, *constants):
        raise OverflowError
    return function(*constants)


def _is_huge(function: Callable[..., Any], base: Any, exponent: Any = None) -> bool:
    if function not in (operator.pow, operator.lshift):
        return False
    return isinstance(base, int) and isinstance(exponent, int) and exponent * max(base.bit_length(), 1) > 1 << 16


def _apply_as_python(code: Code, ufunc: np.ufunc, operands: Sequence[Any]) -> Number:
    if all(map(is_known, operands)):
        raise UnsupportedError("gives a number that is far too large for 64 bits.")
    kind, last = common_kind(operands), operands[-1]
    if kind == BOOL and ufunc not in _BITWISE:
        kind = INT
    if kind.dtype.kind == "f" and ufunc in (*_BITWISE, np.invert, np.left_shift, np.right_shift):
        raise UnsupportedError("needs integers, but has a float.")
    integers = [x for x in operands if kind_of(x).dtype.kind == "i"]
    if ufunc in COMPARISONS and kind.dtype.kind == "f" and integers and limit_of(integers[0]) > EXACT_IN_FLOATS:
        return _compare_exactly(code, ufunc, *operands)
    is_reciprocal = ufunc is np.power and is_known(last) and last < 0
    divisor = operands[0] if is_reciprocal else last if ufunc in _DIVISIONS else 1
    if not kind.is_ieee and not (is_known(divisor) and divisor):
        code.cf.assert_(convert(code, divisor, BOOL).value, msg="division by zero")
    if kind.dtype.kind == "i" and (ufunc is np.true_divide or is_reciprocal):
        kind = FLOAT
    if ufunc is np.power and kind.dtype.kind == "f":
        require_domain(code, BY_UFUNC[ufunc], operands)
    compute = partial(_compute, code, UFUNCS[ufunc], kind=kind, result=BOOL if ufunc in COMPARISONS else kind)
    if kind.dtype.kind != "i" or ufunc in COMPARISONS:
        return _noting_sign(ufunc, operands, compute(operands))
    result = on_integers(code, ufunc, operands, compute)
    keeps_sign = ufunc in (np.add, np.multiply, np.floor_divide) and all(map(is_natural, operands))
    return replace(result, is_natural=result.is_natural or keeps_sign or (ufunc is np.remainder and is_natural(last)))


def where(code: Code, condition: Any, a: Any, b: Any) -> Any:
    if varies(code, condition, a, b):
        return elementwise(code, partial(where, code), condition, a, b)
    condition, a, b = (read(code, x) for x in (condition, a, b))
    if has_cases(a, b):
        return dispatch(code, partial(where, code, condition), lambda a, b: None, [a, b])
    p = Primitives(code, Kind(common_kind([a, b]).dtype), common_shape(code, [condition, a, b]))
    choices = (convert(code, x, p.kind, p.shape).value for x in (a, b))
    return Number(p("select", convert(code, condition, BOOL, p.shape).value, *choices), p.kind, p.shape)


def truth(code: Code, x: Any) -> bool | Number:
    """Python's `bool(x)`."""
    if shape_of(x):
        raise UnsupportedError("the truth of an array is ambiguous. Use .any() or .all().")
    return bool(x) if is_known(x) or isinstance(x, tuple) else convert(code, read(code, x), BOOL)
