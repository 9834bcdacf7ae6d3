"""The `prune-carries` pass."""

from __future__ import annotations

from collections import defaultdict

from tensorlab.ir import Module, Op, Value, is_removable
from tensorlab.ir.effects import Lookup
from tensorlab.ir.region_flow import Carry, carries_of, region_flow, without_feeds, without_names
from tensorlab.passes.editing import with_each_function
from tensorlab.rewrite import Log


def prune_carries(module: Module, log: Log) -> Module:
    """Removes the carries and results of loops and branches that nothing needs, and all the code that nothing needs.

    Unlike `canonicalize`, it follows a value through nested loops, `scf.while`, `affine.for`, breaks and continues.
    """
    symbols = module.symbols

    def prune(function: Op) -> Op:
        return _prune(function, symbols.get if symbols.get(str(function.symbol)) is function else None, log)

    return with_each_function(module, prune)


def _prune(function: Op, symbol: Lookup | None, log: Log) -> Op:
    if len(function.regions[0].blocks) > 1:
        return function
    needs, kept = _Needs(function, symbol), []
    for op in reversed(function.body.ops):  # Users go before what they use, so that every step leaves a valid program.
        pruned = [op] if log.is_full else needs.pruned(op)
        if pruned != [op]:
            log.record("unused-carries" if pruned else "dead-code", [op], pruned)
        kept += pruned
    return function.with_ops(reversed(kept))


class _Needs:
    """All that an effect or a function's result depends on. What only keeps itself alive is not among it."""

    def __init__(self, function: Op, symbol: Lookup | None) -> None:
        ops = list(function.walk())
        self.carries = {op: carries_of(op) for op in ops if op.regions and region_flow(op).is_editable}
        self.fed: dict[Op, dict[int, Carry]] = defaultdict(dict)
        sources: dict[Value, list[Op | Carry]] = {result: [op] for op in ops for result in op.results}
        for op, carries in self.carries.items():
            for carry in carries:
                sources.update({name: [op, carry] for name in carry.names})
                for feed in carry.feeds:
                    self.fed[feed.op][feed.position] = carry
        self.needed: set[Op | Carry] = set()
        pending: list[Op | Carry] = [function]
        pending += [op for op in ops if "terminator" not in op.decl.traits and not is_removable(op, symbol)]
        while pending:
            if (item := pending.pop()) in self.needed:
                continue
            self.needed.add(item)
            if isinstance(item, Carry):
                used = [feed.value for feed in item.feeds]
            else:
                used = [value for position, value in enumerate(item.operands) if position not in self.fed[item]]
                pending += [block.terminator for block in item.blocks if block.ops]
            pending += [source for value in used for source in sources.get(value, ())]

    def pruned(self, op: Op) -> list[Op]:
        if op not in self.needed:
            return []
        new = op.map_ops(self.pruned)
        if names := {name for carry in self.carries.get(op, ()) if carry not in self.needed for name in carry.names}:
            new = without_names(new, names)
        return [without_feeds(new, [position for position, each in self.fed[op].items() if each not in self.needed])]
