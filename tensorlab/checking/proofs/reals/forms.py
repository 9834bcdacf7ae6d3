"""Decides whether terms are equal over the reals, by their normal forms. It needs no solver, and refutes nothing.

The claim is that for finite inputs on which the first term is finite, the second is equal to it. So the first term
may be assumed not to divide by zero, but only where an infinity would reach its result: not in `min(1 / x, 1)`.
Integers wrap, which keeps every identity of polynomials, so their sums and products have forms too.
"""

from __future__ import annotations

import math
import operator
from collections import ChainMap
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from fractions import Fraction
from functools import reduce
from itertools import starmap, takewhile
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np

from tensorlab.checking.proofs.reals.algebra import Algebra
from tensorlab.checking.proofs.reals.extended import SMOOTH, Extended, is_float, sure_to_be, tested_for_nan
from tensorlab.checking.proofs.reals.polynomials import ONE, ZERO, Number, Polynomial
from tensorlab.checking.proofs.reals.signs import ANY, DOMAINS, NOT_NEGATIVE, Signs, signs_of
from tensorlab.checking.proofs.terms import BOOL, Term, subterms, translate
from tensorlab.checking.proofs.work import LimitError, limited, spend

_DEPTHS = 0, 3, math.inf
"""Polynomials grow with depth. So what both sides share is first left as atoms, and then opened this far."""
_MAX_SPLITS = 4

Facts = dict[Polynomial, Signs]


def are_equal(pairs: Sequence[tuple[Term, Term]], has_specials: bool = False) -> list[bool]:
    """For each pair, whether it was shown that the second is the first wherever that is finite.

    With `has_specials`, the inputs may be infinite or NaN.
    """
    extended = Extended(has_specials)
    pairs = [(a, b) if a is b else (extended.simplified(a), extended.simplified(b)) for a, b in pairs]
    left = dict.fromkeys(pair for pair in pairs if pair[0] is not pair[1])
    shared = {*subterms(a for a, _ in left)}.intersection(subterms(b for _, b in left))
    closed: set[Term] | None = None
    with suppress(LimitError), limited():
        for depth in _DEPTHS:
            before, closed = closed, _closed([term for pair in left for term in pair], shared, depth)
            forms = _Forms(extended.real, closed, Algebra())
            for pair in [*left] if closed != before else ():
                if forms.are_equal(*pair):
                    del left[pair]
                elif closed:
                    break
        for pair in [*takewhile(lambda pair: _equal_by_cases(pair, extended.real, Algebra(), {}), left)]:
            del left[pair]
    return [pair not in left for pair in pairs]


def _equal_by_cases(
    pair: tuple[Term, Term], real: dict[Term, Signs], algebra: Algebra, case: Facts, splits: int = _MAX_SPLITS
) -> bool:
    """With a case for each side of each choice, as `max(x, 0) + log1p(exp(-abs(x)))` needs."""
    try:
        return _Forms(real, set(), algebra, case).are_equal(*pair)
    except _ChoiceError as choice:
        cases = [dict(case), dict(case)]
        for algebra.facts, known in zip(cases, (NOT_NEGATIVE, ANY - NOT_NEGATIVE), strict=True):
            algebra.assume(choice.gap, known)
    return splits > 0 and all(_equal_by_cases(pair, real, algebra, each, splits - 1) for each in cases)


def _closed(roots: Sequence[Term], shared: Collection[Term], depth: float) -> set[Term]:
    """The shared terms that lie deeper than this below the ones that are not shared."""
    if depth == math.inf:
        return set()
    opened = {*subterms(roots, shared)}
    for _ in range(int(depth)):
        opened |= {*roots, *(arg for term in opened for arg in term.args)}
    return {term for term in shared if term not in opened and any(arg.op != "constant" for arg in term.args)}


def _simple_fraction(x: Fraction, limit: int) -> Fraction:
    """The nearest whose numerator and denominator have a product of about the limit, at most."""
    return x.limit_denominator(max(1, math.isqrt(int(limit / abs(x))))) if x else x


def real_value(number: Any) -> Fraction:
    """What a finite float stands for: 0.33333334 is a third, rounded. Most floats are just themselves."""
    exact = Fraction(float(number))
    simple = _simple_fraction(exact, 1 << max(ml_dtypes.finfo(number.dtype).nmant - 4, 0))
    return simple if number.dtype.type(float(simple)) == number else exact


