"""Refining the types that pass through branches and loops."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce

from tensorlab import ir
from tensorlab.dialects._shaped import Definitions
from tensorlab.ir import Block, Op, Region, Type, Value
from tensorlab.ir.region_flow import Carry, carries_of
from tensorlab.passes.shape.specialize.knowledge import CASTS, best_type, is_open, narrowest, widest
from tensorlab.passes.shape.specialize.refinement import all_converted, best_types, retyped
from tensorlab.rewrite import Rewriter

Preview = Callable[[Block, Rewriter], Sequence[Op]]
"""Gives the ops that a block would settle into, after those from outside that tell something about it."""


def taking(region: Region, types: Sequence[Type], location: ir.Location) -> Region:
    """The region with these types for its last arguments, which it casts back to what they were."""
    builder, args = ir.Builder(location), list(region.entry.args)
    casts = {}
    for position, wanted in enumerate(types, len(args) - len(types)):
        if (old := args[position]).type is not wanted:
            args[position] = Value(wanted, old.name)
            casts[old] = builder.create(CASTS[type(wanted)], [args[position]], results=old.type).result
    if not casts:
        return region
    entry, *others = ir.substitute_region(region, casts).blocks
    return Region((Block((*builder.ops, *entry.ops), tuple(args), entry.label), *others))


def giving(block: Block, types: Sequence[Type]) -> Block:
    """The block with the last operands of its terminator cast to these types."""
    end = block.terminator
    builder, operands = ir.Builder(end.location), list(end.operands)
    for position, wanted in enumerate(types, len(operands) - len(types)):
        if operands[position].type is not wanted:
            operands[position] = builder.create(CASTS[type(wanted)], [operands[position]], results=wanted).result
    return block.with_ops([*block.ops[:-1], *builder.ops, end.replace(operands=operands)]) if builder.ops else block


def common_types(ends: Sequence[Op], program: Definitions) -> list[Type]:
    """For each operand of these terminators, the best type that suits them all."""
    columns = zip(*(end.operands for end in ends), strict=True)
    return [reduce(widest, [best_type(value, program) for value in column]) for column in columns]


def refine_carries(preview: Preview, op: Op, builder: Rewriter) -> list[Value] | None:
    """Gives each carry of a loop or a branch the best type that suits all that feeds it.

    A loop's carry keeps the type that it starts with only if the body gives that type back. So assume
    that it does, see what the body makes of it, and give up what did not last, until nothing changes.
    """
    if not any(map(is_open, ir.types_of(op.operands + op.results))) or not (carries := carries_of(op)):
        return None
    ends = {region.entry.terminator: region for region in op.regions if len(region.blocks) == 1}
    fed: dict[Op, dict[int, Carry]] = {feeder: {} for feeder in (op, *ends)}
    for carry in carries:
        for feed in carry.feeds:
            if feed.op not in fed or len(ends) != len(op.regions):
                return None
            fed[feed.op][feed.position] = carry
    types: dict[Value, Type] = {}

    def learn(feeder: Op, given: Sequence[Type]) -> None:
        for position, carry in fed[feeder].items():
            found = narrowest(carry.names[0].type, given[position])
            types.update(dict.fromkeys(carry.names, widest(types.get(carry.names[0], found), found)))

    def handed(feeder: Op) -> list[Type]:
        return [types[carry.names[0]] for carry in fed[feeder].values()]

    def entered(region: Region) -> Region:
        return taking(region, [types[arg] for arg in region.entry.args if arg in types], op.location)

    learn(op, best_types(op.operands, builder))
    inits, assumed = [op.operands[position] for position in fed[op]], None
    while assumed != handed(op):
        assumed = handed(op)
        if inits and tuple(assumed) == ir.types_of(inits):
            return None
        for end, region in ends.items():
            if fed[end] and "loop" in op.decl.traits:
                ops = preview(entered(region).entry, builder)
                learn(end, common_types(ops[-1:], ir.Uses(Block(tuple(ops)))))
            else:
                learn(end, best_types(end.operands, builder))
    operands = [*op.operands[: len(op.operands) - len(inits)], *all_converted(builder, inits, handed(op))]
    regions = [Region((giving(entered(region).entry, handed(end)),)) for end, region in ends.items()]
    return retyped(op, builder, operands, [types.get(result, result.type) for result in op.results], regions)
