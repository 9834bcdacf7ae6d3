"""Two ways to write integers for z3. Bit-vectors are exact, but a wide division or product takes them for ever."""

from __future__ import annotations

import operator
from collections.abc import Hashable, Sequence

import numpy as np
import z3

from tensorlab.checking.proofs.solving.theory import Formula, Theory
from tensorlab.checking.proofs.terms import DType, Term

_DIVISIONS = ("floor_divide", "remainder", "fmod")


def _bits(dtype: DType) -> int:
    return 8 * dtype.itemsize


def _is_signed(term: Term) -> bool:
    return term.args[0].dtype.kind != "u"


class _Whole(Theory):
    """As in NumPy, a division by zero gives zero."""

    equal = staticmethod(operator.eq)

    def _maximum(self, term: Term, a: Formula, b: Formula) -> Formula:
        return z3.If(self._less(term, a, b), b, a)

    def _minimum(self, term: Term, a: Formula, b: Formula) -> Formula:
        return z3.If(self._less(term, a, b), a, b)

    def _less(self, term: Term, a: Formula, b: Formula) -> Formula:
        return a < b

    def _less_equal(self, term: Term, a: Formula, b: Formula) -> Formula:
        return z3.Not(self._less(term, b, a))

    def number(self, model: z3.ModelRef, formula: Formula, dtype: DType) -> np.generic:
        number: np.generic = np.uint64(model.eval(formula, True).as_long() % 2**64).astype(dtype)
        return number


class BitVectors(_Whole):
    ops = {  # noqa: RUF012
        "add": operator.add,
        "subtract": operator.sub,
        "multiply": operator.mul,
        "negative": operator.neg,
        "invert": operator.invert,
        "bitwise_and": operator.and_,
        "bitwise_or": operator.or_,
        "bitwise_xor": operator.xor,
        "left_shift": operator.lshift,
        "equal": operator.eq,
    }

    def suits(self, terms: Sequence[Term]) -> bool:
        return True

    is_exact = suits

    def sort(self, dtype: DType) -> z3.SortRef:
        return z3.BitVecSort(_bits(dtype), self.context)

    def constant(self, number: np.generic) -> Formula:
        bits = _bits(number.dtype) if isinstance(number, np.generic) else number.bit_length() + 1
        return z3.BitVecVal(int(number), bits, self.context)

    def apply(self, term: Term, *args: Formula) -> Formula:
        """Python's integers get as many bits as the result may need."""
        if term.args[0].dtype.kind == "O":
            bits = (sum if term.op == "multiply" else max)(x.size() for x in args) + 1
            args = tuple(z3.SignExt(bits - x.size(), x) for x in args)
        return super().apply(term, *args)

    def resized(self, x: Formula, source: DType, target: DType) -> Formula:
        if (more := 1 if target.kind == "O" else _bits(target) - x.size()) <= 0:
            return z3.Extract(_bits(target) - 1, 0, x)
        return (z3.ZeroExt if source.kind == "u" else z3.SignExt)(more, x)

    def to_bits(self, x: Formula, dtype: DType) -> Formula:
        return x

    from_bits = to_bits

    def to_int(self, x: Formula, dtype: DType) -> Formula:
        return z3.BV2Int(x, dtype.kind != "u")

    def from_int(self, x: Formula, dtype: DType) -> Formula:
        return z3.Int2BV(x, _bits(dtype))

    def _less(self, term: Term, a: Formula, b: Formula) -> Formula:
        return a < b if _is_signed(term) else z3.ULT(a, b)

    def _absolute(self, term: Term, x: Formula) -> Formula:
        return z3.If(x < 0, -x, x) if _is_signed(term) else x

    def _right_shift(self, term: Term, a: Formula, b: Formula) -> Formula:
        return a >> b if _is_signed(term) else z3.LShR(a, b)

    def _floor_divide(self, term: Term, a: Formula, b: Formula) -> Formula:
        if not _is_signed(term):
            return z3.If(b == 0, b, z3.UDiv(a, b))
        was_rounded_up = z3.And(z3.SRem(a, b) != 0, a ^ b < 0)
        return z3.If(b == 0, b, z3.If(was_rounded_up, a / b - 1, a / b))

    def _remainder(self, term: Term, a: Formula, b: Formula) -> Formula:
        return z3.If(b == 0, b, a % b if _is_signed(term) else z3.URem(a, b))

    def _fmod(self, term: Term, a: Formula, b: Formula) -> Formula:
        return z3.If(b == 0, b, (z3.SRem if _is_signed(term) else z3.URem)(a, b))

    def _bitwise_count(self, term: Term, x: Formula) -> Formula:
        size = self._absolute(term, x)
        return z3.Sum([z3.ZeroExt(7, z3.Extract(bit, bit, size)) for bit in range(x.size())])


