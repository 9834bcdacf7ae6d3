"""Sweeping, as in the checking of circuits: inner terms are proved equal first, which keeps each question small.

z3 cannot show that `f(x / 2)` is `f(x * 0.5)` for a large `f` of IEEE floats. But it can show that of their arguments.
The same goes for a long chain of integer ops, such as a hash function, in which every round was rewritten.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from heapq import nsmallest

import numpy as np

from tensorlab.checking.proofs.solving.solver import Solver
from tensorlab.checking.proofs.terms import Term, constant, difference, rebuilt, subterms, translate, unknown
from tensorlab.checking.proofs.work import MAX_EFFORT, LimitError, limited, spend

Pair = tuple[Term, Term]
Height = Callable[[Term], int]
"""The length of the longest path from a term to a leaf."""

_FEW_TERMS, _LOCAL_TERMS, _TRIES = 12, 20, 4


def swept(
    pairs: Sequence[Pair], solver: Solver, signature: Callable[[Term], Hashable], is_local: bool = False
) -> list[Pair]:
    """The pairs that still differ, once each term that only one side has is merged with an earlier one like it.

    Terms are alike if they have one `signature`, such as their values for some inputs. The nearest in height is tried.
    A sweep that `is_local` tries a few, but only where the two are small apart from what they share.
    """
    first, second = ([*subterms(pair[side] for pair in pairs)] for side in (0, 1))
    shared = {*first}.intersection(second)
    alike = defaultdict[Hashable, list[Term]](list)
    for term in filter(shared.__contains__, first):
        alike[signature(term)].append(term)
    height: Height = partial(translate, rule=lambda _, *below: 1 + max(below, default=0), done={})

    def merged(term: Term, *args: Term) -> Term:
        others = alike[signature(term := rebuilt(term, *args))]
        if term in others:
            return term
        spend(len(others) // 16)
        for other in nsmallest(_TRIES if is_local else 1, others, key=lambda other: abs(height(other) - height(term))):
            a, b = _local(other, term, height)
            if is_local and _size([(a, b)]) > _LOCAL_TERMS:
                continue
            if signature(a) == signature(b) and not solver.may_hold([difference(a, b)]):
                return other
        others.append(term)
        return term

    done = {term: term for term in shared}
    return [(a, b) for a, b in ([translate(each, merged, done) for each in pair] for pair in pairs) if a is not b]


def swept_integers(pairs: list[Pair]) -> list[Pair]:
    """The solver often does without this, so it has its own allowance of work, and may give up."""
    if _size(pairs) <= _FEW_TERMS:
        return pairs
    solver, done = Solver(is_strict=True, effort=MAX_EFFORT // 10), dict[Term, Term]()
    scrambled = partial(translate, rule=_scrambled, done=done)

    def signature(term: Term) -> Hashable:
        return solver.guess(term), scrambled(term)

    if any(signature(a) != signature(b) for a, b in pairs):
        return pairs
    try:
        with limited():
            return swept(pairs, solver, signature, is_local=True)
    except LimitError:
        return pairs


def _size(pairs: Sequence[Pair]) -> int:
    return sum(1 for _ in subterms(term for pair in pairs for term in pair))


def _scrambled(term: Term, *args: Term) -> Term:
    """Its value for arbitrary inputs that use all their bits. On small ones, too many terms would be alike."""
    if (known := rebuilt(term, *args)).op == "constant":
        return known
    return constant(np.array(known.digest).astype(term.dtype))


def _local(a: Term, b: Term, height: Height) -> Pair:
    """With a new unknown for each term that they share."""
    opaque = {term: unknown(("shared", at), term.dtype) for at, term in enumerate(_shared(a, b, height))}
    return translate(a, rebuilt, opaque), translate(b, rebuilt, opaque)


def _shared(a: Term, b: Term, height: Height) -> list[Term]:
    """The terms that both reach, as far down as either has one of its own, so that a long chain is not walked whole."""
    found, reached_by = [], {root: {root} for root in (a, b) if root.args}
    while any(len(roots) == 1 for roots in reached_by.values()):
        spend(1 + len(reached_by) // 16)
        roots = reached_by.pop(term := max(reached_by, key=height))  # Nothing that is left can reach it.
        found += [term] * (len(roots) == 2)
        for arg in term.args:
            if arg.args:
                reached_by.setdefault(arg, set()).update(roots)
    return [*found, *reached_by]
