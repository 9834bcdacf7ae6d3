"""Fourier-Motzkin elimination, which finds that linear inequalities contradict each other.

It is quick and never wrong, but it does not find some contradictions among integers that isl would.
"""

from __future__ import annotations

from collections.abc import Iterable
from itertools import product
from math import gcd

from tensorlab.ir.linear import Linear, T, combination

_MAX_ROWS = 200
"""Elimination can square the number of inequalities at each step, so it gives up beyond this."""


def is_impossible(nonnegative: Iterable[Linear[T]]) -> bool:
    """Whether the forms surely cannot all be at least zero."""
    rows = list(map(_tightened, nonnegative))
    while len(rows) <= _MAX_ROWS:
        if any(offset < 0 for terms, offset in rows if not terms):
            return True
        signs: dict[T, list[int]] = {}
        for term, scale in (pair for terms, _ in rows for pair in terms.items()):
            signs.setdefault(term, [0, 0])[scale > 0] += 1
        if not signs:
            break
        gone = min(signs, key=lambda term: signs[term][0] * signs[term][1])
        lower, upper = ([row for row in rows if sign * row.terms.get(gone, 0) > 0] for sign in (1, -1))
        rows = [row for row in rows if row.terms and gone not in row.terms]
        for low, high in product(lower, upper):
            rows.append(_tightened(combination([(low, -high.terms[gone]), (high, low.terms[gone])])))
        rows.sort(key=lambda row: -row.constant)  # Of the rows with the same terms, only the tightest counts.
        rows = list({frozenset(row.terms.items()): row for row in rows}.values())
    return False


def _tightened(row: Linear[T]) -> Linear[T]:
    """Among integers, `2 * x - 1 >= 0` means `x - 1 >= 0`."""
    if (common := gcd(*row.terms.values())) <= 1:
        return row
    return Linear({term: scale // common for term, scale in row.terms.items()}, row.constant // common)
