"""Whether the formulas of a window are equal, given the kinds of number that its leaves may hold."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping

import ml_dtypes

from tensorlab.checking.proofs.reals.extended import Extended, is_float, sure_to_be
from tensorlab.checking.proofs.reals.ranges import Range, range_of_term
from tensorlab.checking.proofs.refinement import unequal
from tensorlab.checking.proofs.solving.solver import Solver
from tensorlab.checking.proofs.solving.sweeping import Pair
from tensorlab.checking.proofs.terms import Term, apply, difference, rebuilt, subterms, translate, unknown
from tensorlab.checking.proofs.work import LimitError

_MAX_TERMS = 40
"""The most that the solver is given for one element."""


def are_equal_exactly(pairs: list[Pair], solver: Solver) -> bool:
    _refuse_if_large(pair for pair in pairs if pair[0] is not pair[1] and is_float(pair[0]))
    return _are_equal(unequal(pairs, solver), solver)


def are_equal_in_range(pairs: list[Pair], inputs: Mapping[Term, Range], is_result: bool, solver: Solver) -> bool:
    """A normal form shows only that the second is equal to the first where that is finite.

    That is enough for a result. But a later op can make a number of an infinity, and another number or a NaN of what
    the other program has in its place. So before the end both must be finite together, and never infinite, or else the
    solver, which knows infinities, must decide.
    """
    ranges = dict(inputs)
    is_bounded = is_result or not any(translate(x, range_of_term, ranges) & Range.INFINITE for p in pairs for x in p)
    directions = [pairs] if is_result else [pairs, [(b, a) for a, b in pairs]]
    are_real = is_bounded and all(_shows_specials(*pair, inputs) for each in directions for pair in each)
    done = {x: _within(x, kinds & Range.REAL if are_real else kinds) for x, kinds in inputs.items() if is_float(x)}
    for each in directions:
        each = [(translate(a, rebuilt, done), translate(b, rebuilt, done)) for a, b in each]
        if not _are_equal(unequal(each, solver) if is_bounded else each, solver):
            return False
    return True


def _shows_specials(a: Term, b: Term, inputs: Mapping[Term, Range]) -> bool:
    """Whether the first is finite only if all that either reads is. If so, the inputs may be taken for real numbers."""
    specials = [term for term in subterms([a, b]) if inputs.get(term, Range.REAL) not in Range.REAL]
    simplified = Extended().simplified(a) if specials else a
    finite, not_nan = sure_to_be(simplified, finite=True), sure_to_be(simplified, finite=False)
    return all(term in (finite if inputs[term] & Range.INFINITE else not_nan) for term in specials)


def _within(x: Term, kinds: Range) -> Term:
    """A formula in real unknowns that can be any number of these kinds, and few others."""
    other = unknown((x.value, "other"), x.dtype)
    if kinds & Range.INFINITE:
        return apply("divide", x, other)
    if kinds & Range.NAN:
        return apply("multiply", _within(x, kinds & Range.REAL), apply("divide", other, other))
    return x if kinds & Range.NEGATIVE else apply("absolute" if kinds & Range.ZERO else "exp", x)


def _are_equal(pairs: list[Pair], solver: Solver) -> bool:
    _refuse_if_large(pairs)
    return not any(solver.may_hold([difference(*pair)]) for pair in pairs)


def _refuse_if_large(pairs: Iterable[Pair]) -> None:
    if any(len([*subterms(pair)]) > _MAX_TERMS for pair in pairs):
        raise LimitError("the solver would get too many terms.")


def are_far_apart(a: Term, b: Term) -> bool:
    """Of two constants. That saves looking for a proof."""
    x, y = float(a.value), float(b.value)
    return abs(x - y) > (abs(x) + abs(y) + 1) * (math.sqrt(ml_dtypes.finfo(a.dtype).eps) if is_float(a) else 0)
