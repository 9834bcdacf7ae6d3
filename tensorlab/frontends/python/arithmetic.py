"""Operators and element-wise functions, with NumPy's meaning, or Python's where all operands are its own numbers."""

from __future__ import annotations

import ast
import operator
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from tensorlab.dialects._scalars.row import Row
from tensorlab.dialects._scalars.symbols import Symbol, xp
from tensorlab.dialects._scalars.table import BY_UFUNC
from tensorlab.dialects._scalars.ufuncs import COMPARISONS, LOGICAL, UFUNCS, Ufunc
from tensorlab.frontends.python.code import Code
from tensorlab.frontends.python.complex_ufuncs import COMPLEX_UFUNCS
from tensorlab.frontends.python.dispatch import dispatch, has_cases
from tensorlab.frontends.python.overflow import on_integers
from tensorlab.frontends.python.primitives import Primitives, common_shape, convert, fits
from tensorlab.frontends.python.unions import EXACT_IN_FLOATS
from tensorlab.frontends.python.values import (
    BOOL,
    FLOAT,
    INT,
    Kind,
    Number,
    Object,
    cases_of,
    common_kind,
    describe,
    is_array,
    is_complex,
    is_known,
    is_natural,
    kind_of,
    limit_of,
    shape_of,
)
from tensorlab.frontends.python.varying import elementwise, varies
from tensorlab.frontends.python.views import read
from tensorlab.ir import UnsupportedError

_OPERATORS: list[tuple[type[ast.AST], Callable[..., Object], np.ufunc]] = [
    (ast.Add, operator.add, np.add),
    (ast.Sub, operator.sub, np.subtract),
    (ast.Mult, operator.mul, np.multiply),
    (ast.Div, operator.truediv, np.true_divide),
    (ast.FloorDiv, operator.floordiv, np.floor_divide),
    (ast.Mod, operator.mod, np.remainder),
    (ast.Pow, operator.pow, np.power),
    (ast.BitAnd, operator.and_, np.bitwise_and),
    (ast.BitOr, operator.or_, np.bitwise_or),
    (ast.BitXor, operator.xor, np.bitwise_xor),
    (ast.LShift, operator.lshift, np.left_shift),
    (ast.RShift, operator.rshift, np.right_shift),
    (ast.USub, operator.neg, np.negative),
    (ast.UAdd, operator.pos, np.positive),
    (ast.Invert, operator.invert, np.invert),
    (ast.Eq, operator.eq, np.equal),
    (ast.NotEq, operator.ne, np.not_equal),
    (ast.Lt, operator.lt, np.less),
    (ast.LtE, operator.le, np.less_equal),
    (ast.Gt, operator.gt, np.greater),
    (ast.GtE, operator.ge, np.greater_equal),
]
OPERATOR_OF = {syntax: function for syntax, function, _ in _OPERATORS}
_UFUNC_OF = {function: ufunc for _, function, ufunc in _OPERATORS} | {operator.abs: np.absolute}
_DIVISIONS = (np.true_divide, np.floor_divide, np.remainder)
_BITWISE = (np.bitwise_and, np.bitwise_or, np.bitwise_xor)
_ON_PYTHON_COMPLEX = {*_UFUNC_OF.values()} & {*COMPLEX_UFUNCS} - {np.less, np.less_equal, np.greater, np.greater_equal}


def _compute(code: Code, ufunc: Ufunc, operands: Sequence[Object], kind: Kind, result: Kind) -> Number:
    p = Primitives(code, kind, common_shape(code, operands))
    values = [x if is_known(x) else convert(code, x, kind, p.shape).value for x in operands]
    return Number(ufunc(p, *values), result, p.shape)


def _compute_complex(code: Code, ufunc: np.ufunc, operands: Sequence[Object], kind: Kind, result: Kind) -> Number:
    if ufunc not in COMPLEX_UFUNCS:
        raise UnsupportedError(f"np.{ufunc.__name__} is not supported for complex numbers.")
    return _noting_sign(ufunc, operands, _compute(code, COMPLEX_UFUNCS[ufunc], operands, kind, result))


def _noting_sign(ufunc: np.ufunc, operands: Sequence[Object], result: Number) -> Number:
    """Notes that a float is not negative, so that the root of a sum of squares needs no check."""
    is_square = ufunc is np.power and is_known(operands[1]) and operands[1] == 2
    keeps_sign = ufunc in (np.add, np.multiply) and all(map(is_natural, operands))
    is_positive = is_square or keeps_sign or ufunc in (np.absolute, np.exp, np.square)
    return replace(result, is_natural=True) if is_positive and result.kind.dtype.kind == "f" else result


def _compare_integers(code: Code, ufunc: np.ufunc, a: Object, b: Object) -> Object:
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


def _compare_exactly(code: Code, ufunc: np.ufunc, a: Object, b: Object) -> Number:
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


def _plain_operands(ufunc: np.ufunc, operands: Sequence[Object]) -> tuple[Object, ...]:
    """Without their cases, if they are compared and none would be rounded to a narrow float.

    Nor does an array that is divided keep them: a quotient cannot wrap around.
    """
    if ufunc is np.true_divide:
        return tuple(_without_cases(x) if is_array(x) else x for x in operands)
    dtypes = [case.kind.dtype for x in operands for case in cases_of(x)]
    if ufunc not in COMPARISONS or any(narrow in dtypes for narrow in (np.float16, np.float32, np.complex64)):
        return tuple(operands)
    return tuple(map(_without_cases, operands))


def _without_cases(x: Object) -> Object:
    return replace(x, kind=replace(x.kind, cases=())) if isinstance(x, Number) else x


