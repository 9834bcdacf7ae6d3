"""Sweeping, as in the checking of circuits: inner terms are proved equal first, which keeps each question small.

z3 cannot show that `f(x / 2)` is `f(x * 0.5)` for a large `f` of IEEE floats. But it can show that of their arguments.
"""

from __future__ import annotations

from collections.abc import Sequence

from tensorlab.checking.proofs.solving.solver import Solver
from tensorlab.checking.proofs.terms import Term, difference, rebuilt, subterms, translate, unknown
from tensorlab.checking.proofs.work import spend

Pair = tuple[Term, Term]


def swept(pairs: Sequence[Pair], solver: Solver) -> list[Pair]:
    """The pairs that still differ, once each term that only one side has is merged with an earlier one like it."""
    first, second = ([*subterms(pair[side] for pair in pairs)] for side in (0, 1))
    shared = {*first}.intersection(second)
    by_guess = {solver.guess(term): term for term in reversed(first) if term in shared}

    def merged(term: Term, *args: Term) -> Term:
        like = by_guess.setdefault(solver.guess(term := rebuilt(term, *args)), term)
        return like if like is term or _are_equal(like, term, solver) else term

    done = {term: term for term in shared}
    return [(a, b) for a, b in ([translate(each, merged, done) for each in pair] for pair in pairs) if a is not b]


def _are_equal(a: Term, b: Term, solver: Solver) -> bool:
    """Whatever the values of the terms that they share."""
    shared = {*subterms([a])}.intersection(terms := [*subterms([b])])
    spend(len(terms) // 4)
    opaque = {
        term: unknown(("shared", at), term.dtype) for at, term in enumerate(terms) if term in shared and term.args
    }
    a, b = (translate(each, rebuilt, opaque) for each in (a, b))
    return not solver.may_hold([difference(a, b)])