class Integers(_Whole):
    """Numbers in the range of their dtype. Of most ops on bits, only the sign of the result is known."""

    ops = {"equal": operator.eq}  # noqa: RUF012

    def suits(self, terms: Sequence[Term]) -> bool:
        """Division is easier here, and so is going to and from real numbers or Python's integers."""
        kinds = [(term.op, {term.dtype.kind, term.args[0].dtype.kind}) for term in terms if term.args]
        return any(
            (op in _DIVISIONS and both <= {*"iuO"}) or (op == "astype" and both & {*"iu"} and both - {*"iub"})
            for op, both in kinds
        )

    def is_exact(self, terms: Sequence[Term]) -> bool:
        return not any(term.op.startswith("bitwise") for term in terms if term.dtype != bool)

    def sort(self, dtype: DType) -> z3.SortRef:
        return z3.IntSort(self.context)

    def constant(self, number: np.generic) -> Formula:
        return z3.IntVal(int(number), self.context)

    def uninterpreted(self, name: Hashable, term: Term, args: Sequence[Formula]) -> Formula:
        x = super().uninterpreted(name, term, args)
        self.words.axioms += [x >= np.iinfo(term.dtype).min, x <= np.iinfo(term.dtype).max]
        return x

    def from_int(self, x: Formula, dtype: DType) -> Formula:
        """Wraps around. The test spares the solver a remainder wherever it can show that there is no need."""
        if dtype.kind == "O":
            return x
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
        return z3.If(z3.And(low <= x, x <= high), x, (x - low) % (high - low + 1) + low)

    def to_int(self, x: Formula, dtype: DType) -> Formula:
        return x

    def resized(self, x: Formula, source: DType, target: DType) -> Formula:
        return x if np.can_cast(source, target) else self.from_int(x, target)

    def to_bits(self, x: Formula, dtype: DType) -> Formula:
        return z3.Int2BV(x, _bits(dtype))

    def from_bits(self, x: Formula, dtype: DType) -> Formula:
        return z3.BV2Int(x, dtype.kind != "u")

    def _add(self, term: Term, a: Formula, b: Formula) -> Formula:
        return self.from_int(a + b, term.dtype)

    def _subtract(self, term: Term, a: Formula, b: Formula) -> Formula:
        return self.from_int(a - b, term.dtype)

    def _multiply(self, term: Term, a: Formula, b: Formula) -> Formula:
        return self.from_int(a * b, term.dtype)

    def _negative(self, term: Term, x: Formula) -> Formula:
        return self.from_int(-x, term.dtype)

    def _invert(self, term: Term, x: Formula) -> Formula:
        return self.from_int(-x - 1, term.dtype)

    def _absolute(self, term: Term, x: Formula) -> Formula:
        return self.from_int(z3.Abs(x), term.dtype)

    # z3's own remainder is never negative.

    def _hint(self, a: Formula, b: Formula) -> None:
        """What z3 is slow to see for itself."""
        self.words.axioms += [
            z3.Implies(z3.And(a >= 0, a < z3.Abs(b)), z3.And(a / b == 0, a % b == a)),
            z3.Implies(z3.And(a < 0, a >= -z3.Abs(b)), z3.And(a / b == z3.If(b < 0, 1, -1), a % b == a + z3.Abs(b))),
        ]

    def _floor_divide(self, term: Term, a: Formula, b: Formula) -> Formula:
        self._hint(a, b)
        quotient = z3.If(z3.And(b < 0, a % b != 0), a / b - 1, a / b)
        return z3.If(b == 0, b, self.from_int(quotient, term.dtype))

    def _remainder(self, term: Term, a: Formula, b: Formula) -> Formula:
        self._hint(a, b)
        return z3.If(b == 0, b, z3.If(z3.And(b < 0, a % b != 0), a % b + b, a % b))

    def _fmod(self, term: Term, a: Formula, b: Formula) -> Formula:
        self._hint(a, b)
        return z3.If(b == 0, b, z3.If(z3.And(a < 0, a % b != 0), a % b - z3.Abs(b), a % b))

    def _left_shift(self, term: Term, a: Formula, b: Formula) -> Formula:
        return self.from_int(a * self._two_to(b, term.dtype), term.dtype)

    def _right_shift(self, term: Term, a: Formula, b: Formula) -> Formula:
        return a / self._two_to(b, term.dtype)

    def _two_to(self, amount: Formula, dtype: DType) -> Formula:
        """Any amount that is out of range shifts all the bits out."""
        power = z3.IntVal(2 ** _bits(dtype), self.context)
        for bit in [amount.as_long() % _bits(dtype)] if z3.is_int_value(amount) else range(_bits(dtype)):
            power = z3.If(amount == bit, 2**bit, power)
        return z3.simplify(power) if z3.is_int_value(amount) else power

    def _bitwise_and(self, term: Term, a: Formula, b: Formula) -> Formula:
        for x, mask in (a, b), (b, a):
            if z3.is_int_value(mask) and mask.as_long() >= 0 and (mask.as_long() + 1).bit_count() == 1:
                return x % (mask.as_long() + 1)
        return self._with_sign(term, a, b, z3.And(a < 0, b < 0))

    def _bitwise_or(self, term: Term, a: Formula, b: Formula) -> Formula:
        return self._with_sign(term, a, b, z3.Or(a < 0, b < 0))

    def _bitwise_xor(self, term: Term, a: Formula, b: Formula) -> Formula:
        return self._with_sign(term, a, b, z3.Xor(a < 0, b < 0))

    def _with_sign(self, term: Term, a: Formula, b: Formula, is_negative: Formula) -> Formula:
        x = self.uninterpreted((term.op, term.dtype), term, [a, b])
        self.words.axioms.append((x < 0) == is_negative)
        return x