def apply_ufunc(code: Code, ufunc: np.ufunc, *operands: Object) -> Object:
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
        shown = " and ".join(map(describe, operands))
        raise UnsupportedError(f"np.{ufunc.__name__} is not defined for {shown}.") from None
    if inputs[0].kind == "c" and ufunc not in LOGICAL:
        return _compute_complex(code, ufunc, operands, Kind(inputs[0]), Kind(output))
    result = _compute(code, UFUNCS[ufunc], operands, Kind(BOOL.dtype if ufunc in LOGICAL else inputs[0]), Kind(output))
    return _noting_sign(ufunc, operands, result)


def apply_operator(code: Code, function: Callable[..., Object], *operands: Object) -> Object:
    """`function` is one of the module `operator`."""
    if function is operator.pow and is_array(base := operands[0]):  # These differ from `np.power` in dtype, or at -inf.
        if type(operands[1]) is int and operands[1] == 2:
            return apply_ufunc(code, np.square, base)
        if type(operands[1]) is float and operands[1] == 0.5 and base.kind.dtype.kind in "fc":
            return apply_ufunc(code, np.sqrt, base)
    ufunc = _UFUNC_OF[function]
    if varies(code, *operands):
        return apply_ufunc(code, ufunc, *operands)
    if has_cases(*(operands := _plain_operands(ufunc, [read(code, x) for x in operands]))):
        return dispatch(code, partial(apply_operator, code, function), partial(_evaluate, function), operands)
    kinds = [*map(kind_of, operands)]
    if all(map(is_known, operands)) and not _is_huge(function, *operands):
        try:
            with np.errstate(all="ignore"):
                return function(*operands)
        except (ArithmeticError, ValueError, TypeError):  # An error only if the program gets here.
            operands = (convert(code, operands[0], kinds[0]), *operands[1:])
    if not all(kind.weak for kind in kinds):
        return apply_ufunc(code, ufunc, *operands)
    return _apply_as_python(code, ufunc, operands)


def _evaluate(function: Callable[..., Object], *constants: Object) -> Object:
    if _is_huge(function, *constants):
        raise OverflowError
    return function(*constants)


def _is_huge(function: Callable[..., Object], base: Object, exponent: Object = None) -> bool:
    if function not in (operator.pow, operator.lshift):
        return False
    return isinstance(base, int) and isinstance(exponent, int) and exponent * max(base.bit_length(), 1) > 1 << 16


def _apply_as_python(code: Code, ufunc: np.ufunc, operands: Sequence[Object]) -> Number:
    if all(map(is_known, operands)):
        raise UnsupportedError("gives a number that is far too large for 64 bits.")
    kind, last = common_kind(operands), operands[-1]
    if kind.dtype.kind == "c":
        return _on_python_complex(code, ufunc, operands, kind)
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


def _on_python_complex(code: Code, ufunc: np.ufunc, operands: Sequence[Object], kind: Kind) -> Number:
    first, last, p = operands[0], operands[-1], Primitives(code, kind, ())
    if ufunc not in _ON_PYTHON_COMPLEX:
        raise UnsupportedError(f"Python's complex numbers have no '{ufunc.__name__}'.")
    if ufunc is np.true_divide and not (kind.is_ieee or (is_known(last) and last)):
        p.require(p.compare("ne", last, 0), "division by zero")
    if ufunc is np.power and not (kind.is_ieee or (is_known(first) and first) or is_natural(last)):
        real, imaginary = (p.part(name, last) for name in ("real", "imag"))
        is_plain = p.logic("and", p.reals.compare("ge", real, 0), p.reals.compare("eq", imaginary, 0))
        p.require(p.logic("or", p.compare("ne", first, 0), is_plain), "division by zero")
    if ufunc is np.true_divide and not is_complex(last):  # NumPy would multiply by the reciprocal.
        return Number(p.joined(*(p.reals("divide", p.part(name, first), last) for name in ("real", "imag"))), kind)
    result = BOOL if ufunc in COMPARISONS else kind.real if ufunc is np.absolute else kind
    return _compute_complex(code, ufunc, operands, kind, result)


def require_domain(code: Code, row: Row, operands: Sequence[Object]) -> None:
    """Asserts that a function of `math` would not raise `ValueError`, where NumPy's gives NaN or an infinity."""
    first, last = operands[0], operands[-1]
    is_safe = {
        "sqrt": is_natural(first),
        "power": is_known(last) and last >= 0 and (last % 1 == 0 or is_natural(first)),
    }
    if row.outside and len(operands) == len(row.operands.split()) and not is_safe.get(row.name):
        is_float = len(operands) == 1 and kind_of(first).dtype.kind == "f"  # It then need not be widened for this.
        p = Primitives(code, kind_of(first) if is_float else FLOAT, ())
        is_inside = ~row.outside(xp, *(Symbol(p, p.value(x)) for x in operands))
        p.require(is_inside.value, "a number is outside the domain of a function of floats")


def where(code: Code, condition: Object, a: Object, b: Object) -> Object:
    if varies(code, condition, a, b):
        return elementwise(code, partial(where, code), condition, a, b)
    condition, a, b = (read(code, x) for x in (condition, a, b))
    if has_cases(a, b):
        return dispatch(code, partial(where, code, condition), lambda a, b: None, [a, b])
    p = Primitives(code, Kind(common_kind([a, b]).dtype), common_shape(code, [condition, a, b]))
    choices = (convert(code, x, p.kind, p.shape).value for x in (a, b))
    return Number(p("select", convert(code, condition, BOOL, p.shape).value, *choices), p.kind, p.shape)


def truth(code: Code, x: Object) -> bool | Number:
    """Python's `bool(x)`."""
    if shape_of(x):
        raise UnsupportedError("the truth of an array is ambiguous. Use .any() or .all().")
    return bool(x) if is_known(x) or isinstance(x, tuple) else convert(code, read(code, x), BOOL)
