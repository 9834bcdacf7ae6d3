"""A normal form for one element of a tensor: a sum of products of powers of atoms.

Formulas with the same form are equal over the real numbers wherever both are defined, up to the rounding of their
constants. The converse does not hold: an identity that is not written here only costs a match.
"""

from __future__ import annotations

import math
from bisect import bisect
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

Index = int | None
"""The name of an index variable, or `None` along an axis of size 1."""

_MAX_PRODUCTS = 4096
_MAX_EXPANDED_POWER = 8
_CANCELLED = 1e-12
"""A sum this much smaller than its terms is what double precision leaves of zero."""
_ODD = frozenset(["erf", "tanh"])


class TooLarge(Exception):
    """The formula would have too many terms, or a coefficient that no float can hold."""


@dataclass(frozen=True, eq=False)
class Atom:
    """What is not a sum or a product: an element of an array, a function's value, or a sum over an index."""

    name: str
    args: tuple[Form, ...]
    indices: tuple[Index, ...]
    detail: Any
    """Whatever else tells it from others. For a sum, its index and its length."""
    free: frozenset[Index]
    order: int


Product = tuple[tuple[Atom, float], ...]
"""Atoms in their order, each with its power."""
Form = tuple[tuple[Product, float], ...]
"""Products in their order, each with its coefficient."""


def number(value: float) -> Form:
    return (((), value),) if value else ()


def value_of(form: Form) -> float | None:
    """The number that it is, if it is one."""
    return 0.0 if not form else form[0][1] if len(form) == 1 and not form[0][0] else None


def atom_of(form: Form, name: str, power: float = 1) -> Atom | None:
    """The atom of this name that it is a power of, if it is nothing more."""
    match form:
        case ((((atom, found),), 1),) if (atom.name, found) == (name, power):
            return atom
    return None


def add(*forms: Form) -> Form:
    return _collected(term for form in forms for term in form)


def subtract(a: Form, b: Form) -> Form:
    return add(a, scaled(b, -1))


def scaled(form: Form, factor: float) -> Form:
    return _collected((product, coefficient * factor) for product, coefficient in form)


def multiply(a: Form, b: Form) -> Form:
    if len(a) * len(b) > _MAX_PRODUCTS:
        raise TooLarge
    return _collected((_product([*p, *q]), c * d) for p, c in a for q, d in b)


def _summed(pairs: Iterable[tuple[Any, float]]) -> dict[Any, float]:
    totals: dict[Any, float] = {}
    for key, amount in pairs:
        total = totals.get(key, 0.0) + amount
        if not math.isfinite(total):
            raise TooLarge
        totals[key] = total if abs(total) > _CANCELLED * abs(amount) else 0.0
    return {key: total for key, total in totals.items() if total}


def _product(factors: Iterable[tuple[Atom, float]]) -> Product:
    return tuple(sorted(_summed(factors).items(), key=lambda factor: factor[0].order))


def _collected(terms: Iterable[tuple[Product, float]]) -> Form:
    return tuple(sorted(_summed(terms).items(), key=lambda term: [(atom.order, power) for atom, power in term[0]]))


