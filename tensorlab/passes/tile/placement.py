"""The passes that place tiles: `tile-reuse-memory` and `tile-allocate-addresses`."""

from __future__ import annotations

from collections import defaultdict
from typing import NamedTuple

from tensorlab.analysis.tile_conflicts import ALLOC, MEMORY, Conflicts
from tensorlab.dialects.tile.dialect import SPACES, tile_type
from tensorlab.dialects.tile.producers import is_producer
from tensorlab.dialects.tile.storage import extent_of, memory_type
from tensorlab.ir import Builder, Error, Module, Op, UnsupportedError, Uses, Value, suggestion
from tensorlab.passes.editing import edited, starting_with, with_each_function
from tensorlab.rewrite import Log


def _memory(size: int, space: str, name: str, like: Op) -> Op:
    return Builder(like.location).create(MEMORY, results=memory_type(size, space), value_name=name)


def _placed(alloc: Op, memory: Op, address: int) -> Op:
    return alloc.replace(operands=memory.results, attrs={"address": address})


def tile_reuse_memory(module: Module, log: Log) -> Module:
    """Lets tiles that are never live at the same time share one `tile.memory`.

    In each space it takes the largest tile first, and puts each in the first place that is free.
    """
    return with_each_function(module, lambda function: _reuse(function, log))


def _reuse(function: Op, log: Log) -> Op:
    conflicts = Conflicts(function)
    free = [value for value, alloc in conflicts.allocs.items() if alloc["memory"] is None]
    groups: list[list[Value]] = []
    for value in sorted(free, key=lambda value: -tile_type(value).bytes):
        alike = (group for group in groups if tile_type(group[0]).space == tile_type(value).space)
        if group := next((group for group in alike if conflicts.of[value].isdisjoint(group)), None):
            group.append(value)
        else:
            groups.append([value])
    memories, changes = [], {}
    for group in groups:
        if len(group) > 1 and not log.is_full:
            largest, allocs = tile_type(group[0]), [conflicts.allocs[value] for value in group]
            memories.append(memory := _memory(largest.bytes, largest.space, "shared", allocs[0]))
            changes.update({alloc: [_placed(alloc, memory, 0)] for alloc in allocs})
            log.record("reuse-memory", allocs, [memory, *(changes[alloc][0] for alloc in allocs)])
    return starting_with(edited(function, changes), memories)


def tile_allocate_addresses(module: Module, log: Log, *, alignment: int = 32, capacity: str = "") -> Module:
    """Lays out all the storage of each space in one `tile.memory`, at multiples of `alignment`.

    If that overflows, the error points at the source of the first tile that does not fit. `capacity=vec:4096,acc:1024`
    says how many bytes those spaces hold. The `tile` dialect lists the defaults.
    """
    if alignment < 8 or alignment.bit_count() != 1:
        raise Error(f"the alignment must be a power of two, and at least 8, not {alignment}.")
    capacities = {**SPACES, **_capacities(capacity)}
    return with_each_function(module, lambda function: _allocate(function, alignment, capacities, log))


def _capacities(text: str) -> dict[str, int]:
    found = {}
    for space, _, size in (entry.partition(":") for entry in text.split(",") if entry):
        if space not in SPACES or not (size.isdecimal() and len(size) < 19):
            hint = "" if space in SPACES else suggestion(space, SPACES)
            raise Error(f"a capacity is a space and its bytes, as in capacity=vec:4096,acc:1024, not {text!r}.{hint}")
        found[space] = int(size)
    return found


class _Piece(NamedTuple):
    """A `tile.memory` with the tiles in it, or a tile with bytes of its own."""

    op: Op
    size: int
    allocs: list[Op]


def _pieces(function: Op) -> dict[str, list[_Piece]]:
    uses, pieces = Uses(function), defaultdict(list)
    for op in function.walk():
        if is_producer(op) and op.results and not _is_handed_on(op, uses):
            raise UnsupportedError("this tile has no storage yet. Apply tile-assign-storage first.", op.location)
        if op.name == MEMORY:
            (size, space), users = extent_of(op.result), uses.users(op.result)
            if other := next((user for user in users if user.name != ALLOC), None):
                raise UnsupportedError(f"a tile.memory cannot be moved, since '{other.name}' uses it.", other.location)
            pieces[space].append(_Piece(op, size, users))
        elif op.name == ALLOC and op["memory"] is None:
            pieces[tile_type(op.result).space].append(_Piece(op, tile_type(op.result).bytes, [op]))
    return pieces


def _is_handed_on(op: Op, uses: Uses) -> bool:
    """Whether the op only reads storage for a call or a return, which takes its tiles as values."""
    return op.name == "tile.copy" and not any(user.name.startswith("tile.") for user in uses.users(op.result))


def _allocate(function: Op, alignment: int, capacities: dict[str, int], log: Log) -> Op:
    memories: list[Op] = []
    changes: dict[Op, list[Op]] = {}
    for space, pieces in _pieces(function).items():
        addresses, end = [], 0
        for piece in pieces:
            addresses.append(-(-end // alignment) * alignment)
            end = addresses[-1] + piece.size
        if end > capacities[space]:
            first = next(each for each, at in zip(pieces, addresses, strict=True) if at + each.size > capacities[space])
            raise _overflow(function, space, end, capacities[space], first, pieces)
        if (len(pieces) == 1 and pieces[0].op.name == MEMORY) or log.is_full:
            continue
        memories.append(memory := _memory(end, space, space, pieces[0].op))
        for piece, address in zip(pieces, addresses, strict=True):
            if not log.is_full:
                placed = {alloc: [_placed(alloc, memory, address + (alloc["address"] or 0))] for alloc in piece.allocs}
                changes.update({piece.op: [], **placed})
                added = [memory] * (piece is pieces[0]) + [op for (op,) in placed.values()]
                log.record("allocate-address", dict.fromkeys([piece.op, *piece.allocs]), added)
    return starting_with(edited(function, changes), memories)


def _overflow(function: Op, space: str, needed: int, capacity: int, piece: _Piece, pieces: list[_Piece]) -> Error:
    op = piece.allocs[0] if piece.allocs else piece.op
    may_share = len(pieces) > 1 and all(each.op.name == ALLOC for each in pieces)
    advice = "Use smaller tiles, or tile-reuse-memory before this." if may_share else "Use smaller tiles."
    return Error(
        f"the space {space} overflows: @{function.symbol} needs {needed:,} bytes of it, and it holds {capacity:,}. "
        f"The first that does not fit is this {op.result.type}. {advice}",
        op.location,
    )
