"""The ways in which an `affine.parallel` combines the values that its iterations yield."""

from __future__ import annotations

from typing import NamedTuple

from tensorlab.dialects._reductions import KINDS, Kind
from tensorlab.ir import Builder, IntegerType, Location, Op, Region, Type, TypeConstraint, Value, as_constraint, op_decl


class Reduction(NamedTuple):
    """One of MLIR's names, which says both the kind and the types that it takes."""

    kind: Kind | None
    """Without one, the later value wins."""
    takes: TypeConstraint

    def identity(self, type: Type) -> float:
        """The result of no iterations."""
        return self.kind.identity(type) if self.kind else 0

    def region(self, type: Type, end: str, location: Location) -> Region:
        """A region that combines its two arguments, and ends with this terminator."""
        builder = Builder(location)

        def combine(total: Value, value: Value) -> Value:
            if self.kind is None:
                return value
            name = str(self.kind.float_op if self.takes is _FLOAT else self.kind.integer_op)
            decl = op_decl(name.replace("si", "ui") if self.takes is _UNSIGNED else name)
            return builder.add(Op(decl, (total, value), (Value(type),), location=location)).result

        return builder.region([type, type], combine, end)


def _integers(description: str, sign: str) -> TypeConstraint:
    return TypeConstraint(description, lambda type: isinstance(type, IntegerType) and type.sign == sign)


_FLOAT, _INTEGER = as_constraint("float"), as_constraint("integer")
_SIGNED, _UNSIGNED = _integers("a signed integer", "s"), _integers("an unsigned integer", "u")

REDUCTIONS: dict[str, Reduction | None] = {
    "addf": Reduction(KINDS["add"], _FLOAT),
    "addi": Reduction(KINDS["add"], _INTEGER),
    "andi": Reduction(KINDS["and"], _INTEGER),
    "assign": Reduction(None, as_constraint("any")),
    "maximumf": Reduction(KINDS["maximum"], _FLOAT),
    "maxnumf": None,
    "maxs": Reduction(KINDS["max"], _SIGNED),
    "maxu": Reduction(KINDS["max"], _UNSIGNED),
    "minimumf": Reduction(KINDS["minimum"], _FLOAT),
    "minnumf": None,
    "mins": Reduction(KINDS["min"], _SIGNED),
    "minu": Reduction(KINDS["min"], _UNSIGNED),
    "mulf": Reduction(KINDS["mul"], _FLOAT),
    "muli": Reduction(KINDS["mul"], _INTEGER),
    "ori": Reduction(KINDS["or"], _INTEGER),
    "xori": None,
}
"""In the order in which MLIR numbers them. It has names for three that it accepts for no type."""


def reductions_of(op: Op) -> list[tuple[Reduction, Type]]:
    """The reduction and the type of each result of a valid `affine.parallel`."""
    reductions = filter(None, map(REDUCTIONS.get, op["reductions"]))
    return [(reduction, result.type) for reduction, result in zip(reductions, op.results, strict=True)]
