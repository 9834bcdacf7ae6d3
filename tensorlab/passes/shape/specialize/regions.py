"""Refining the types that pass through branches and loops, which are known by their traits and their layout."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

from tensorlab import ir
from tensorlab.ir import Block, Op, Region, Type, Value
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


def common_types(ends: Sequence[Op], definition: Callable[[Value], Op | None]) -> list[Type]:
    """For each operand of these terminators, the best type that suits them all."""
    columns = zip(*(end.operands for end in ends), strict=True)
    return [reduce(widest, [best_type(value, definition) for value in column]) for column in columns]


def _single_blocks(op: Op) -> list[Block]:
    blocks = [region.entry for region in op.regions if len(region.blocks) == 1 and region.entry.ops]
    suitable = len(blocks) == len(op.regions) and all("returns" in block.terminator.decl.traits for block in blocks)
    return blocks if suitable and any(map(is_open, ir.types_of(op.operands + op.results))) else []


def refine_branch(op: Op, builder: Rewriter) -> Any:
    """An op whose results are what one of its regions yields."""
    blocks, declared = _single_blocks(op), ir.types_of(op.results)
    if not blocks or any(block.args or ir.types_of(block.terminator.operands) != declared for block in blocks):
        return None
    types = common_types([block.terminator for block in blocks], builder.definition)
    return retyped(op, builder, op.operands, types, [Region((giving(block, types),)) for block in blocks])


def refine_loop(preview: Preview, op: Op, builder: Rewriter) -> Any:
    """A loop that hands its carried values from region to region, and gives what its first region yields.

    A carried value keeps the type that it starts with only if the body gives that type back. So assume
    that it does, see what the body makes of it, and give up what did not last, until nothing changes.
    """
    blocks = _single_blocks(op)
    if len(blocks) not in (1, 2) or not (count := len(blocks[-1].terminator.operands)) or not op.results:
        return None
    inits = op.operands[-count:]
    declared = [ir.types_of(inits), ir.types_of(op.results), ir.types_of(inits)]
    for block, takes, gives in zip(blocks, declared, declared[1:], strict=False):
        if _last_types(block.args, len(takes)) != takes or _last_types(block.terminator.operands, len(gives)) != gives:
            return None
    carried = best_types(inits, builder)
    while tuple(carried) != declared[0]:
        flow = [carried]
        for region, types in zip(op.regions, declared[1:], strict=False):
            ops = preview(taking(region, flow[-1], op.location).entry, builder)
            found = common_types(ops[-1:], ir.Uses(Block(tuple(ops))).definition)[-len(types) :]
            flow.append(list(map(narrowest, types, found)))
        lasting = list(map(widest, carried, flow[-1]))
        if lasting == carried:
            flow[-1] = carried
            operands = [*op.operands[:-count], *all_converted(builder, inits, carried)]
            steps = zip(op.regions, flow, flow[1:], strict=False)
            regions = [Region((giving(taking(each, takes, op.location).entry, gives),)) for each, takes, gives in steps]
            return retyped(op, builder, operands, flow[1], regions)
        carried = lasting
    return None


def refine_while(preview: Preview, op: Op, builder: Rewriter) -> Any:
    """A loop whose first region only tests the carried values, and whose second gives the next ones."""
    blocks, declared = _single_blocks(op), ir.types_of(op.operands)
    if len(blocks) != 2 or len(blocks[0].terminator.operands) != 1:
        return None
    if {ir.types_of(values) for values in (op.results, *(block.args for block in blocks))} != {declared}:
        return None
    (test, body), carried = op.regions, best_types(op.operands, builder)
    while tuple(carried) != declared:
        ops = preview(taking(body, carried, op.location).entry, builder)
        lasting = list(map(widest, carried, common_types(ops[-1:], ir.Uses(Block(tuple(ops))).definition)))
        if lasting == carried:
            test, body = (taking(region, carried, op.location) for region in op.regions)
            regions = [test, Region((giving(body.entry, carried),))]
            return retyped(op, builder, all_converted(builder, op.operands, carried), carried, regions)
        carried = lasting
    return None


def _last_types(values: Sequence[Value], count: int) -> tuple[Type, ...]:
    return ir.types_of(values[-count:])
