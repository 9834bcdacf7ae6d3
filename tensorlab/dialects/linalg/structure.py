"""What every structured op is: a nest of loops, a map from the loops into each operand, and a scalar body."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple, TypeVar

from tensorlab.ir import Block, Interface, MemRefType, Op, Shape, TensorType, Type, Value
from tensorlab.ir.affine import AffineExpr, Dim
from tensorlab.ir.affine_maps import AffineMap

T = TypeVar("T")

PARALLEL, REDUCTION = "parallel", "reduction"

LOOP_NAMES = "loop.names"
"""An attribute that names the loops, such as `["i", "k", "j"]`. It changes no result."""


class Indexing(NamedTuple):
    """The part of a `Structure` that says which elements meet."""

    maps: tuple[AffineMap, ...]
    iterators: tuple[str, ...]


class Structure(NamedTuple):
    """At each point of the loops, the body takes one element of each operand, and yields one for each output.

    Loops nest in the order of the maps' dimensions.
    """

    inputs: tuple[Value, ...]
    outputs: tuple[Value, ...]
    maps: tuple[AffineMap, ...]
    """One for each of the `operands`."""
    iterators: tuple[str, ...]
    """`PARALLEL` or `REDUCTION`, for each loop."""
    body: Block

    @property
    def operands(self) -> tuple[Value, ...]:
        return self.inputs + self.outputs


STRUCTURE: Interface[Callable[[Op], Structure]] = Interface("structure")


def structure_of(op: Op) -> Structure | None:
    """`None` unless the op is `linalg.generic`, or can be written as one."""
    row = STRUCTURE.get(op.decl)
    return row(op) if row else None


def is_array(type: Type) -> bool:
    """Whether a map indexes an operand of this type. The body takes any other whole, even a vector."""
    return isinstance(type, TensorType | MemRefType)


def shape_of(type: Type) -> Shape:
    return type.shape if isinstance(type, TensorType | MemRefType) else ()


def element_of(type: Type) -> Type:
    return type.scalar if is_array(type) else type


def loop_names(count: int, letters: str = "ijklmnpq") -> list[str]:
    """The last letter serves for all the loops beyond."""
    return list(letters[:count].ljust(count, letters[-1]))


def projection(loops: int, positions: Iterable[int]) -> AffineMap:
    """The map whose subscripts are these loops."""
    return AffineMap(loops, 0, tuple([Dim(position) for position in positions]))


@lru_cache(maxsize=1024)
def loops_in(subscript: AffineExpr) -> frozenset[int]:
    return frozenset(part.position for part in subscript.walk() if isinstance(part, Dim))


def projected_loops(map: AffineMap) -> tuple[int, ...] | None:
    """The loops that are its subscripts. `None` unless each subscript is another loop."""
    positions = tuple([subscript.position for subscript in map.results if isinstance(subscript, Dim)])
    return positions if len(set(positions)) == len(map.results) else None


@lru_cache(maxsize=1024)
def loop_places(maps: tuple[AffineMap, ...]) -> tuple[tuple[tuple[int, int], ...], ...]:
    """For each loop, every operand and dimension that it alone indexes. All of those have the loop's size."""
    places: list[list[tuple[int, int]]] = [[] for _ in range(maps[0].dims if maps else 0)]
    for operand, map in enumerate(maps):
        for axis, subscript in enumerate(map.results):
            if isinstance(subscript, Dim):
                places[subscript.position].append((operand, axis))
    return tuple([tuple(each) for each in places])


def loop_sizes(structure: Structure, shapes: Sequence[Sequence[T]]) -> list[T]:
    """Each loop's size, picked from the operands' shapes: an `int` if there is one, and `None` only if all are."""
    return [
        min((shapes[operand][axis] for operand, axis in places), key=lambda size: (type(size) is not int, size is None))
        for places in loop_places(structure.maps)
    ]
