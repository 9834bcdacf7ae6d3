"""The dialect itself, and what its ops ask of types and attributes."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from tensorlab.ir import (
    Dialect,
    DialectAttrKind,
    Enum,
    OpDecl,
    Type,
    TypeConstraint,
    Value,
    VectorType,
    i1,
    require,
)

vector = Dialect(
    "vector",
    """Short arrays of fixed shape, meant for registers, and their way to and from memory.

    It has all of MLIR's ops. They run on the `reference` and `jax` backends, unless a vector is scalable. An argument
    or a result that is a vector is an array in Python. On `reference`, poison is tracked for each lane, so it is
    harmless in a lane that is masked off or never used.
    """,
)
vector.is_partial = True


def declare(name: str, doc: str, traits: str = "pure", **parts: Any) -> OpDecl:
    """Vector code is full of lanes that nothing uses, so every op follows poison lane by lane."""
    return vector.op(name, doc, traits=f"tracks_poison {traits}", **parts)


def vectors(description: str, accepts: Callable[[VectorType], object] = lambda type: True) -> TypeConstraint:
    return TypeConstraint(description, lambda type: isinstance(type, VectorType) and bool(accepts(type)))


VECTOR = vectors("a vector")
ROWS = vectors("a vector of at least one dimension", lambda type: type.rank)
FIXED = vectors("a vector that is not scalable", lambda type: not type.scalable)
BOOLEANS = vectors("a vector of i1", lambda type: type.element is i1)
MASK = vectors("a vector of i1, of at least one dimension", lambda type: type.rank and type.element is i1)


class Keyword(Enum):
    """`#vector.kind<add>`, or `<add>` for short."""

    spell, parse, show = DialectAttrKind.spell, DialectAttrKind.parse, DialectAttrKind.show


class Extent(NamedTuple):
    """One dimension of a vector type."""

    size: int
    is_scalable: bool = False


def extents(type: Type) -> tuple[Extent, ...]:
    """A scalar has none."""
    scalable = type.scalable if isinstance(type, VectorType) else ()
    return tuple([Extent(size, axis in scalable) for axis, size in enumerate(type.lanes)])


def vector_of(dims: Iterable[Extent], element: Type) -> VectorType:
    dims = tuple(dims)
    scalable = tuple([axis for axis, dim in enumerate(dims) if dim.is_scalable])
    return VectorType(tuple([dim.size for dim in dims]), element, scalable)


def vector_or_scalar(dims: Iterable[Extent], element: Type) -> Type:
    return vector_of(dims, element) if (dims := tuple(dims)) else element


def bit_width(type: Type) -> int:
    """Of one lane. A pointer, like an index, has 64 bits."""
    return getattr(type.scalar, "width", 64)


def row_bits(type: Type) -> int:
    """How many bits the last dimension holds."""
    return bit_width(type) * (type.lanes or (1,))[-1]


def verify_type(value: Value, wanted: Type, role: str) -> None:
    require(value.type is wanted, f"needs its {role} to be {wanted}, not {value.type}.")


def verify_same_element(first: Type, second: Type) -> None:
    require(first.scalar is second.scalar, f"needs {first} and {second} to have the same type of element.")
