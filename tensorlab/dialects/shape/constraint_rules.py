"""The canonical rules for constraints. A constraint goes only if it holds, or if another would fail in its place."""

from __future__ import annotations

from tensorlab.dialects.shape.dialect import WITNESS, shape
from tensorlab.dialects.shape.rules import surely_broadcastable
from tensorlab.dialects.shape.static import known_extents, may_be_error
from tensorlab.ir import Block, Op, Region, Value, single_number
from tensorlab.rewrite import OpRule, Rewriter, rule

_ON_SHAPES = ("shape.cstr_broadcastable", "shape.cstr_eq")


def _passing(builder: Rewriter) -> Value:
    return builder.constant(True, WITNESS, shape)


def _is_true(value: Value, builder: Rewriter) -> bool:
    return single_number(builder.constant_of(value)) is True


def _implies(stronger: Op | None, weaker: Op | None) -> bool:
    """What holds of some shapes holds of fewer."""
    if not (stronger and weaker and stronger.name == weaker.name in _ON_SHAPES):
        return False
    return set(weaker.operands) <= set(stronger.operands)


@rule("shape.cstr_broadcastable")
def broadcastable_holds(op: Op, builder: Rewriter) -> Value | None:
    return _passing(builder) if surely_broadcastable(op, builder) else None


@rule("shape.cstr_eq")
def equality_holds(op: Op, builder: Rewriter) -> Value | None:
    shapes = {value: known_extents(value, builder) for value in op.operands}
    distinct = {value if extents is None or None in extents else extents for value, extents in shapes.items()}
    return _passing(builder) if len(distinct) < 2 and not may_be_error(op.operands, builder) else None


@rule("shape.cstr_require(condition)")
def requirement_holds(condition: Value, builder: Rewriter) -> Value | None:
    return _passing(builder) if _is_true(condition, builder) else None


@rule("shape.assuming_all")
def fewer_witnesses(op: Op, builder: Rewriter) -> Op | Value | None:
    """Flattens nested conjunctions, and drops the witnesses that are true or that another implies."""
    kept: dict[Value, Op | None] = {}
    for operand in op.operands:
        nested = builder.definition(operand)
        for witness in nested.operands if nested and nested.decl is op.decl else [operand]:
            source = builder.definition(witness)
            if single_number(builder.constant_of(witness)) is False:
                return witness
            if not _is_true(witness, builder) and not any(_implies(other, source) for other in kept.values()):
                kept = {value: other for value, other in kept.items() if not _implies(source, other)}
                kept[witness] = source
    if len(kept) < 2:
        return next(iter(kept), None) or _passing(builder)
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

    return op.with_regions(tuple(region.with_blocks(map(pruned, region.blocks)) for region in op.regions))


@rule("shape.assuming(witness)")
def assuming_true(witness: Value, op: Op, builder: Rewriter) -> tuple[Value, ...] | None:
    return builder.inline(op.body) if _is_true(witness, builder) else None


@rule("shape.assuming")
def unused_results(op: Op, builder: Rewriter) -> list[Value] | None:
    *ops, end = op.body.ops
    used = {result: value for result, value in zip(op.results, end.operands, strict=True) if builder.uses(result)}
    if len(used) == len(op.results):
        return None
    region = Region((op.body.with_ops([*ops, end.replace(operands=used.values())]),))
    new = dict(zip(used, builder.create(op.decl, op.operands, attrs=op.attrs, regions=[region]).results, strict=True))
    return [new.get(result) or Value(result.type) for result in op.results]


shape.rules += [
    broadcastable_holds,
    equality_holds,
    requirement_holds,
    fewer_witnesses,
    OpRule("implied_constraints", "function", _implied_constraints),
    assuming_true,
    unused_results,
]
