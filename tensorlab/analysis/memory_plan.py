"""Where each tile lies in on-chip memory, and when."""

from __future__ import annotations

from collections import defaultdict
from typing import NamedTuple

from tensorlab.analysis.entries import find_entry
from tensorlab.analysis.tile_conflicts import ALLOC, Conflicts
from tensorlab.dialects.tile.dialect import SPACES, tile_type
from tensorlab.dialects.tile.storage import extent_of
from tensorlab.ir import Displayable, Error, Module, Op, Value, counted
from tensorlab.rewrite import require_module


class Placement(NamedTuple):
    """Where one piece of storage is, and when it is in use."""

    memref: Value
    """The storage, which one tile or several use."""
    space: str
    """The on-chip memory that holds it, such as `"vec"`."""
    address: int
    """Its offset in that memory, in bytes."""
    size: int
    """In bytes."""
    lives: tuple[range, ...]
    """The positions in the plan's `ops` during which it is occupied."""


class MemoryPlan(Displayable):
    """The storage of one function's tiles. It displays as a map of address against time, with conflicts in red.

    Time is the order of the ops in the text, so a loop's body appears once. Until addresses are allocated, the memories
    are drawn one after another. Inside an op whose control flow is not known, such as one of your own with
    regions, all the tiles that it touches count as live together.
    """

    def __init__(self, function: Op) -> None:
        conflicts = Conflicts(function)
        self.function = function
        self.ops = conflicts.accesses
        """The ops that read or write tiles, in the order of the text."""
        self.sizes: dict[str, int] = {}
        """The bytes that it takes in each space."""
        self.tiles: list[Placement] = []
        """Each tile's `memref`, `space`, `address`, `size` and `lives`, which are ranges of positions in `ops`."""
        bases: dict[Value, int] = {}
        times: dict[Value, list[int]] = defaultdict(list)
        for position, op in enumerate(self.ops):
            for memref in conflicts.occupied[op]:
                times[memref].append(position)
        for memref, alloc in conflicts.allocs.items():
            type, memory = tile_type(memref), alloc["memory"] or memref
            if memory not in bases:
                bases[memory] = self.sizes.get(type.space, 0)
                self.sizes[type.space] = bases[memory] + (extent_of(memory)[0] if alloc["memory"] else type.bytes)
            address = bases[memory] + (alloc["address"] or 0)
            self.tiles.append(Placement(memref, type.space, address, type.bytes, _runs(times[memref])))
        self.sizes = {space: self.sizes[space] for space in SPACES if space in self.sizes}
        self.clashes = _clashes(self.tiles, conflicts)
        """The pairs of tiles that share bytes although one may overwrite what the other still needs."""

    def __repr__(self) -> str:
        sizes = ", ".join(f"{space} {size:,} bytes" for space, size in self.sizes.items())
        clashes = f"; {counted(len(self.clashes), 'pair')} of tiles in conflict" if self.clashes else ""
        return f"<Memory plan of @{self.function.symbol}: {counted(len(self.tiles), 'tile')} in {sizes}{clashes}>"


def _overlap(a: Placement, b: Placement) -> bool:
    return a.space == b.space and a.address < b.address + b.size and b.address < a.address + a.size


def _clashes(tiles: list[Placement], conflicts: Conflicts) -> list[tuple[Placement, Placement]]:
    """Two tiles that one op touches may share bytes only at the very same address, where it works in place."""
    order = {tile.memref: position for position, tile in enumerate(tiles)}
    pairs = {(order[a], order[b]) for a, others in conflicts.of.items() for b in others}
    for op in conflicts.accesses:
        touched = [order[value] for value in op.operands if value in order]
        pairs.update((a, b) for a in touched for b in touched if tiles[a].address != tiles[b].address)
    return [(tiles[a], tiles[b]) for a, b in sorted(pairs) if a < b and _overlap(tiles[a], tiles[b])]


def _runs(positions: list[int]) -> tuple[range, ...]:
    runs: list[range] = []
    for position in positions:
        start = runs.pop().start if runs and runs[-1].stop == position else position
        runs.append(range(start, position + 1))
    return tuple(runs)


def planned_functions(ops: list[Op]) -> list[Op]:
    return [op for op in ops if "function" in op.decl.traits and any(each.name == ALLOC for each in op.walk())]


def plan_of(module: Module, entry: str | None = None) -> MemoryPlan:
    """`entry` defaults to the only function that stores any tile."""
    require_module(module)
    planned = planned_functions(list(module.ops))
    if entry is None and len(planned) > 1:
        names = ", ".join(f"@{function.symbol}" for function in planned)
        raise Error(f"several functions store tiles, so say which one with entry=. They are {names}.")
    function = planned[0] if entry is None and planned else find_entry(module, entry, "plan")
    if function not in planned:
        raise Error(f"no tile of @{function.symbol} has storage. Apply tile-assign-storage first.", function.location)
    return MemoryPlan(function)
