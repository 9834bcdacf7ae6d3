"""Two ways to write floats for z3: as IEEE 754 has them, and as real numbers that never round or overflow."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np
import z3

from tensorlab.checking.proofs.reals import real_value
from tensorlab.checking.proofs.solving.integers import BitVectors, Integers
from tensorlab.checking.proofs.solving.theory import Formula, Theory, Vocabulary
from tensorlab.checking.proofs.terms import DType, Term
from tensorlab.checking.proofs.work import spend
from tensorlab.ir import UnsupportedError
from tensorlab.ir.machine import Array
from tensorlab.ir.numbers import bits_of

_NEIGHBOURS = 3
_IEEE = ("float16", "bfloat16", "float32", "float64", "float8_e5m2")
_ROUNDED = {
    "add": z3.fpAdd,
    "subtract": z3.fpSub,
    "multiply": z3.fpMul,
    "divide": z3.fpDiv,
    "sqrt": z3.fpSqrt,
    "fma": z3.fpFMA,
}
_DIRECTIONS = {"floor": z3.RTN, "ceil": z3.RTP, "trunc": z3.RTZ, "rint": z3.RNE}


class Ieee(Theory):
    """z3 has only one NaN, so the bits of each term that is NaN are unknown, and unrelated to those of any other."""

    def sort(self, dtype: DType) -> z3.SortRef:
        if dtype.name not in _IEEE:
            raise UnsupportedError(f"the solver has no floats of the format {dtype}.")
        return z3.FPSort(ml_dtypes.finfo(dtype).nexp, ml_dtypes.finfo(dtype).nmant + 1, self.context)

    def constant(self, number: np.generic) -> Formula:
        bits = z3.BitVecVal(int(bits_of(np.asarray(number))), 8 * number.itemsize, self.context)
        return z3.fpBVToFP(bits, self.sort(number.dtype), self.context)

    def number(self, model: z3.ModelRef, formula: Formula, dtype: DType) -> Array:
        if z3.is_true(model.eval(z3.fpIsNaN(formula, self.context), True)):
            return np.array(np.nan, dtype)[()]
        bits = model.eval(z3.fpToIEEEBV(formula, self.context), True).as_long()
        return np.array(bits, f"u{dtype.itemsize}").view(dtype)[()]

    def apply(self, term: Term, *args: Formula) -> Formula:
        if term.op in _ROUNDED:
            spend(args[0].sbits() ** 2)  # The circuit must fit in memory.
            return _ROUNDED[term.op](z3.RNE(self.context), *args, self.context)
        if term.op in _DIRECTIONS:
            return z3.fpRoundToIntegral(_DIRECTIONS[term.op](self.context), *args, self.context)
        if plain := _PLAIN.get(term.op):
            return plain(*args, self.context)
        return super().apply(term, *args)

    def equal(self, a: Formula, b: Formula) -> Formula:
        return z3.fpEQ(a, b, self.context)

    def _agrees(self, term: Term, a: Formula, b: Formula) -> Formula:
        return a == b

    def _bits(self, term: Term, x: Formula) -> Formula:
        bits = self.words.call(("bits", term), z3.BitVecSort(8 * term.dtype.itemsize, self.context))
        self.words.axioms.append(z3.fpBVToFP(bits, x.sort(), self.context) == x)
        return bits

    def _is_negative(self, term: Term, x: Formula) -> Formula:
        return self._bits(term, x) < 0

    def _signbit(self, term: Term, x: Formula) -> Formula:
        return self._is_negative(term.args[0], x)

    def _copysign(self, term: Term, a: Formula, b: Formula) -> Formula:
        size = z3.fpAbs(a, self.context)
        return z3.If(self._is_negative(term.args[1], b), self._negated(size), size)

    def _negated(self, x: Formula) -> Formula:
        return z3.fpNeg(x, self.context)

    def _precedes(self, a: Formula, b: Formula) -> Formula:
        return z3.Or(a < b, z3.And(z3.fpIsNegative(a, self.context), z3.fpIsPositive(b, self.context)))

    def _fmax(self, term: Term, a: Formula, b: Formula) -> Formula:
        return z3.If(z3.Or(z3.fpIsNaN(a, self.context), self._precedes(a, b)), b, a)

    def _fmin(self, term: Term, a: Formula, b: Formula) -> Formula:
        return self._negated(self._fmax(term, self._negated(a), self._negated(b)))

    def _maximum(self, term: Term, a: Formula, b: Formula) -> Formula:
        return z3.If(z3.Or(z3.fpIsNaN(b, self.context), self._precedes(a, b)), b, a)

    def _minimum(self, term: Term, a: Formula, b: Formula) -> Formula:
        return self._negated(self._maximum(term, self._negated(a), self._negated(b)))

    def resized(self, term: Term, x: Formula) -> Formula:
        return z3.fpFPToFP(z3.RNE(self.context), x, self.sort(term.dtype), self.context) if term.op != "view" else None

    def from_integer(self, term: Term, x: Formula, integers: BitVectors | Integers) -> Formula:
        bits, sort = integers.to_bits(x, dtype := term.args[0].dtype), self.sort(term.dtype)
        if term.op == "view":
            return z3.fpBVToFP(bits, sort, self.context)
        convert = z3.fpUnsignedToFP if dtype.kind == "u" else z3.fpSignedToFP
        return convert(z3.RNE(self.context), bits, sort, self.context)

    def to_integer(self, term: Term, x: Formula, integers: BitVectors | Integers) -> Formula:
        if term.op == "view":
            return integers.from_bits(self._bits(term.args[0], x), term.dtype)
        convert, sort = z3.fpToUBV if term.dtype.kind == "u" else z3.fpToSBV, 8 * term.dtype.itemsize
        bits = convert(z3.RTZ(self.context), x, z3.BitVecSort(sort, self.context), self.context)
        return integers.from_bits(bits, term.dtype)


_PLAIN = {
    "negative": z3.fpNeg,
    "absolute": z3.fpAbs,
    "equal": z3.fpEQ,
    "less": z3.fpLT,
    "less_equal": z3.fpLEQ,
    "isnan": z3.fpIsNaN,
    "isinf": z3.fpIsInf,
}


class Real(NamedTuple):
    """Of an infinity's value only the sign counts, and of a NaN's nothing."""

    value: Formula
    is_infinite: Formula
    is_nan: Formula


class Reals(Theory):
    """The inputs are finite. Constants, a division by zero and a function outside its domain may not be.

    A zero has a sign, of which nothing is known.
    """

    def __init__(self, words: Vocabulary) -> None:
        super().__init__(words)
        self._powers: list[tuple[Formula, Formula]] = []
        """Each exponent so far, with its power. Quantified axioms take for ever, so it states instances."""

    def sort(self, dtype: DType) -> z3.SortRef:
        return z3.RealSort(self.context)

    def _finite(self, value: Formula) -> Real:
        return Real(value, *[z3.BoolVal(False, self.context)] * 2)

    def constant(self, number: np.generic) -> Real:
        x = float(number)
        value = z3.RealVal(real_value(number) if np.isfinite(x) else 1 if x > 0 else -1, self.context)
        return Real(value, *(z3.BoolVal(bool(test(x)), self.context) for test in (np.isinf, np.isnan)))

    def number(self, model: z3.ModelRef, x: Real, dtype: DType) -> Array:
        value = model.eval(x.value, True)
        exact = (value.approx() if z3.is_algebraic_value(value) else value).as_fraction()
        if z3.is_true(model.eval(x.is_nan | x.is_infinite, True)):
            return np.array(np.nan if z3.is_true(model.eval(x.is_nan, True)) else np.inf * np.sign(exact), dtype)[()]
        largest = float(ml_dtypes.finfo(dtype).max)
        return np.array(float(max(-largest, min(exact, largest)))).astype(dtype)[()]

    def unknown(self, term: Term) -> Real:
        return self._finite(self.words.call(term, self.sort(term.dtype)))

    def uninterpreted(self, name: Hashable, term: Term, args: Sequence[Formula]) -> Real:
        sorts = self.sort(term.dtype), z3.BoolSort(self.context), z3.BoolSort(self.context)
        x = Real(*(self.words.call((name, part), sort, *args) for part, sort in enumerate(sorts)))
        self.words.axioms.append(z3.Implies(x.is_infinite, x.value != 0))
        return x

    def where(self, condition: Formula, a: Real, b: Real) -> Real:
        return Real(*(z3.If(condition, *pair) for pair in zip(a, b, strict=True)))

    # Comparisons.

    def equal(self, a: Real, b: Real) -> Formula:
        is_same = z3.If(a.is_infinite, (a.value < 0) == (b.value < 0), a.value == b.value)
        return z3.And(~a.is_nan, ~b.is_nan, a.is_infinite == b.is_infinite, is_same)

    def _equal(self, term: Term, a: Real, b: Real) -> Formula:
        return self.equal(a, b)

    def _agrees(self, term: Term, a: Real, b: Real) -> Formula:
        return a.is_nan | self.equal(a, b)

    def _less(self, term: Term, a: Real, b: Real) -> Formula:
        from_infinity = (a.value < 0) & ~(b.is_infinite & (b.value < 0))
        is_less = z3.If(a.is_infinite, from_infinity, z3.If(b.is_infinite, b.value > 0, a.value < b.value))
        return z3.And(~a.is_nan, ~b.is_nan, is_less)

    def _less_equal(self, term: Term, a: Real, b: Real) -> Formula:
        return self._less(term, a, b) | self.equal(a, b)

    def _isnan(self, term: Term, x: Real) -> Formula:
        return x.is_nan

    def _isinf(self, term: Term, x: Real) -> Formula:
        return x.is_infinite & ~x.is_nan

    def _is_negative(self, term: Term, x: Real) -> Formula:
        return z3.If(x.is_nan | (x.value == 0), self.words.call(("sign", term), z3.BoolSort(self.context)), x.value < 0)

    def _signbit(self, term: Term, x: Real) -> Formula:
        return self._is_negative(term.args[0], x)

    # Arithmetic.

    def _negative(self, term: Term, x: Real) -> Real:
        return x._replace(value=-x.value)

    def _absolute(self, term: Term, x: Real) -> Real:
        return x._replace(value=z3.Abs(x.value))

    def _copysign(self, term: Term, a: Real, b: Real) -> Real:
        return a._replace(value=z3.If(self._is_negative(term.args[1], b), -z3.Abs(a.value), z3.Abs(a.value)))

    def _add(self, term: Term, a: Real, b: Real) -> Real:
        cancels = z3.And(a.is_infinite, b.is_infinite, (a.value < 0) != (b.value < 0))
        value = z3.If(a.is_infinite, a.value, z3.If(b.is_infinite, b.value, a.value + b.value))
        return Real(value, a.is_infinite | b.is_infinite, z3.Or(a.is_nan, b.is_nan, cancels))

    def _subtract(self, term: Term, a: Real, b: Real) -> Real:
        return self._add(term, a, self._negative(term, b))

    def _multiply(self, term: Term, a: Real, b: Real) -> Real:
        is_open = (a.is_infinite & (b.value == 0)) | (b.is_infinite & (a.value == 0))
        return Real(a.value * b.value, a.is_infinite | b.is_infinite, z3.Or(a.is_nan, b.is_nan, is_open))

    def _fma(self, term: Term, a: Real, b: Real, c: Real) -> Real:
        return self._add(term, self._multiply(term, a, b), c)

    def _divide(self, term: Term, a: Real, b: Real) -> Real:
        by_zero = z3.If(self._is_negative(term.args[1], b), -a.value, a.value)
        value = z3.If(b.is_infinite, 0, z3.If(b.value == 0, by_zero, a.value / b.value))
        is_open = (a.is_infinite & b.is_infinite) | ((a.value == 0) & (b.value == 0))
        return Real(value, a.is_infinite | (b.value == 0), z3.Or(a.is_nan, b.is_nan, is_open))

    def _fmax(self, term: Term, a: Real, b: Real) -> Real:
        return self.where(a.is_nan | self._less(term, a, b), b, a)

    def _fmin(self, term: Term, a: Real, b: Real) -> Real:
        return self.where(a.is_nan | self._less(term, b, a), b, a)

    def _maximum(self, term: Term, a: Real, b: Real) -> Real:
        return self.where(b.is_nan | self._less(term, a, b), b, a)

    def _minimum(self, term: Term, a: Real, b: Real) -> Real:
        return self.where(b.is_nan | self._less(term, b, a), b, a)

    # Other functions.

    def _floor(self, term: Term, x: Real) -> Real:
        return x._replace(value=z3.If(x.is_infinite, x.value, z3.ToReal(z3.ToInt(x.value))))

    def _ceil(self, term: Term, x: Real) -> Real:
        below = self._floor(term, x).value
        return x._replace(value=z3.If(below < x.value, below + 1, below))

    def _trunc(self, term: Term, x: Real) -> Real:
        return self.where(x.value < 0, self._ceil(term, x), self._floor(term, x))

    def _sqrt(self, term: Term, x: Real) -> Real:
        root = self.words.call("sqrt", self.sort(term.dtype), x.value)
        self.words.axioms.append(z3.Implies(x.value >= 0, (root >= 0) & (root * root == x.value)))
        return Real(root, x.is_infinite, x.is_nan | (x.value < 0))

    def _exp(self, term: Term, x: Real) -> Real:
        self.words.functions.add(term.op)
        power, vanishes = self.words.call("exp", self.sort(term.dtype), x.value), x.is_infinite & (x.value < 0)
        for other, its_power in [(0, 1), *self._powers[-_NEIGHBOURS:]]:
            self.words.axioms += [(power > its_power) == (x.value > other), (power < its_power) == (x.value < other)]
        self.words.axioms.append(power > 0)
        self._powers.append((x.value, power))
        return Real(z3.If(vanishes, 0, power), x.is_infinite & ~vanishes, x.is_nan)

    def _log(self, term: Term, x: Real) -> Real:
        self.words.functions.add(term.op)
        logarithm = self.words.call("log", self.sort(term.dtype), x.value)
        self.words.axioms += [
            z3.Implies(x.value > 0, self.words.call("exp", self.sort(term.dtype), logarithm) == x.value),
            z3.Implies(x.value > 0, z3.And((logarithm > 0) == (x.value > 1), (logarithm < 0) == (x.value < 1))),
        ]
        value = z3.If(x.is_infinite, 1, logarithm)
        return Real(z3.If(x.value == 0, -1, value), x.is_infinite | (x.value == 0), x.is_nan | (x.value < 0))

    def _cos(self, term: Term, x: Real) -> Real:
        """All that is known of it is that it is even and bounded, and of the sine that it is odd."""
        self.words.functions.add(term.op)
        value = self.words.call(term.op, self.sort(term.dtype), z3.Abs(x.value))
        self.words.axioms.append(z3.Abs(value) <= 1)
        return self._finite(value)._replace(is_nan=x.is_nan | x.is_infinite)

    def _sin(self, term: Term, x: Real) -> Real:
        even = self._cos(term, x)
        return even._replace(value=z3.If(x.value < 0, -even.value, z3.If(x.value == 0, 0, even.value)))

    # Conversions. The bits of a real number are unknown.

    def _narrow(self, term: Term, x: Real) -> Real:
        self.words.functions.add(term.op)
        rounded = self.words.call((term.op, term.dtype), self.sort(term.dtype), x.value)
        return x._replace(value=z3.If(x.is_infinite, x.value, rounded))

    def resized(self, term: Term, x: Real) -> Real | None:
        return x if term.op != "view" else None

    def from_integer(self, term: Term, x: Formula, integers: BitVectors | Integers) -> Real | None:
        return self._finite(z3.ToReal(integers.to_int(x, term.args[0].dtype))) if term.op != "view" else None

    def to_integer(self, term: Term, x: Real, integers: BitVectors | Integers) -> Any:
        unknown, info = integers.unknown(term), np.iinfo(term.dtype)
        whole = z3.ToInt(self._trunc(term, x).value)
        fits = z3.And(~x.is_nan, ~x.is_infinite, whole >= info.min, whole <= info.max)
        return z3.If(fits, integers.from_int(whole, term.dtype), unknown) if term.op != "view" else unknown


class SpecialReals(Reals):
    """For a program that tests for NaN or infinities, and so expects them among its inputs."""

    def unknown(self, term: Term) -> Real:
        return self.uninterpreted(term, term, [])