class Algebra:
    """Makes each atom once, so that forms compare with `==`. Numbers within the tolerance count as the first seen."""

    def __init__(self, tolerance: float) -> None:
        self.tolerance = tolerance
        self._atoms: dict[Hashable, Atom] = {}
        self._numbers = [1.0]

    def rounded(self, form: Form) -> Form:
        return tuple((product, self._nearest(coefficient)) for product, coefficient in form)

    def _nearest(self, value: float) -> float:
        size = abs(value)
        at = bisect(self._numbers, size)
        near = min(self._numbers[max(at - 1, 0) : at + 1], key=lambda seen: abs(seen - size))
        if math.isclose(near, size, rel_tol=self.tolerance):
            return math.copysign(near, value)
        self._numbers.insert(at, size)
        return value

    def atom(self, name: str, *args: Form, indices: tuple[Index, ...] = (), detail: Hashable = None) -> Form:
        if name in _ODD and args[0] and args[0][0][1] < 0:
            return scaled(self.atom(name, scaled(args[0], -1)), -1)
        key = name, tuple(map(self.rounded, args)), indices, detail
        if key not in self._atoms:
            inner = [atom.free for arg in args for product, _ in arg for atom, _ in product]
            bound = {detail[0]} if name == "sum" and isinstance(detail, tuple) else set()
            self._atoms[key] = Atom(*key, frozenset(indices).union(*inner) - bound, len(self._atoms))
        return ((((self._atoms[key], 1.0),), 1.0),)

    def symmetric(self, name: str, a: Form, b: Form, detail: Hashable = None) -> Form:
        def order(form: Form) -> object:
            return [([(atom.order, power) for atom, power in product], c) for product, c in self.rounded(form)]

        return self.atom(name, *sorted([a, b], key=order), detail=detail)  # type: ignore[arg-type]

    def constant(self, value: float) -> Form:
        """An infinity or a NaN is an atom, since it does not obey the laws of sums."""
        return number(value) if math.isfinite(value) else self.atom(str(value))

    def power(self, base: Form, exponent: float) -> Form:
        is_whole = exponent % 1 == 0
        if len(base) == 1 and (is_whole or (value_of(base) or 0) > 0):
            ((product, coefficient),) = base
            try:
                return ((_product((atom, power * exponent) for atom, power in product), coefficient**exponent),)
            except OverflowError:
                raise TooLarge from None
        if is_whole and 0 <= exponent <= _MAX_EXPANDED_POWER:
            return multiply(base, self.power(base, exponent - 1)) if exponent else number(1)
        return _raised(self.atom("", base), exponent)

    def exp(self, form: Form, factors: Mapping[Product, Form]) -> Form:
        """exp(a + 2b) is exp(a) exp(b)², so the shift in a softmax cancels. Some terms' `factors` are given."""
        result = number(1)
        for product, coefficient in self.rounded(form):
            given = factors.get(product)
            factor = _raised(self.atom("exp", ((product, 1.0),)), coefficient) if given is None else given
            result = multiply(result, factor)
        return result

    def sum(self, form: Form, index: int, length: int) -> Form:
        """Whatever does not depend on the index moves out."""
        terms = []
        for product, coefficient in form:
            inside = tuple(factor for factor in product if index in factor[0].free)
            outside = tuple(factor for factor in product if index not in factor[0].free)
            total = self.atom("sum", ((inside, 1.0),), detail=(index, length)) if inside else number(length)
            terms.append(multiply(((outside, coefficient),), total))
        return add(*terms)

    def maximum(self, a: Form, b: Form) -> Form:
        for bound, other in (a, b), (b, a):
            if atom_of(bound, "-inf") or (not bound and self._is_variance(other)):
                return other
        return self.symmetric("max", a, b)

    def _is_variance(self, form: Form) -> bool:
        """mean(x²) - mean(x)² is never negative. Flax clamps it against rounding."""
        if len(form) != 2:
            return False
        (squared, b), (squares, a) = sorted(form, key=lambda term: term[1])
        of_x, of_squares = atom_of(((squared, 1),), "sum", 2), atom_of(((squares, 1),), "sum")
        if not (of_x and of_squares and of_x.detail == of_squares.detail):
            return False
        is_square = multiply(of_x.args[0], of_x.args[0]) == of_squares.args[0]
        return is_square and a > 0 and -b * of_x.detail[1] <= a * (1 + self.tolerance)

    def select(self, condition: Form, a: Form, b: Form) -> Form:
        """A condition is 0 or 1. A choice by the sign of `a - b`, as in a ReLU, is a maximum or a minimum."""
        if (known := value_of(condition)) is not None:
            return a if known else b
        if not condition[0][0]:  # It is 1 - c.
            return self.select(subtract(number(1), condition), b, a)
        test, gap = atom_of(condition, "positive") or atom_of(condition, "nonnegative"), subtract(a, b)
        if test and test.args[0] and gap:
            ratio = gap[0][1] / test.args[0][0][1]
            if self.rounded(scaled(gap, 1 / ratio)) == test.args[0]:
                return self.maximum(a, b) if ratio > 0 else self.symmetric("min", a, b)
        return self.atom("where", condition, a, b)


def _raised(atom: Form, exponent: float) -> Form:
    return ((((atom[0][0][0][0], exponent),), 1.0),)


def spelled(form: Form, names: Mapping[Any, str]) -> str:
    """As a person would write it, without indices. `names` are those of the arguments."""

    def factor(atom: Atom, power: float) -> str:
        args = ", ".join(spelled(arg, names) for arg in atom.args)
        text = names[atom.detail] if atom.name == "argument" else f"{atom.name}({args})" if atom.args else atom.name
        return text if power == 1 else f"{text}^{power:.7g}"

    terms = sorted((sorted(factor(*each) for each in product), coefficient) for product, coefficient in form)
    texts = [" ".join([f"{c:.7g}"] * (c != 1 or not factors) + factors) for factors, c in terms]
    return " + ".join(texts).replace("+ -", "- ") or "0"
