"""What `canonicalize` does to StableHLO. No rule adds an op, or changes a NaN, a zero's sign or a gradient."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tensorlab.dialects.stablehlo.dialect import ALL, kind_of, stablehlo
from tensorlab.dialects.stablehlo.sizes import is_static
from tensorlab.ir import Op, Value, single_number
from tensorlab.rewrite import PatternRule, Rewriter, rule

INTEGERS, REALS = "biu", "biuf"

# Each holds only for some kinds of element. A complex infinity times one has a NaN part.
IDENTITIES = [
    (REALS, "stablehlo.add(x, -0.0) -> x"),  # Not 0.0, which would turn -0.0 into 0.0.
    (REALS, "stablehlo.subtract(x, 0) -> x"),
    (REALS, "stablehlo.multiply(x, 1) -> x"),
    (REALS, "stablehlo.divide(x, 1) -> x"),
    (INTEGERS, "stablehlo.subtract(x, x) -> 0"),
    (INTEGERS, "stablehlo.multiply(x, 0) -> 0"),
    (INTEGERS, "stablehlo.and(x, 0) -> 0"),
    (INTEGERS, "stablehlo.and(x, x) -> x"),
    (INTEGERS, "stablehlo.or(x, 0) -> x"),
    (INTEGERS, "stablehlo.or(x, x) -> x"),
    (INTEGERS, "stablehlo.xor(x, 0) -> x"),
    (INTEGERS, "stablehlo.xor(x, x) -> 0"),
    ("bi", "stablehlo.and(x, -1) -> x"),
    (INTEGERS, "stablehlo.not(stablehlo.not(x)) -> x"),
    (INTEGERS, "stablehlo.shift_left(x, 0) -> x"),
    (INTEGERS, "stablehlo.shift_right_logical(x, 0) -> x"),
    (INTEGERS, "stablehlo.shift_right_arithmetic(x, 0) -> x"),
    (ALL, "stablehlo.negate(stablehlo.negate(x)) -> x"),
    (ALL, "stablehlo.select(True, x, y) -> x"),
    (ALL, "stablehlo.select(False, x, y) -> y"),
    (ALL, "stablehlo.select(p, x, x) -> x"),
]


def only_for(kinds: str, text: str) -> PatternRule:
    """A rule that fires only where the result has one of these kinds of element."""
    return rule(text, where=lambda op: kind_of(op.result.type) in kinds)


# A rule does not fire if it would change a type. So these fire just where the op does nothing.
UNCHANGED_TYPES = [
    rule(f"stablehlo.{name}(x) -> x") for name in ("convert", "bitcast_convert", "reshape", "concatenate", "real")
]


# Two sizes that are both written `?` need not be equal.
slice_of_everything = rule("stablehlo.slice(x) -> x", where=lambda op: is_static(op), name="slice_of_everything")

reverse_of_nothing = rule(
    "stablehlo.reverse(x, dimensions=dims) -> x", where=lambda dims: not len(dims), name="reverse_of_nothing"
)

dimensions_stay_in_place = rule(
    "stablehlo.transpose(x, permutation=dims) | stablehlo.broadcast_in_dim(x, broadcast_dimensions=dims) -> x",
    where=lambda dims: list(dims) == sorted(dims),
    name="dimensions_stay_in_place",
)


@rule("stablehlo.reshape(stablehlo.reshape(x))")
def merge_reshapes(x: Value, op: Op, builder: Rewriter) -> Any:
    return builder.stablehlo.reshape(x, results=op.result.type)


@rule("stablehlo.transpose(stablehlo.transpose(x, permutation=first), permutation=second)")
def merge_transposes(x: Value, first: Sequence[int], second: Sequence[int], builder: Rewriter) -> Any:
    return builder.stablehlo.transpose(x, permutation=[first[dim] for dim in second])


@rule(
    "stablehlo.broadcast_in_dim(stablehlo.broadcast_in_dim(x, broadcast_dimensions=first), broadcast_dimensions=second)"
)
def merge_broadcasts(x: Value, first: Sequence[int], second: Sequence[int], op: Op, builder: Rewriter) -> Any:
    dims = [second[dim] for dim in first]
    return builder.stablehlo.broadcast_in_dim(x, broadcast_dimensions=dims, results=op.result.type)


@rule("stablehlo.case")
def constant_case(op: Op, builder: Rewriter) -> tuple[Value, ...] | None:
    index = single_number(builder.constant_of(op["index"]))
    return None if index is None else builder.inline(op.regions[index if 0 <= index < len(op.regions) else -1].entry)


@rule("stablehlo.if")
def constant_if(op: Op, builder: Rewriter) -> tuple[Value, ...] | None:
    holds = single_number(builder.constant_of(op["pred"]))
    return None if holds is None else builder.inline(op["true_branch" if holds else "false_branch"].entry)


stablehlo.rules += [
    *(only_for(kinds, text) for kinds, text in IDENTITIES),
    *UNCHANGED_TYPES,
    slice_of_everything,
    reverse_of_nothing,
    dimensions_stay_in_place,
    merge_reshapes,
    merge_transposes,
    merge_broadcasts,
    constant_case,
    constant_if,
]
