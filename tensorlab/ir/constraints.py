"""What an op's declaration may ask of the type of an operand or a result."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from tensorlab.ir.display import as_type
from tensorlab.ir.errors import Error, ParseError, suggestion
from tensorlab.ir.types import (
    ComplexType,
    FloatType,
    IntegerType,
    MemRefType,
    TensorType,
    TupleType,
    Type,
    VectorType,
    i1,
    index,
)


@dataclass(frozen=True)
class TypeConstraint:
    """A set of types. `only` is its one member, if it has just one: that type can then be left out of the text."""

    description: str
    accepts: Callable[[Type], bool]
    only: Type | None = None

    def __or__(self, other: TypeConstraint) -> TypeConstraint:
        return TypeConstraint(
            f"{self.description} or {other.description}", lambda type: self.accepts(type) or other.accepts(type)
        )


def exactly(only: Type) -> TypeConstraint:
    return TypeConstraint(str(only), lambda type: type is only, only)


def tensor_of(element: TypeConstraint) -> TypeConstraint:
    return TypeConstraint(
        f"a tensor whose elements are {element.description}",
        lambda type: isinstance(type, TensorType) and element.accepts(type.element),
    )


def like(element: TypeConstraint) -> TypeConstraint:
    """A scalar, or a tensor or vector of them: what element-wise ops take."""
    return TypeConstraint(
        f"{element.description}, or a tensor of them",
        lambda type: element.accepts(type.element if isinstance(type, TensorType | VectorType) else type),
    )


def _instance(description: str, cls: type[Type]) -> TypeConstraint:
    return TypeConstraint(description, lambda type: isinstance(type, cls))


SIGNLESS = TypeConstraint("a signless integer", lambda type: isinstance(type, IntegerType) and not type.sign)
FLOAT = _instance("a float", FloatType)

NAMED_CONSTRAINTS = {
    "any": TypeConstraint("any type", lambda type: True),
    "integer": _instance("an integer", IntegerType),
    "signless": SIGNLESS,
    "float": FLOAT,
    "complex": _instance("a complex number", ComplexType),
    "index": exactly(index),
    "i1": exactly(i1),
    "tuple": _instance("a tuple", TupleType),
    "tensor": _instance("a tensor", TensorType),
    "ranked-tensor": TypeConstraint("a ranked tensor", lambda type: isinstance(type, TensorType) and type.is_ranked),
    "static-tensor": TypeConstraint(
        "a tensor of static shape", lambda type: isinstance(type, TensorType) and type.is_static
    ),
    "memref": _instance("a memref", MemRefType),
    "ranked-memref": TypeConstraint("a ranked memref", lambda type: isinstance(type, MemRefType) and type.is_ranked),
    "bool-like": like(exactly(i1)),
    "integer-like": like(SIGNLESS | exactly(index)),
    "float-like": like(FLOAT),
}

ConstraintLike = TypeConstraint | Type | str


def as_constraint(constraint: ConstraintLike) -> TypeConstraint:
    """A string is a name from the table above or the text of a type. `|` separates alternatives."""
    if isinstance(constraint, TypeConstraint):
        return constraint
    if not isinstance(constraint, str):
        return exactly(as_type(constraint))
    first, _, rest = constraint.partition("|")
    if rest:
        return as_constraint(first) | as_constraint(rest)
    name = first.strip()
    try:
        return NAMED_CONSTRAINTS.get(name) or exactly(as_type(name))
    except ParseError:
        hint = suggestion(name, NAMED_CONSTRAINTS) or f" The constraints are: {', '.join(NAMED_CONSTRAINTS)}."
        raise Error(f"{name!r} is neither a type nor a constraint.{hint}") from None
