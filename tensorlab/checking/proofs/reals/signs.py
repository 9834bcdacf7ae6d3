"""The rule of signs: whether a real number may be negative, zero or positive."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import cache
from typing import Any, TypeAlias

from tensorlab.checking.proofs.terms import Term

Signs: TypeAlias = frozenset[int]
"""Some of -1, 0 and 1."""

ZERO, POSITIVE, NOT_NEGATIVE = frozenset([0]), frozenset([1]), frozenset([0, 1])
NOT_ZERO, ANY = frozenset([-1, 1]), frozenset([-1, 0, 1])

DOMAINS = {"inverse": NOT_ZERO, "sqrt": NOT_NEGATIVE, "log": POSITIVE}


def sign_of(number: Any) -> Signs:
    return frozenset([int(number > 0) - int(number < 0)])


def _lifted(function: Callable[[int, int], Iterable[int]]) -> Callable[[Signs, Signs], Signs]:
    return cache(lambda a, b: frozenset(sign for x in a for y in b for sign in function(x, y)))


plus = _lifted(lambda x, y: ANY if x * y < 0 else [x or y])
times = _lifted(lambda x, y: [x * y])


def negated(signs: Signs) -> Signs:
    return times(signs, frozenset([-1]))


def squared(signs: Signs) -> Signs:
    return frozenset(map(abs, signs))


_RULES: dict[str, Callable[..., Signs]] = {
    "add": plus,
    "subtract": lambda a, b: plus(a, negated(b)),
    "multiply": times,
    "negative": negated,
    "absolute": squared,
    "inverse": lambda x: x & NOT_ZERO,
    "sqrt": lambda x: x & NOT_NEGATIVE,
    "exp": lambda x: POSITIVE,
    "maximum": _lifted(lambda x, y: [max(x, y)]),
    "minimum": _lifted(lambda x, y: [min(x, y)]),
    "where": lambda condition, a, b: a | b,
    "astype": lambda x: x,
    "narrow": lambda x: x,
}


def signs_of(term: Term, *args: Signs) -> Signs:
    """Given that the term and its arguments are real numbers. Nothing is said of an integer, which may wrap."""
    if term.op == "constant":
        return sign_of(term.value)
    if term.dtype.kind in "biu":
        return ANY if term.dtype.kind == "i" else NOT_NEGATIVE
    if term.op == "multiply" and term.args[0] is term.args[1]:
        return squared(args[0])
    return _RULES[term.op](*args) if term.op in _RULES else ANY