class _UndefinedError(Exception):
    """A term may be infinite or NaN, for all that is known."""


class _ChoiceError(Exception):
    """The case does not say whether this polynomial is negative."""

    def __init__(self, gap: Polynomial) -> None:
        self.gap = gap


class _Form(NamedTuple):
    polynomial: Polynomial
    signs: Signs


_RING: dict[str, Callable[..., Polynomial]] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "negative": operator.neg,
}
_ON_FLOATS: dict[str, Callable[..., Polynomial]] = {
    "inverse": lambda algebra, p: algebra.power(p, -1),
    "sqrt": lambda algebra, p: algebra.power(p, Fraction(1, 2)),
    "exp": Algebra.exp,
    "log": Algebra.log,
    "maximum": Algebra.maximum,
    "minimum": lambda algebra, p, q: -algebra.maximum(-p, -q),
    "absolute": lambda algebra, p: p if algebra.signs(p) <= NOT_NEGATIVE else algebra.maximum(p, -p),
    "less": lambda algebra, p, q: algebra.is_negative(p - q),
    "less_equal": lambda algebra, p, q: ONE - algebra.is_negative(q - p),
    "equal": lambda algebra, p, q: ONE - algebra.is_negative(p - q) - algebra.is_negative(q - p),
}
_CHOICES: dict[str, Callable[..., tuple[Polynomial, Polynomial, Polynomial]]] = {
    "maximum": lambda p, q: (p - q, q, p),
    "minimum": lambda p, q: (p - q, p, q),
    "absolute": lambda p: (p, -p, p),
    "less": lambda p, q: (p - q, ONE, ZERO),
    "less_equal": lambda p, q: (q - p, ZERO, ONE),
}
"""A polynomial, what the op gives where that is negative, and what it gives elsewhere."""
_ON_BOOLEANS: dict[str, Callable[..., Polynomial]] = {
    "invert": lambda p: ONE - p,
    "bitwise_and": operator.mul,
    "bitwise_or": lambda p, q: p + q - p * q,
    "bitwise_xor": lambda p, q: p + q - (p * q).scaled(2),
    "astype": lambda p: p,
}
_MAX_CASES = 8


