"""Python's integers have no limit, and ours have 64 bits. Where a result may need more, the program checks."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial, reduce
from typing import TypeVar

import numpy as np

from tensorlab.dialects._scalars.ufuncs import UFUNCS
from tensorlab.frontends.python.code import Code, Draft
from tensorlab.frontends.python.primitives import Primitives, convert
from tensorlab.frontends.python.values import FLOAT, INT, UNLIMITED, Number, Object, is_known, is_natural, limit_of
from tensorlab.ir import Op, Value

T = TypeVar("T")
Operand = Number | int

_ITERATIONS = 2**30
"""How many terms a sum in a loop is taken to have."""
_SAFE = 2**62
"""A result within this limit is not checked. What is left of 64 bits is room for more terms than that."""


def _bits(a: int, b: int) -> int:
    return 1 << max(a, b).bit_length()


_LIMITS: dict[np.ufunc, Callable[..., int]] = {
    np.add: operator.add,
    np.subtract: operator.add,
    np.multiply: operator.mul,
    np.floor_divide: lambda a, b: a,
    np.remainder: lambda a, b: b,
    np.power: lambda a, b: max(a, 1) ** min(b, 64),
    np.left_shift: lambda a, b: a << min(b, 64),
    np.right_shift: lambda a, b: a,
    np.bitwise_and: _bits,
    np.bitwise_or: _bits,
    np.bitwise_xor: _bits,
    np.invert: lambda a: a + 1,
    np.negative: lambda a: a,
    np.positive: lambda a: a,
    np.absolute: lambda a: a,
}
"""The limit of each operation's result, from those of its operands."""


def _product_fits(p: Primitives, result: Value, a: Value, b: Value) -> Value:
    """The leading zeros of the factors tell, unless there are 64. The product then fits if it has the right sign."""
    zeros = p("add", p("ctlz", p("abs", a)), p("ctlz", p("abs", b)))
    has_sign = p.logic("or", p.compare("ge", p("xor", p("xor", a, b), result), 0), p.compare("eq", result, 0))
    needed = p("select", p.compare("eq", result, -(2**63)), 63, 64)  # Only a negative product can be that large.
    return p.compare("ge", zeros, p("select", has_sign, needed, 65))


def _power_fits(p: Primitives, result: Value, a: Value, b: Value) -> Value:
    q = Primitives(p.code, FLOAT, ())
    is_small = q.compare("lt", q("power", q("abs", Number(a, INT)), Number(b, INT)), 2.0**63)
    return p.logic("or", is_small, p.compare("eq", b, 1))


def _keeps_sign(p: Primitives, x: Value, *others: Value) -> Value:
    """Whether `x` has the sign of one of the two others."""
    return p.compare("ge", p("and", *(p("xor", x, other) for other in others)), 0)


_FITS: dict[np.ufunc, Callable[..., Value]] = {
    np.add: _keeps_sign,
    np.subtract: lambda p, result, a, b: _keeps_sign(p, a, b, result),
    np.multiply: _product_fits,
    np.power: _power_fits,
    np.left_shift: lambda p, result, a, b: p.compare("eq", UFUNCS[np.right_shift](p, result, b), a),
    np.negative: lambda p, result, a: p.compare("ne", a, -(2**63)),
    np.absolute: lambda p, result, a: p.compare("ge", result, 0),
}
"""Whether a result that wraps around is the true one."""

_MODULAR: dict[np.ufunc, int] = {
    **dict.fromkeys([np.add, np.subtract, np.multiply, np.bitwise_and, np.bitwise_or, np.bitwise_xor], 2),
    **dict.fromkeys([np.negative, np.positive, np.invert, np.left_shift, np.power], 1),
}
"""Of how many operands only the low 64 bits matter to those of the result."""


class Check:
    """That an integer has not overflowed. `holds` adds the ops that test it."""

    def __init__(self, code: Code, holds: Callable[[], Value], is_stored: bool = False) -> None:
        self.code, self.block, self.location, self.holds = code, code.block, code.location, holds
        self.is_stored = is_stored
        """Whether it rests on what a variable has recorded where paths met."""
        self._assertions: dict[Draft, Op] = {}

    def require(self) -> None:
        """Asserts it on the present path, before any `for` loop that only uses the integer."""
        code = self.code
        blocks = [code.block]  # Those whose ops so far all come before this use.
        while blocks[-1] is not self.block and not blocks[-1].is_nested and blocks[-1].parent:
            blocks.append(blocks[-1].parent)
        # An assertion is gone if a loop was read again.
        if not any(block in self._assertions and self._assertions[block] in block.ops for block in blocks):
            place = next((block for block in blocks if not block.args), blocks[-1])
            with code.inside(place), code.at(self.location):
                message = "a Python integer does not fit in 64 bits"
                self._assertions[place] = code.create("cf.assert", [self.holds()], attrs={"msg": message})


