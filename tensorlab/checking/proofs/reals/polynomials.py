"""Polynomials with rational coefficients, whose atoms may have any rational exponent."""

from __future__ import annotations

from collections.abc import Iterable
from fractions import Fraction
from functools import cached_property
from typing import TypeAlias

from tensorlab.checking.proofs.work import spend

Number: TypeAlias = int | Fraction
Monomial: TypeAlias = frozenset[tuple[int, Number]]
"""Pairs of an atom, which is just a number here, and an exponent that is not zero."""

UNIT: Monomial = frozenset()


def _plain(number: Number) -> Number:
    """Python's integers are many times quicker than its fractions."""
    return number.numerator if number.denominator == 1 else number


def monomial(powers: Iterable[tuple[int, Number]]) -> Monomial:
    return frozenset((atom, _plain(exponent)) for atom, exponent in powers if exponent)


def product(a: Monomial, b: Monomial) -> Monomial:
    if not a or not b:
        return a or b
    powers = dict(a)
    if powers.keys().isdisjoint(dict(b)):
        return a | b
    for atom, exponent in b:
        powers[atom] = powers.get(atom, 0) + exponent
    return monomial(powers.items())


class Polynomial:
    """It never changes. Two are equal if they have the same monomials, with the same coefficients."""

    def __init__(self, coefficients: dict[Monomial, Number]) -> None:
        self.coefficients = coefficients
        """None is zero."""

    @staticmethod
    def of(coefficient: Number, powers: Iterable[tuple[int, Number]] = ()) -> Polynomial:
        return Polynomial({monomial(powers): _plain(coefficient)} if coefficient else {})

    @staticmethod
    def sum(parts: Iterable[tuple[Monomial, Number]], start: Polynomial | None = None) -> Polynomial:
        total = start.coefficients.copy() if start else {}
        for each, coefficient in parts:
            if found := total.get(each, 0) + coefficient:
                total[each] = _plain(found)
            else:
                total.pop(each, None)
        return Polynomial(total)

    def __len__(self) -> int:
        return len(self.coefficients)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Polynomial) and self.coefficients == other.coefficients

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        return hash(frozenset(self.coefficients.items()))

    def __add__(self, other: Polynomial) -> Polynomial:
        short, long = sorted([self, other], key=len)
        spend(len(short) + len(long) // 64)
        return Polynomial.sum(short.coefficients.items(), long)

    def __neg__(self) -> Polynomial:
        return self.scaled(-1)

    def __sub__(self, other: Polynomial) -> Polynomial:
        return self + -other

    def __mul__(self, other: Polynomial) -> Polynomial:
        left, right = self.coefficients.items(), other.coefficients.items()
        spend(len(left) * len(right) + (len(left) * other._width + len(right) * self._width) // 16)
        return Polynomial.sum((product(a, b), x * y) for a, x in left for b, y in right)

    @cached_property
    def _width(self) -> int:
        return sum(map(len, self.coefficients))

    def __pow__(self, exponent: int) -> Polynomial:
        if exponent < 2:
            return self if exponent else ONE
        return (self * self) ** (exponent // 2) * self ** (exponent % 2)

    def scaled(self, factor: Number) -> Polynomial:
        if factor == 1:
            return self
        spend(len(self))
        return Polynomial({each: _plain(number * factor) for each, number in self.coefficients.items() if factor})

    @property
    def constant(self) -> Number | None:
        """Its value, if it has no atoms."""
        return self.coefficients.get(UNIT, 0) if len(self) == (UNIT in self.coefficients) else None

    @property
    def scale(self) -> Fraction:
        """The size of its largest coefficient."""
        return Fraction(max((max(each, -each) for each in self.coefficients.values()), default=1))

    def least_exponents(self) -> dict[int, Number]:
        """Of each atom that occurs. Where a monomial lacks it, that counts as zero."""
        found: dict[int, list[Number]] = {}
        for each in self.coefficients:
            for atom, exponent in each:
                found.setdefault(atom, []).append(exponent)
        return {atom: min(all + [0] * (len(all) < len(self))) for atom, all in found.items()}


ZERO, ONE = Polynomial.of(0), Polynomial.of(1)