class _Forms:
    """The forms of terms. Those of terms that are always real are kept from one pair to the next."""

    def __init__(self, real: dict[Term, Signs], closed: set[Term], algebra: Algebra, case: Facts | None = None) -> None:
        self.real, self.closed, self.algebra, self.case = real, closed, algebra, case
        self.lasting: dict[Term, _Form] = {}

    def are_equal(self, first: Term, second: Term) -> bool:
        self.finite, self.not_nan = (sure_to_be(first, finite, self.real) for finite in (True, False))
        self.facts = dict(self.case or {})
        self.passing: dict[Term, _Form] = {}
        spend(len(self.not_nan))
        try:
            difference = self._of(first) - self._of(second)
            return self.algebra.is_zero(difference) or self.algebra.is_zero(self._with_sums_opened(difference))
        except _UndefinedError:
            return False

    def _with_sums_opened(self, p: Polynomial) -> Polynomial:
        """A shared sum, such as a mean, is far cheaper to multiply out now that most of its uses have cancelled."""

        def opened(number: int, exponent: Number) -> Polynomial:
            kind, root, _ = self.algebra.atoms[number]
            if kind != "term" or root.op not in _RING or exponent < 0 or exponent % 1:
                return Polynomial.of(1, [(number, exponent)])
            stack = [root]
            while stack:
                if (term := stack.pop()) not in seen and term.op in _RING:
                    stack += term.args
                elif term.op not in _RING:
                    sums[term] = self._of(term)
                seen.add(term)
            return translate(root, lambda term, *args: _RING[term.op](*args), sums) ** int(exponent)

        sums, seen = dict[Term, Polynomial](), set[Term]()
        parts = (
            reduce(operator.mul, starmap(opened, each), Polynomial.of(factor))
            for each, factor in p.coefficients.items()
        )
        return Polynomial.sum(item for part in parts for item in part.coefficients.items())

    def __contains__(self, term: Any) -> bool:
        """Whether the term has its form. One that is taken as a whole gets it here."""
        if term in self.lasting or term in self.passing:
            return True
        is_number = term in self.real or term in self.finite or not is_float(term)
        if is_whole := is_number and (term in self.closed or not self._has_a_form(term)):
            known = self.real.get(term, ANY)
            atom = self.algebra.test(term) if term.dtype == BOOL else self.algebra.atom("term", term, known)
            (self.lasting if term in self.real else self.passing)[term] = _Form(atom, known)
        return is_whole

    def _of(self, root: Term) -> Polynomial:
        forms = ChainMap(self.lasting, self.passing)
        for term in subterms([root], self):
            spend(1)
            if not self._has_a_form(term):
                raise _UndefinedError
            self.algebra.facts = (self.case or {}) if term in self.real else self.facts
            args = [forms[arg] for arg in term.args]
            if term.op in DOMAINS and term not in self.real:
                self._require_domain(term, args[0])
            form = _Form(self._polynomial(term, *(p for p, _ in args)), signs_of(term, *(known for _, known in args)))
            (self.lasting if term in self.real else self.passing)[term] = form
        return forms[root].polynomial

    def _require_domain(self, term: Term, arg: _Form) -> None:
        p = self.algebra.reduced(arg.polynomial)
        if term in self.finite:
            self.algebra.assume(p, DOMAINS[term.op])
        elif term in self.not_nan and term.op != "inverse":
            self.algebra.assume(p, NOT_NEGATIVE)
        # No sign at all would mean that the first term is never finite, and nothing speaks for the second.
        if not (known := arg.signs & self.algebra.signs(p)) or not known <= DOMAINS[term.op]:
            raise _UndefinedError

    def _polynomial(self, term: Term, *args: Polynomial) -> Polynomial:
        op, algebra = term.op, self.algebra
        if op == "constant":
            return self._constant(term.value) if is_float(term) else Polynomial.of(int(term.value))
        if op in _RING:
            return _RING[op](*args)
        if self.case is not None and op in _CHOICES and is_float(term.args[0]) and term in self.real:
            return self._chosen(op, *_CHOICES[op](*args))
        if op == "where":
            return algebra.where(*args)
        if op == "astype" and is_float(term) and is_float(term.args[0]):
            return args[0]
        if is_float(term.args[0]) and op in _ON_FLOATS:
            return _ON_FLOATS[op](algebra, *args)
        if term.args[0].dtype == BOOL and op in _ON_BOOLEANS and max(map(len, args)) <= _MAX_CASES:
            return _ON_BOOLEANS[op](*args)
        key = op, term.dtype, None if is_float(term.args[0]) else term.args[0].dtype, *map(algebra.reduced, args)
        return algebra.test(key) if term.dtype == BOOL else algebra.atom("function", key)

    def _chosen(self, op: str, gap: Polynomial, if_negative: Polynomial, otherwise: Polynomial) -> Polynomial:
        if (known := self.algebra.signs(gap)) <= NOT_NEGATIVE:
            return otherwise
        if 1 in known or (0 in known and op in ("less", "less_equal")):
            raise _ChoiceError(gap)
        return if_negative

    def _constant(self, number: Any) -> Polynomial:
        """A scale such as 0.35355338 is read as the root of an eighth."""
        value, bits = real_value(number), ml_dtypes.finfo(number.dtype).nmant
        square = _simple_fraction(value * value, 1 << bits // 2)
        if bits > 16 and square != value * value and number.dtype.type(math.sqrt(square)) == abs(number):
            return self.algebra.power(Polynomial.of(square), Fraction(1, 2)).scaled(1 if value > 0 else -1)
        return Polynomial.of(value)

    def _has_a_form(self, term: Term) -> bool:
        """Whether it depends only on its arguments' values as real numbers. A sign bit or a test for NaN does not."""
        if term.op == "constant":
            return bool(np.isfinite(term.value))
        if term.op in ("input", "call", "view") or (
            is_float(term.args[0]) and tested_for_nan(term) and term not in self.real
        ):
            return False
        if not any(map(is_float, term.args)):
            return True
        is_plain = term.op in _RING or term.op in _ON_FLOATS or term.op in SMOOTH or term.op in ("where", "astype")
        return is_plain and all(self._has_a_form(arg) for arg in term.args if arg.op == "constant")
