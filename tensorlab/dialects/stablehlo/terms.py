"""The small function in a region of `reduce`, `scatter` or `sort`, spelled so that a usual one can be recognised.

It is spelled as nested tuples: `("add", 0, 1)` adds its two arguments.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tensorlab.dialects.stablehlo.dialect import kind_of
from tensorlab.ir import Block, Op, Value, array_of, constant_of
from tensorlab.ir.machine import Array

Term = Any
"""An argument's position, a constant as text, or an op's name followed by the terms of its operands."""


def spelled(block: Block, captured: Mapping[Value, Array]) -> list[Term]:
    """What a region returns, given the values that it takes from outside. Empty if it may also have effects."""
    terms: dict[Value, Term] = {value: _constant_term(known) for value, known in captured.items()}
    terms.update((arg, position) for position, arg in enumerate(block.args))
    for op in block.ops[:-1]:
        if "pure" not in op.decl.traits or len(op.results) != 1:
            return []
        if (constant := constant_of(op)) is not None:
            terms[op.result] = _constant_term(array_of(constant))
        else:
            terms[op.result] = (_label(op), *(terms[operand] for operand in op.operands))
    return [terms[value] for value in block.terminator.operands]


def _constant_term(value: Array) -> str:
    return repr(value.item()) if isinstance(value, np.ndarray | np.generic) and not value.ndim else "?"


def _label(op: Op) -> str:
    if op.name != "stablehlo.compare":
        return op.name.removeprefix("stablehlo.")
    return str(op["comparison_direction"]) + (" TOTALORDER" if op["compare_type"] == "TOTALORDER" else "")


def key_count(sort: Op, comparator: Sequence[Term]) -> int | None:
    """By how many of its first operands an op sorts, if it does so in NumPy's order."""
    counts = range(1, len(sort.operands) + 1)
    return next((count for count in counts if comparator == [_ascending(sort.operands[:count])]), None)


def _ascending(keys: Sequence[Value]) -> Term:
    """The comparator that `lax.sort` emits for these keys: the first that differs decides."""
    comparisons = []
    for position, key in enumerate(keys):
        pair, kind = (2 * position, 2 * position + 1), kind_of(key.type)
        if kind in "fc":
            parts = [[(part, x) for x in pair] for part in ("real", "imag")] if kind == "c" else [pair]
            comparisons += [(" TOTALORDER", *map(_one_zero_and_one_nan, part)) for part in parts]
        else:
            comparisons.append(("", *pair))
    term: Term = None
    for order, a, b in reversed(comparisons):
        less = (f"LT{order}", a, b)
        term = ("or", less, ("and", (f"EQ{order}", a, b), term)) if term else less
    return term


def _one_zero_and_one_nan(x: Term) -> Term:
    return "select", ("NE", x, x), "nan", ("select", ("EQ", x, "0.0"), "0.0", x)
