"""A weaker normal form, which also holds at poles: `x / y / 2` is `x / (2 * y)` even where `y` is zero.

With infinities, NaN and the two zeros, sums and products may still be regrouped and reordered, and a positive number
may be multiplied out. But nothing cancels, since `x / x` and `x - x` may be NaN.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable
from contextlib import suppress
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from tensorlab.checking.proofs.reals.extended import SMOOTH, is_float
from tensorlab.checking.proofs.reals.forms import real_value
from tensorlab.checking.proofs.terms import Term, translate
from tensorlab.checking.proofs.work import LimitError, limited, spend

_MAX_WORK = 5_000
_OF_VALUES = SMOOTH | {"sqrt", "exp", "log", "absolute", "where", "astype", "equal", "less", "less_equal", "invert"}
"""They read no bits, so equal arguments give equal results."""

Powers = frozenset[tuple[int, int]]
"""How often each atom is a factor. Atom `-n` is the inverse of atom `n`."""


class _Product(NamedTuple):
    scale: Fraction
    """Never zero."""
    powers: Powers = frozenset()


def are_regrouped(pairs: Iterable[tuple[Term, Term]]) -> bool:
    """Whether the two of each pair, as `Extended` simplifies them, are shown to be equal for all inputs."""
    form, done = _Forms().form, dict[Term, _Product]()
    with suppress(LimitError), limited(_MAX_WORK):
        return all(translate(a, form, done) == translate(b, form, done) for a, b in pairs)
    return False


class _Forms:
    def __init__(self) -> None:
        self._atoms: dict[Hashable, Powers] = {}
        self._sums: dict[Powers, frozenset[_Product]] = {}

    def form(self, term: Term, *args: _Product) -> _Product:
        spend(1 + sum(len(x.powers) + sum(map(int.bit_length, x.scale.as_integer_ratio())) // 64 for x in args))
        match term.op, args:
            case op, _ if op in _OF_VALUES:
                return self._atom((op, term.dtype, args))
            case _ if not is_float(term):
                pass
            case "constant", _ if np.isfinite(term.value) and term.value != 0:
                return _Product(real_value(term.value))
            case "negative", (x,):
                return _negated(x)
            case "inverse", (x,):
                return _Product(1 / x.scale, frozenset((-atom, count) for atom, count in x.powers))
            case "multiply", (x, y):
                powers = Counter(dict(x.powers)) + Counter(dict(y.powers))
                return _Product(x.scale * y.scale, frozenset(powers.items()))
            case "add" | "subtract", (x, y):
                return self._sum([*self._summands(x), *self._summands(y if term.op == "add" else _negated(y))])
            case "maximum" | "minimum", _:
                return self._atom((term.op, frozenset(args)))
        return self._atom(term)

    def _atom(self, what: Hashable) -> _Product:
        return _Product(Fraction(1), self._atoms.setdefault(what, frozenset([(len(self._atoms) + 1, 1)])))

    def _summands(self, x: _Product) -> list[_Product]:
        """A minus stays outside, since `-(a - a)` and `a - a` are different zeros."""
        if x.scale < 0 or x.powers not in self._sums:
            return [x]
        return [_Product(x.scale * scale, powers) for scale, powers in self._sums[x.powers]]

    def _sum(self, summands: list[_Product]) -> _Product:
        spend(len(summands))
        totals = defaultdict[tuple[Powers, bool], Fraction](Fraction)
        for scale, powers in summands:
            totals[powers, scale > 0] += scale
        parts = [_Product(scale, powers) for (powers, _), scale in totals.items()]
        if len(parts) == 1:
            return parts[0]
        largest = max(abs(part.scale) for part in parts)
        scaled = frozenset(_Product(scale / largest, powers) for scale, powers in parts)
        self._sums[powers := self._atom(scaled).powers] = scaled
        return _Product(largest, powers)


def _negated(x: _Product) -> _Product:
    return x._replace(scale=-x.scale)
