"""The `tile-assign-storage` pass.

First each tile gets storage of its own, and a carry gets one into which its initial value and each yield are copied.
That is right whatever the program. Then two that a copy joins become one, wherever their lives allow it.
"""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace

from tensorlab.analysis.tile_conflicts import ALLOC, COPY, Conflicts, is_access
from tensorlab.dialects.tile.dialect import is_tile, tile_type
from tensorlab.dialects.tile.producers import is_producer, writing_into
from tensorlab.ir import Block, Builder, Module, Op, OpDecl, Value, op_decl, substitute
from tensorlab.ir.region_flow import REGION_FLOW, carries_of, without_feeds, without_names
from tensorlab.passes.editing import edited, starting_with, with_each_function
from tensorlab.rewrite import Log, OpRule, Rewriter, rewrite_greedily


def tile_assign_storage(module: Module, log: Log) -> Module:
    """Gives each tile storage to be written `into`, and turns the tiles that loops and branches carry into copies.

    A carried tile has one storage, into which its initial value and its yields are copied. A yield assigns all of a
    loop's tiles at once, so the copies are ordered to overwrite nothing too early, and a swap goes through a scratch
    tile. A copy is then removed if its two ends can share their storage.
    """
    if not any(is_tile(value) for op in module.walk() for value in op.results + op.operands):
        return module
    storage = _Storage()
    rules = [
        OpRule("store-tile", _is_of_tiles, storage.store_result),
        OpRule("store-carries", _has_editable_flow, storage.store_carries),
        OpRule("read-in-place", _is_of_tiles, storage.read_in_place),
    ]
    module, homes = rewrite_greedily(module, rules, log, "all"), storage.homes
    return with_each_function(module, lambda function: _coalesce(_hoist(function, homes), homes, log))


def _is_of_tiles(decl: OpDecl) -> bool:
    return decl.name.startswith("tile.")


def _has_editable_flow(decl: OpDecl) -> bool:
    return decl in REGION_FLOW and REGION_FLOW[decl].is_editable


def _reading(builder: Builder, home: Value, value: Value) -> Op:
    return Op(op_decl(COPY), (home,), (value,), location=builder.location)


class _Storage:
    """Those who still want a tile as a value get a `tile.copy` of its home, which the other rules see through."""

    def __init__(self) -> None:
        self.homes: set[Value] = set()

    def new_home(self, builder: Builder, value: Value, name: str | None = None) -> Value:
        name = name or (value.name if value.is_named else None)
        home: Value = builder.tile.alloc(results=replace(tile_type(value), is_memref=True), name=name)
        self.homes.add(home)
        return home

    def is_reading(self, op: Op | None) -> bool:
        return op is not None and op.name == COPY and bool(op.results) and op["source"] in self.homes

    def home_of(self, value: Value, rewriter: Rewriter) -> Value:
        op = rewriter.definition(value)
        return op.operands[0] if op and self.is_reading(op) else value

    def read_in_place(self, op: Op, rewriter: Rewriter) -> Op:
        if not is_access(op):
            return op
        return op.using({value: home for value in op.operands if (home := self.home_of(value, rewriter)) is not value})

    def store_result(self, op: Op, rewriter: Rewriter) -> Op | None:
        if not (is_producer(op) and op.results) or self.is_reading(op):
            return None
        home = self.new_home(rewriter, op.result)
        rewriter.add(writing_into(self.read_in_place(op, rewriter), home))
        return _reading(rewriter, home, op.result)

    def store_carries(self, op: Op, rewriter: Rewriter) -> Op | tuple[Value, ...] | None:
        carries = [carry for carry in carries_of(op) if is_tile(carry.names[0])]
        if not carries:
            return None
        homes: dict[Value, Value] = {}
        targets: dict[Op, dict[int, Value]] = defaultdict(dict)
        for carry in carries:
            homes.update(dict.fromkeys(carry.names, home := self.new_home(rewriter, carry.names[0])))
            for feed in carry.feeds:
                targets[feed.op][feed.position] = home

        def copies(feeder: Op) -> list[Op]:
            sources = {home: feeder.operands[position] for position, home in targets[feeder].items()}
            moves = {home: homes.get(value) or self.home_of(value, rewriter) for home, value in sources.items()}
            return self.ordered(moves, Builder(rewriter.location))

        def reading(values: tuple[Value, ...]) -> list[Op]:
            return [_reading(rewriter, homes[value], value) for value in values if value in homes]

        def entered(block: Block) -> Block:
            return block.with_ops([*reading(block.args), *block.ops])

        ends = {end: [*copies(end), without_feeds(end, targets[end])] for end in [*targets] if end is not op}
        stored = without_names(without_feeds(edited(op, ends).map_blocks(entered), targets[op]), homes)
        rewriter.ops += [*copies(op), stored, *reading(op.results)]
        return op.results if op.results else stored

    def ordered(self, moves: dict[Value, Value], builder: Builder) -> list[Op]:
        """Copies with the effect of making all these moves, from source to target, at once."""
        moves = {target: source for target, source in moves.items() if target is not source}
        while moves:
            sources = set(moves.values())
            if ready := [target for target in moves if target not in sources]:
                for target in ready:
                    builder.tile.copy(moves.pop(target), [target], results=[])
            else:  # Only cycles are left. Setting one tile aside opens its cycle.
                saved = next(iter(moves))
                scratch = self.new_home(builder, saved, "scratch")
                builder.tile.copy(saved, [scratch], results=[])
                moves = {target: scratch if source is saved else source for target, source in moves.items()}
        return builder.ops


def _hoist(function: Op, homes: set[Value]) -> Op:
    """Storage is declared at the top, where any two can become one."""
    allocs = [op for op in function.walk() if op.name == ALLOC and op.result in homes]
    return starting_with(edited(function, dict.fromkeys(allocs, ())), allocs)


def _coalesce(function: Op, homes: set[Value], log: Log) -> Op:
    conflicts = Conflicts(function)
    merged: dict[Value, Value] = {}
    removed: list[Op] = []

    def leader(value: Value) -> Value:
        while value in merged:
            value = merged[value]
        return value

    # A loop's yield comes after its initial value, and is the copy that is worth more to be rid of.
    for copy in reversed([op for op in conflicts.accesses if op.name == COPY and not op.results]):
        source, target = map(leader, copy.operands)
        if log.is_full or not {source, target} <= homes or source.type is not target.type:
            continue
        if source is target:
            gone = [copy]
        elif source not in map(leader, conflicts.of[target]):
            merged[source] = target
            conflicts.of[target] |= conflicts.of[source]
            gone = [copy, conflicts.allocs[source]]
        else:
            continue
        log.record("share-storage", gone)
        removed += gone
    return substitute(edited(function, dict.fromkeys(removed, ())), {value: leader(value) for value in merged})
