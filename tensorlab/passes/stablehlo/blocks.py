"""The passes that compute a result block by block: `stablehlo-split-dots` and `stablehlo-attention-in-blocks`."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from tensorlab.dialects.stablehlo.checks import shape_of
from tensorlab.ir import Error, Module, Op, Uses, Value
from tensorlab.passes.stablehlo.elementwise import Elementwise
from tensorlab.passes.stablehlo.guards import blocks_in
from tensorlab.passes.stablehlo.parts import Box, Need, Parts, around, can_have_parts, whole
from tensorlab.passes.stablehlo.products import DOT, factors_of
from tensorlab.passes.stablehlo.sites import chooser
from tensorlab.rewrite import Log, Rewriter, rewrite_greedily, rule

MAX_BLOCKS = 32
"""Each block has ops of its own."""

_MAX_BETWEEN = 64


def split_dots(module: Module, log: Log, *, at: str = "", parts: int = 2) -> Module:
    """Splits matrix products into `parts` smaller ones, along the longest dimension of the result.

    `x @ w` becomes `concatenate(x @ w[:, :n], x @ w[:, n:])`. Sums may round differently.

    `at` restricts the pass to some products, by kind or by the shapes of their operands, as in
    `stablehlo-native-layers`.
    """
    if not 2 <= parts <= MAX_BLOCKS:
        raise Error(f"parts is from 2 to {MAX_BLOCKS}, not {parts}.")
    is_chosen, elementwise = chooser(at), Elementwise(module)
    waiting = {op.result for op in module.walk() if op.name == DOT and can_have_parts(op) and is_chosen(op)}

    @rule(DOT, where=lambda op: op.result in waiting and max(shape_of(op.result), default=1) > 1)
    def split_product(op: Op, builder: Rewriter) -> Value | None:
        size = max(shape := shape_of(op.result))
        return _in_blocks([op], shape.index(size), -(-size // parts), elementwise, builder)

    return rewrite_greedily(module, [split_product], log)


def attention_in_blocks(module: Module, log: Log, *, at: str = "", rows: int = 64) -> Module:
    """Computes attention for `rows` queries at a time, so that each block's scores can stay in the cache.

    Attention here is two products with a softmax, or other reductions, between them. There are at most 32 blocks, so
    those of a long sequence have more rows. Sums may round differently.

    `at` chooses by the shapes of the first product, as in `stablehlo-native-layers`.
    """
    if rows < 1:
        raise Error(f"rows is at least 1, not {rows}.")
    is_chosen, elementwise, uses = chooser(at), Elementwise(module), Uses(module)
    found: dict[Value, list[Value]] = {}
    for block in blocks_in(module):
        places = {op: place for place, op in enumerate(block.ops)}
        for op in block.ops:
            if op.name == DOT and is_chosen(op) and (ops := _attention_from(op, uses, places)):
                found[ops[-1].result] = [each.result for each in ops[:-1]]

    @rule(DOT, where=lambda op: op.result in found)
    def attend_in_blocks(op: Op, builder: Rewriter) -> Value | None:
        ops, shape = [*filter(None, map(builder.definition, found[op.result])), op], shape_of(op.result)
        weights, values = sorted(factors_of(op), key=lambda factor: factor.value not in found[op.result])
        free = [label for label in weights.labels if label not in values.labels]
        if not free or shape[dim := max(free, key=shape.__getitem__)] <= rows:
            return None
        return _in_blocks(ops, dim, max(rows, -(-shape[dim] // MAX_BLOCKS)), elementwise, builder)

    return elementwise.finish(rewrite_greedily(module, [attend_in_blocks], log), log)


def _attention_from(scores: Op, uses: Uses, places: dict[Op, int]) -> list[Op] | None:
    """The ops from this product to the next, if nothing else needs them and one is a reduction."""
    ops, ends = [scores], set[Op]()
    for op in ops:
        if len(ops) > _MAX_BETWEEN or op not in places or not can_have_parts(op) or not uses.users(op.result):
            return None
        ends.update(user for user in uses.users(op.result) if user.name == DOT)
        ops += [user for user in dict.fromkeys(uses.users(op.result)) if user not in ends and user not in ops]
    if len(ends) != 1 or (last := ends.pop()) not in places or not can_have_parts(last):
        return None
    return [*sorted(ops, key=places.__getitem__), last] if any(op.name == "stablehlo.reduce" for op in ops) else None


def _in_blocks(ops: Sequence[Op], dim: int, size: int, elementwise: Elementwise, builder: Rewriter) -> Value | None:
    """The last op's result. `None` if one of the ops would have to compute everything for each block."""
    box, blocks = whole(ops[-1].result), []
    for start in box[dim][::size]:
        parts = Parts(elementwise)
        if not (needs := _needs(ops, [*box[:dim], box[dim][start : start + size], *box[dim + 1 :]], parts)):
            return None
        blocks.append([parts.compute(op, needs[op], builder) for op in ops][-1])
    joined: Value = builder.stablehlo.concatenate(blocks, dimension=dim)
    return joined


def _needs(ops: Sequence[Op], wanted: Box, parts: Parts) -> dict[Op, Need] | None:
    read, needs = defaultdict[Value, list[Box]](list, {ops[-1].result: [wanted]}), dict[Op, Need]()
    for op in reversed(ops):
        if not (read[op.result] and (need := parts.need(op, around(read[op.result])))):
            return None
        needs[op] = need
        for value, box in zip(op.operands, need.operands, strict=True):
            read[value].append(box)
    return needs