def unchecked(x: T) -> T:
    return replace(x, checks=()) if isinstance(x, Number) else x


def as_bound(x: T) -> T:
    """A subscript or a bound of a range, whose own arithmetic is left unchecked so that it can become affine."""
    return replace(x, checks=tuple(check for check in x.checks if check.is_stored)) if isinstance(x, Number) else x


def on_integers(code: Code, ufunc: np.ufunc, operands: Sequence[Object], compute: Callable[..., Number]) -> Number:
    """The result of `compute(operands)`, with its limit and its checks."""
    masks = [x for x in operands if ufunc is np.bitwise_and and is_natural(x) and not getattr(x, "checks", ())]
    if ufunc is np.remainder and is_known(modulus := operands[1]) and modulus > 0 and modulus.bit_count() == 1:
        masks = [modulus - 1]
    if masks:  # A hash keeps only its low bits, which are right however it has overflowed.
        return replace(compute([*map(unchecked, operands)]), limit=min(map(limit_of, masks)), is_natural=True)
    if ufunc is np.remainder and isinstance(operands[0], Number) and operands[0].checks and not is_known(operands[1]):
        Check(code, partial(_remainder_fits, code, *operands)).require()
        operands = [unchecked(operands[0]), operands[1]]
    count = _MODULAR.get(ufunc, 0)
    checks = [check for x in operands[:count] if isinstance(x, Number) for check in x.checks]
    if checks and ufunc is np.bitwise_and:
        checks = [Check(code, partial(_masked_fits, code, *operands), any(check.is_stored for check in checks))]
    operands = [*map(unchecked, operands[:count]), *operands[count:]]
    result, limit = compute(operands), _LIMITS[ufunc](*map(limit_of, operands))
    if limit > _SAFE and ufunc in _FITS:
        checks.append(_check(code, _FITS[ufunc], [result, *operands]))
    return replace(result, limit=UNLIMITED if checks else limit, checks=tuple(dict.fromkeys(checks)))


def _check(code: Code, fits: Callable[..., Value], numbers: Sequence[Operand]) -> Check:
    return Check(code, lambda: fits(Primitives(code, INT, ()), *(convert(code, x, INT).value for x in numbers)))


def _masked_fits(code: Code, a: Operand, b: Operand) -> Value:
    """Whether `a & b` is whole: both are, or one is and has no high bits."""
    p, exact = Primitives(code, INT, ()), [exactness(code, a), exactness(code, b)]
    masks = (
        p.logic("and", is_exact, p.compare("ge", unchecked(x), 0)) for x, is_exact in zip((a, b), exact, strict=True)
    )
    return reduce(partial(p.logic, "or"), masks, p.logic("and", *exact))


def _remainder_fits(code: Code, a: Operand, modulus: Operand) -> Value:
    """A power of two keeps only the low bits."""
    p = Primitives(code, INT, ())
    return p.logic("or", exactness(code, a), p.compare("eq", p("and", modulus, p("subtract", modulus, 1)), 0))


def exactness(code: Code, x: object) -> Value:
    """Whether the number has not overflowed."""
    p = Primitives(code, INT, ())
    tests = [check.holds() for check in x.checks] if isinstance(x, Number) else []
    return reduce(partial(p.logic, "and"), tests) if tests else p.logic.value(True)


def carried_limit(limits: Sequence[int]) -> int:
    """A limit for a variable of a loop, from the one at its start and those with which readings of it have ended."""
    top, rises = limits[0], []
    for limit in limits:
        if not stays_within(limit, top):
            rises.append(limit - top)
            top = limit
    return top if len(rises) < 2 else min(top + rises[-1] * _ITERATIONS, UNLIMITED)


def stays_within(end: int, start: int) -> bool:
    """Whether a variable that grows like this in one iteration stays near its limit in all of them."""
    return end <= start + start // _ITERATIONS
