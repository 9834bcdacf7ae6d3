"""The `cse` pass: common subexpression elimination."""

from __future__ import annotations

from collections.abc import Hashable

from tensorlab import ir
from tensorlab.ir import Block, Module, Op, Region, Value
from tensorlab.ir.dominance import blocks_in_order
from tensorlab.ir.effects import Lookup
from tensorlab.ir.uses import operands_in
from tensorlab.rewrite import Log

Available = dict[Hashable, Op]
"""The ops whose results can be used here, by what they compute, in the order in which they came."""


def cse(module: Module, log: Log) -> Module:
    """Replaces an op by an earlier one that computes the same, and removes ops whose results are never used.

    Reads of memory are merged too, if nothing was written between them.
    """
    return module.with_op(_Eliminator(module, log).inside(module.op, {}))


class _Eliminator:
    def __init__(self, module: Module, log: Log) -> None:
        self.log = log
        self.used = set(operands_in(module.ops))
        self.replacements: dict[Value, Value] = {}
        self.symbols: dict[str, Op] = {}
        """The nearest symbol table."""

    def inside(self, op: Op, available: Available) -> Op:
        around, regions = self.symbols, []
        if ir.is_symbol_table(op):
            self.symbols = ir.symbols_in(op)
        if "isolated" in op.decl.traits or "unknown" in op.decl.traits:
            available = {}
        for region in op.regions:
            if len(region.blocks) == 1 and blocks_in_order(region, op):
                keep, block = len(available), self.block(region.blocks[0], available)
                _forget_since(keep, available)
                regions.append(region.with_blocks((block,)))
            else:
                regions.append(self.branching(region, available))
        self.symbols = around
        return op.with_regions(tuple(regions))

    def branching(self, region: Region, available: Available) -> Region:
        """What a block computes is available in the blocks that it dominates."""
        done, marks = {}, []
        for block, entering in ir.Dominance(region).descend() if len(region.blocks) > 1 else ():
            if entering:
                marks.append(len(available))
                done[block] = self.block(block, available)
            else:
                _forget_since(marks.pop(), available)
        return region.with_blocks([done.get(block) or self.substituted(block) for block in region.blocks])

    def substituted(self, block: Block) -> Block:
        return block.with_ops([ir.substitute(op, self.replacements) for op in block.ops])

    def block(self, block: Block, available: Available) -> Block:
        kept, replacements, used, log, symbol = [], self.replacements, self.used, self.log, self.symbols.get
        reads: Available = {}  # Valid only in this block, and until something may have written to memory.
        for op in block.ops:
            op = op.using(replacements)
            if op.regions:
                op = self.inside(op, available)
            if log.is_full or "terminator" in op.decl.traits:
                kept.append(op)
            elif used.isdisjoint(op.results) and ir.is_removable(op, symbol):
                log.record("dead-code", [op])
            elif (earlier := _earlier(op, available, reads, symbol)) is op:
                kept.append(op)
            else:
                for position, result in enumerate(op.results):
                    replacements[result] = earlier.results[position]
                log.record("cse", [op])
        return block.with_ops(kept)


def _forget_since(size: int, available: Available) -> None:
    while len(available) > size:
        available.popitem()


def _earlier(op: Op, available: Available, reads: Available, symbol: Lookup) -> Op:
    """An earlier op that computes the same, or else the op itself, which is then remembered."""
    decl, table = op.decl, available
    if not decl.has_no_effect:
        for effect, _ in ir.effects_of(op, symbol):
            if effect == "read":
                table = reads
                continue
            if not ir.has_only(op, "read", "allocate", symbol=symbol):
                reads.clear()
            return op
    if not op.results:
        return op
    operands, results = op.operands, op.results
    if "commutative" in decl.traits and len(operands) == 2 and id(operands[0]) > id(operands[1]):
        operands = operands[1], operands[0]
    key = (decl, op.attrs, operands, results[0].type if len(results) == 1 else ir.types_of(results))
    earlier = table.setdefault(key, op)
    if earlier is op:
        return op
    if not op.regions:
        # Weights that a dump has left out all read the same, but are not.
        return op if not operands and isinstance(ir.constant_of(op), ir.OpaqueAttr) else earlier
    # Regions are costly to compare, so that waits until all else is equal.
    if (key, "compared") not in table:
        table[key, "compared"] = table[key, _contents(earlier)] = earlier
    return table.setdefault((key, _contents(op)), op)


def _contents(op: Op) -> Hashable:
    return tuple(map(ir.structural_key, op.regions))
