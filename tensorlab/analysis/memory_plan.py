"""Where each tile lies in on-chip memory, and when."""

from __future__ import annotations

from itertools import combinations, groupby
from typing import NamedTuple

from tensorlab.analysis.entries import find_entry
from tensorlab.analysis.tile_conflicts import ALLOC, Conflicts
from tensorlab.dialects.tile.dialect import SPACES, tile_type
from tensorlab.dialects.tile.storage import extent_of
from tensorlab.ir import Displayable, Error, Module, Op, Value, counted
from tensorlab.rewrite import require_module


class Placement(NamedTuple):
    memref: Value
    space: str
    address: int
    size: int
    lives: tuple[range, ...]
    """The positions in the plan's `ops` during which it is occupied."""


class MemoryPlan(Displayable):
    """The storage of one function's tiles. Until addresses are allocated, memories are laid out one after another."""

    def __init__(self, function: Op) -> None:
        conflicts = Conflicts(function)
        self.function, self.ops = function, conflicts.accesses
        self.sizes: dict[str, int] = {}
        """The bytes that it takes in each space."""
        self.tiles: list[Placement] = []
        bases: dict[Value, int] = {}
        for memref, alloc in conflicts.allocs.items():
            type, memory = tile_type(memref), alloc["memory"] or memref
            if memory not in bases:
                bases[memory] = self.sizes.get(type.space, 0)
                self.sizes[type.space] = bases[memory] + (extent_of(memory)[0] if alloc["memory"] else type.bytes)
            runs = groupby(range(len(self.ops)), key=lambda at: memref in conflicts.occupied[self.ops[at]])
            lives = tuple(range(run[0], run[-1] + 1) for run in [list(run) for is_live, run in runs if is_live])
            self.tiles.append(Placement(memref, type.space, bases[memory] + (alloc["address"] or 0), type.bytes, lives))
        self.sizes = {space: self.sizes[space] for space in SPACES if space in self.sizes}
        self.clashes = [(a, b) for a, b in combinations(self.tiles, 2) if _overlap(a, b) and _clash(conflicts, a, b)]
        """The pairs of tiles that share bytes although one may overwrite what the other still needs."""

    def __repr__(self) -> str:
        sizes = ", ".join(f"{space} {size:,} bytes" for space, size in self.sizes.items())
        clashes = f"; {counted(len(self.clashes), 'pair')} of tiles in conflict" if self.clashes else ""
        return f"<Memory plan of @{self.function.symbol}: {counted(len(self.tiles), 'tile')} in {sizes}{clashes}>"


def _overlap(a: Placement, b: Placement) -> bool:
    return a.space == b.space and a.address < b.address + b.size and b.address < a.address + a.size


def _clash(conflicts: Conflicts, a: Placement, b: Placement) -> bool:
    """Working in place is safe only at the very same address."""
    meet = any(x.start < y.stop and y.start < x.stop for x in a.lives for y in b.lives)
    return b.memref in conflicts.of[a.memref] or (meet and a.address != b.address)


def planned_functions(ops: list[Op]) -> list[Op]:
    return [op for op in ops if "function" in op.decl.traits and any(each.name == ALLOC for each in op.walk())]


def memory_plan(module: Module, *, entry: str | None = None) -> MemoryPlan:
    """The addresses and lifetimes of a function's tiles. `entry` defaults to the only function that stores any."""
    require_module(module)
    planned = planned_functions(list(module.ops))
    if entry is None and len(planned) > 1:
        names = ", ".join(f"@{function.symbol}" for function in planned)
        raise Error(f"several functions store tiles, so say which one with entry=. They are {names}.")
    function = planned[0] if entry is None and planned else find_entry(module, entry, "plan")
    if function not in planned:
        raise Error(f"no tile of @{function.symbol} has storage. Apply tile-assign-storage first.", function.location)
    return MemoryPlan(function)
