"""A normal form for functions of real numbers: polynomials in atoms, with an atom for whatever is no polynomial.

`exp(2x + y)` is `exp(x)² · exp(y)`, and `1 / p` and `sqrt(p)` are powers of an atom that stands for `p`.
Equal forms are equal functions. Forms that differ show nothing.
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterator
from fractions import Fraction
from functools import reduce
from typing import Any, NamedTuple

from tensorlab.checking.proofs.reals import signs
from tensorlab.checking.proofs.reals.polynomials import ONE, ZERO, Monomial, Number, Polynomial, monomial, product
from tensorlab.checking.proofs.reals.signs import ANY, NOT_NEGATIVE, NOT_ZERO, POSITIVE, Signs
from tensorlab.checking.proofs.work import spend


class Atom(NamedTuple):
    kind: str
    """`base` is its argument itself, `test` is 0 or 1, and `exp`, `log` and `max` are those functions."""
    argument: Any
    signs: Signs


class Algebra:
    """Makes forms, which are comparable with each other. The caller must keep each function within its domain."""

    def __init__(self) -> None:
        self.atoms: list[Atom] = []
        self.facts: dict[Polynomial, Signs] = {}
        """What is being assumed."""
        self._numbers: dict[tuple[str, Hashable], int] = {}

    def _number(self, kind: str, argument: Hashable, known: Signs = ANY) -> int:
        if (number := self._numbers.setdefault((kind, argument), len(self.atoms))) == len(self.atoms):
            self.atoms.append(Atom(kind, argument, known))
        return number

    def atom(self, kind: str, argument: Hashable, known: Signs = ANY) -> Polynomial:
        """The signs must hold whatever is assumed."""
        return Polynomial.of(1, [(self._number(kind, argument, known), 1)])

    def _lone(self, powers: Monomial, kind: str) -> Any:
        """The argument, if the monomial is just one atom of this kind."""
        match [*powers]:
            case [(number, 1)] if self.atoms[number].kind == kind:
                return self.atoms[number].argument
        return None

    # Signs.

    def assume(self, p: Polynomial, known: Signs) -> None:
        rest = self._split(p)[2]
        for each, implied in (rest, known), (-rest, signs.negated(known)):
            self.facts[each] = self.facts.get(each, ANY) & implied
        if known <= NOT_ZERO and len(rest) == 1:
            for number, _ in next(iter(rest.coefficients)):
                if (factor := self._value(number)) not in (rest, -rest):
                    self.assume(factor, NOT_ZERO)

    def signs(self, p: Polynomial) -> Signs:
        spend(len(p))
        each = (
            reduce(signs.times, [self._signs_of_power(*power) for power in powers], signs.sign_of(coefficient))
            for powers, coefficient in p.coefficients.items()
        )
        found = reduce(signs.plus, each, signs.ZERO)
        return found & self.facts.get(self._split(p)[2], ANY) if self.facts and len(found) > 1 else found

    def _value(self, number: int) -> Polynomial:
        atom = self.atoms[number]
        return atom.argument if atom.kind == "base" else Polynomial.of(1, [(number, 1)])

    def _signs_of_power(self, number: int, exponent: Number = 1) -> Signs:
        found = self.atoms[number].signs
        if self.facts and len(found) > 1:
            found &= self.facts.get(self._value(number), ANY)
        return (found if exponent % 2 == 1 else signs.squared(found)) & (NOT_ZERO if exponent < 0 else ANY)

    # Powers, exponentials and logarithms.

    def _split(self, p: Polynomial) -> tuple[Fraction, Monomial, Polynomial]:
        """A positive number, a monomial of atoms that are always positive, and the rest, which has `p`'s sign."""
        least = (p := self.reduced(p)).least_exponents().items()
        common = monomial(power for power in least if self.atoms[power[0]].signs == POSITIVE)
        if not common:
            return p.scale, common, p.scaled(1 / p.scale)
        scale, more, rest = self._split(p * Polynomial.of(1, [(atom, -exponent) for atom, exponent in common]))
        return scale, product(common, more), rest

    def _factors(self, p: Polynomial, known: Signs) -> Iterator[tuple[int, Number]]:
        """Powers of atoms whose product is `p`. Each atom has one of the known signs, which must be those of `p`."""
        scale, common, rest = self._split(p)
        yield from common
        for whole, side in (scale.numerator, 1), (scale.denominator, -1):
            for prime, count in _prime_factors(whole):
                yield self._number("base", Polynomial.of(prime), POSITIVE), side * count
        match [*rest.coefficients.items()]:
            case [(powers, 1)] if all(self._signs_of_power(number) <= known for number, _ in powers):
                yield from powers
            case [(powers, 1)] if [exponent for _, exponent in powers] == [1]:
                yield from powers
            case _:
                facts, self.facts = self.facts, {}
                always, self.facts = self.signs(rest), facts
                yield self._number("base", rest, always), 1

    def power(self, p: Polynomial, exponent: Number) -> Polynomial:
        """For a negative exponent `p` must not be zero, and for a fraction not negative."""
        if not p:
            return ZERO
        if exponent.denominator == 1 and len(p) == 1:
            ((powers, coefficient),) = p.coefficients.items()
            return Polynomial.of(Fraction(coefficient) ** int(exponent), [(a, e * exponent) for a, e in powers])
        factors = (Polynomial.of(1, [(atom, each * exponent)]) for atom, each in self._factors(p, NOT_NEGATIVE))
        return self.reduced(reduce(Polynomial.__mul__, factors, ONE))

    def exp(self, p: Polynomial) -> Polynomial:
        powers, result = [], ONE
        for each, coefficient in self.reduced(p).coefficients.items():
            if (number := self._lone(each, "log")) is not None and -_MAX_POWER <= coefficient <= _MAX_POWER:
                result *= Polynomial.of(1, [(number, coefficient)])
            else:
                powers.append((self._number("exp", each, POSITIVE), coefficient))
        return self.reduced(result) * Polynomial.of(1, powers)

    def log(self, p: Polynomial) -> Polynomial:
        def of_atom(number: int) -> Monomial:
            atom = self.atoms[number]
            return atom.argument if atom.kind == "exp" else monomial([(self._number("log", number), 1)])

        return Polynomial.sum((of_atom(number), exponent) for number, exponent in self._factors(p, POSITIVE))

    # Choices.

    def maximum(self, *candidates: Polynomial) -> Polynomial:
        """What all the candidates have in common is taken out, so `max(a + c, b + c)` is `max(a, b) + c`."""
        choices = [*dict.fromkeys(each for p in candidates for each in self._alternatives(self.reduced(p)))]
        occurring = dict.fromkeys(each for p in choices for each in p.coefficients)
        spend(len(occurring) * len(choices) // 8)
        common = Polynomial.sum((each, min([p.coefficients.get(each, 0) for p in choices])) for each in occurring)
        if len(choices) == 1:
            return common
        choices = [p - common for p in choices] if common else choices
        scale = max(p.scale for p in choices if p)
        if all(p.constant is not None for p in choices):
            return common + Polynomial.of(scale)
        return common + self.atom("max", frozenset(p.scaled(1 / scale) for p in choices)).scaled(scale)

    def _alternatives(self, p: Polynomial) -> list[Polynomial]:
        """Those of which `p` is the maximum."""
        match [(each, factor) for each, factor in p.coefficients.items() if self._lone(each, "max")]:
            case [(each, factor)] if factor > 0:
                rest = p - Polynomial({each: factor})
                return [choice.scaled(factor) + rest for choice in self._lone(each, "max")]
        return [p]

    def test(self, what: Hashable) -> Polynomial:
        """Either 0 or 1."""
        return self.atom("test", what, NOT_NEGATIVE)

    def is_negative(self, p: Polynomial) -> Polynomial:
        if (known := self.signs(p)) <= NOT_NEGATIVE or known.isdisjoint(NOT_NEGATIVE):
            return ZERO if known <= NOT_NEGATIVE else ONE
        return self.test(self._split(p)[2])

    def where(self, condition: Polynomial, a: Polynomial, b: Polynomial) -> Polynomial:
        """Where the two sides meet just as the condition changes, as in a ReLU, this is a maximum."""
        for test, chosen, other in (condition, a, b), (ONE - condition, b, a):
            p = self._lone(next(iter(test.coefficients)), "test") if [*test.coefficients.values()] == [1] else None
            if isinstance(p, Polynomial) and (gap := chosen - other):
                for factor in gap.scale, -gap.scale:
                    if gap == p.scaled(factor):
                        return other - self.maximum(-p, ZERO).scaled(factor)
        return b + condition * (a - b)

    # Comparing.

    def reduced(self, p: Polynomial) -> Polynomial:
        """Multiplies out the whole powers of bases, as in `sqrt(q)² = q`, and drops those of tests."""
        spend(len(p))
        for each, coefficient in [*p.coefficients.items()]:
            if all((expansion := self._expansion(number, exponent)) is None for number, exponent in each):
                continue
            parts = [self._expansion(*power) or Polynomial.of(1, [power]) for power in each]
            expansion = self.reduced(reduce(Polynomial.__mul__, parts, Polynomial.of(coefficient)))
            p = p + Polynomial({each: -coefficient}) + expansion
        return p

    def _expansion(self, number: int, exponent: Number) -> Polynomial | None:
        kind, argument, _ = self.atoms[number]
        if kind == "test" and exponent != 1:
            return self._value(number)
        if kind != "base" or not (whole := math.floor(exponent)) or (whole < 0 and argument.constant is None):
            return None
        spend(abs(whole))
        expanded = argument**whole if whole > 0 else Polynomial.of(Fraction(argument.constant) ** whole)
        return expanded * Polynomial.of(1, [(number, exponent - whole)])

    def is_zero(self, p: Polynomial) -> bool:
        """Clears the denominators, the outermost first. A base holds only atoms that were made before it."""
        while p := self.reduced(p):
            below = [(n, e) for n, e in p.least_exponents().items() if e < 0 and self.atoms[n].kind == "base"]
            if not below:
                return False
            number, exponent = max(below)
            p *= Polynomial.of(1, [(number, -math.floor(exponent))])
        return True


_MAX_POWER = 64


def _prime_factors(number: int) -> Iterator[tuple[int, int]]:
    """With their counts. What small primes do not divide passes for one."""
    for prime in range(2, 100):
        count = 0
        while number % prime == 0:
            number, count = number // prime, count + 1
        if count:
            yield prime, count
        if number == 1:
            return
    yield number, 1
