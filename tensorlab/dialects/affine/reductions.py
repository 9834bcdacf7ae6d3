"""The ways in which an `affine.parallel` combines the values that its trips yield."""

from __future__ import annotations

from collections.abc import Callable
from math import inf
from typing import Any, NamedTuple

from tensorlab.ir import Builder, IntegerType, Location, Op, Region, Type, TypeConstraint, Value, as_constraint, op_decl


class Reduction(NamedTuple):
    op: str | None
    """The op that combines two values. Without one, the later value wins."""
    takes: TypeConstraint
    identity: Callable[[Any], Any]
    """The result of no trips, for a type."""

    def region(self, type: Type, end: str, location: Location) -> Region:
        """A region that combines its two arguments, and ends with this terminator."""
        builder = Builder(location)

        def combine(total: Value, value: Value) -> Value:
            if self.op is None:
                return value
            return builder.add(Op(op_decl(self.op), (total, value), (Value(type),), location=location)).result

        return builder.region([type, type], combine, end)


def _integers(description: str, sign: str) -> TypeConstraint:
    return TypeConstraint(description, lambda type: isinstance(type, IntegerType) and type.sign == sign)


def _all_ones(type: IntegerType) -> int:
    return (1 << type.width) - 1 if type.sign == "u" or type.width == 1 else -1


_FLOAT, _INTEGER = as_constraint("float"), as_constraint("integer")
_SIGNED, _UNSIGNED = _integers("a signed integer", "s"), _integers("an unsigned integer", "u")

REDUCTIONS: dict[str, Reduction | None] = {
    "addf": Reduction("arith.addf", _FLOAT, lambda type: 0.0),
    "addi": Reduction("arith.addi", _INTEGER, lambda type: 0),
    "andi": Reduction("arith.andi", _INTEGER, _all_ones),
    "assign": Reduction(None, as_constraint("any"), lambda type: 0),
    "maximumf": Reduction("arith.maximumf", _FLOAT, lambda type: -inf),
    "maxnumf": None,
    "maxs": Reduction("arith.maxsi", _SIGNED, lambda type: -(1 << type.width) // 2),
    "maxu": Reduction("arith.maxui", _UNSIGNED, lambda type: 0),
    "minimumf": Reduction("arith.minimumf", _FLOAT, lambda type: inf),
    "minnumf": None,
    "mins": Reduction("arith.minsi", _SIGNED, lambda type: (1 << type.width) // 2 - 1),
    "minu": Reduction("arith.minui", _UNSIGNED, _all_ones),
    "mulf": Reduction("arith.mulf", _FLOAT, lambda type: 1.0),
    "muli": Reduction("arith.muli", _INTEGER, lambda type: 1),
    "ori": Reduction("arith.ori", _INTEGER, lambda type: 0),
    "xori": None,
}
"""In the order in which MLIR numbers them. It has names for three that it accepts for no type."""


def reductions_of(op: Op) -> list[tuple[Reduction, Type]]:
    """The reduction and the type of each result of a valid `affine.parallel`."""
    reductions = filter(None, map(REDUCTIONS.get, op["reductions"]))
    return [(reduction, result.type) for reduction, result in zip(reductions, op.results, strict=True)]
