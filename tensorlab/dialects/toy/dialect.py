"""The dialect and its types: tensors of `f64`, and structs of them."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TypeGuard

from tensorlab import ir
from tensorlab.ir import Attribute, Dialect, DialectType, MemRefType, TensorType, Type, TypeConstraint, f64, require

toy = Dialect(
    "toy",
    """The language of MLIR's tutorial: tensors of f64, generic functions and structs.

    The ops are written as in the tutorial. The type `!toy.struct<...>` lists tensors and other structs. All functions
    but `main` are private, so `inline` removes them once it has replaced their calls. It adds a `toy.cast` where a
    ranked argument meets an unranked parameter.

    `canonicalize` cancels two transposes, merges reshapes, and removes reshapes and casts that do nothing. It folds
    reshapes and members of constants, unless the result would be too large. It does not fold arithmetic, or every
    program would shrink to its prints.
    """,
)

UNRANKED = TensorType(None, f64)
"""The type of a tensor until shape inference finds out more."""


def struct_of(members: Iterable[Type]) -> DialectType:
    return DialectType("toy.struct", tuple(members))


def is_struct(type: Attribute) -> TypeGuard[DialectType]:
    return isinstance(type, DialectType) and type.name == "toy.struct"


def _verify_struct(type: DialectType) -> None:
    require(type.params, "a struct needs at least one member.")
    for member in type.params:
        if not isinstance(member, TensorType) and not is_struct(member):
            raise ir.VerifyError(f"a struct's members are tensors or structs, not {member!r}.")


toy.type("struct", _verify_struct)

TENSOR = TypeConstraint("a tensor of f64", lambda type: isinstance(type, TensorType) and type.element is f64)
STATIC_TENSOR = TypeConstraint(
    "a tensor of f64 with a static shape",
    lambda type: isinstance(type, TensorType) and type.element is f64 and type.is_static,
)
MEMREF = TypeConstraint("a memref of f64", lambda type: isinstance(type, MemRefType) and type.element is f64)
STRUCT = TypeConstraint("a struct", is_struct)
