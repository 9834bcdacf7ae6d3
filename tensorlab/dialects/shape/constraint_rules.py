"""The canonical rules for constraints. A constraint goes only if it holds, or if another would fail in its place."""

from __future__ import annotations

from tensorlab.dialects._regions import unused_results
from tensorlab.dialects.shape.dialect import WITNESS, shape
from tensorlab.dialects.shape.rules import surely_broadcastable
from tensorlab.dialects.shape.static import known_extents, may_be_error
from tensorlab.ir import Block, Op, Value, single_number
from tensorlab.rewrite import OpRule, Rewriter, rule

_ON_SHAPES = ("shape.cstr_broadcastable", "shape.cstr_eq")


def _implies(stronger: Op | None, weaker: Op | None) -> bool:
    """What holds of some shapes holds of fewer."""
    if not (stronger and weaker and stronger.name == weaker.name in _ON_SHAPES):
        return False
    return set(weaker.operands) <= set(stronger.operands)


def _surely_equal(op: Op, builder: Rewriter) -> bool:
    shapes = {value: known_extents(value, builder) for value in op.operands}
    distinct = {value if extents is None or None in extents else extents for value, extents in shapes.items()}
    return len(distinct) < 2 and not may_be_error(op.operands, builder)


@rule("shape.assuming_all")
def fewer_witnesses(op: Op, builder: Rewriter) -> Op | Value | None:
    """Flattens nested conjunctions, and drops the witnesses that are true or that another implies."""
    kept: dict[Value, Op | None] = {}
    for operand in op.operands:
        nested = builder.definition(operand)
        for witness in nested.operands if nested and nested.decl is op.decl else [operand]:
            source, holds = builder.definition(witness), single_number(builder.constant_of(witness))
            if holds is False:
                return witness
            if holds is not True and not any(_implies(other, source) for other in kept.values()):
                kept = {value: other for value, other in kept.items() if not _implies(source, other)}
                kept[witness] = source
    if len(kept) < 2:
        return next(iter(kept), None) or builder.constant(True, WITNESS, shape)
    return None if tuple(kept) == op.operands else op.replace(operands=kept)


def _implied_constraints(op: Op, builder: Rewriter) -> Op:
    """An unused constraint may wait for a stronger one below it, if only pure ops and constraints lie between."""

    def pruned(block: Block) -> Block:
        kept: list[Op] = []
        ahead: list[Op] = []
        for inner in reversed(block.ops):
            if inner.name in _ON_SHAPES:
                if any(_implies(later, inner) for later in ahead) and not builder.uses(inner.result):
                    continue
                ahead.append(inner)
            elif "pure" not in inner.decl.traits:
                ahead.clear()
            kept.append(inner)
        return block.with_ops(reversed(kept))

    return op.map_blocks(pruned)


@rule("shape.assuming(True)")
def assuming_true(op: Op, builder: Rewriter) -> tuple[Value, ...]:
    return builder.inline(op.body)


shape.rules += [
    rule("shape.cstr_broadcastable -> True", where=surely_broadcastable, name="broadcastable_holds"),
    rule("shape.cstr_eq -> True", where=_surely_equal, name="equality_holds"),
    rule("shape.cstr_require(True) -> True", name="requirement_holds"),
    fewer_witnesses,
    OpRule("implied_constraints", "function", _implied_constraints),
    assuming_true,
    rule("shape.assuming")(unused_results),
]
