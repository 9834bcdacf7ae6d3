"""The interfaces of ops that load, store, allocate and view memory."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

from tensorlab.ir.affine import AffineExpr
from tensorlab.ir.affine_maps import AffineMap
from tensorlab.ir.interfaces import Interface
from tensorlab.ir.nodes import Op
from tensorlab.ir.types import MemRefType
from tensorlab.ir.values import Value

Kind = Literal["load", "store", "update"]


class MemoryAccess(NamedTuple):
    """A load has the operands `memref, *indices` and one result. The others have `value, memref, *indices`."""

    kind: Kind
    has_map: bool = False
    """Whether the subscripts are what the op's `map` makes of its indices."""
    covers: Callable[[Op], bool] | None = None
    """For an op that moves a tensor and not one element: whether that is evidently all of the memref."""


MEMORY_ACCESS: Interface[MemoryAccess] = Interface("memory access")

ALLOCATION: Interface[Literal["heap", "stack"]] = Interface("allocation")
"""The ops that give a new memref with undefined contents, from its dynamic sizes."""

Indices = Sequence[AffineExpr]


class IndexMap(NamedTuple):
    shape: Indices
    subscripts: Indices
    """Where the view's element `Dim(0), Dim(1), ...` is in the memref."""
    bounds: Sequence[tuple[AffineExpr, AffineExpr]] = ()
    """Unless the view is empty, it is defined only if `0 <= first < second` for each."""


VIEW: Interface[Callable[[Op, Indices, Indices], IndexMap]] = Interface("view")
"""The ops that give the memory of their first operand, seen through an index map.

`row(op, sizes, operands)` takes symbols for the sizes of that memref and for the other operands. To an op that
`reinterprets`, the memref is its whole allocation, as one row.
"""

VIEW_TYPE: Interface[Callable[[Op], MemRefType]] = Interface("view type")
"""The views whose layout follows from the rest of the op. A row gives the result's type, with the sizes that it has."""


class Access(NamedTuple):
    """What one op does to one memref."""

    kind: Kind
    memref: Value
    value: Value
    """What is loaded, stored, or combined into the element."""
    indices: tuple[Value, ...]
    map: AffineMap | None
    is_element: bool
    is_whole: bool
    """Whether the value is all that the memref holds: its one element if it has rank 0, and otherwise a tensor."""


def memory_access(op: Op) -> Access | None:
    if (row := MEMORY_ACCESS.get(op.decl)) is None:
        return None
    value, memref, *indices = (op.result, *op.operands) if row.kind == "load" else op.operands
    assert isinstance(memref.type, MemRefType)
    is_whole = bool(memref.type.dims and row.covers(op)) if row.covers else not memref.type.dims
    return Access(row.kind, memref, value, (*indices,), op["map"] if row.has_map else None, not row.covers, is_whole)


def element_access(op: Op) -> Kind | None:
    """What the op does to one element of a memref, if that is its job."""
    row = MEMORY_ACCESS.get(op.decl)
    return row.kind if row and not row.covers else None
