"""Poison in arrays of terms, by the rules of `backends/reference/poison.py`."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from tensorlab.backends.program import Step
from tensorlab.checking.proofs.symbolic import Symbolic, any_term, array_of, mapped
from tensorlab.checking.proofs.terms import BOOL, poison, split_poison
from tensorlab.ir import UnsupportedError
from tensorlab.ir.machine import Array


def _has_poison(value: Array) -> bool:
    return type(value) is Symbolic and any(term.op == "poison" for term in value.terms.flat)


def bare(value: Array) -> Array:
    return mapped(lambda term: split_poison(term)[1], value, dtype=value.dtype) if _has_poison(value) else value


def poison_of(value: Array) -> Array:
    """Which elements are poison."""
    if not _has_poison(value):
        return np.broadcast_to(False, np.shape(value))
    return mapped(lambda term: split_poison(term)[0], value, dtype=BOOL)


def poisoned(value: Array, condition: Array) -> Array:
    """Element by element if the two are of one shape, otherwise all over."""
    if not isinstance(value, Symbolic | np.ndarray | np.generic):
        raise UnsupportedError("may give poison that is not a number, which a proof cannot follow.")
    condition = condition if np.shape(condition) == value.shape else array_of(any_term(condition), BOOL)
    return mapped(poison, condition, value, dtype=value.dtype)


def inherited(step: Step, operands: Sequence[Array]) -> list[Array]:
    """The conditions under which an op's results get poison from its operands."""
    masks = [poison_of(operand) for operand in operands if _has_poison(operand)]
    return masks if "elementwise" in step.traits else [array_of(any_term(mask), BOOL) for mask in masks]
