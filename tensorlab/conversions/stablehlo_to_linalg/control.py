"""Control flow as that of `scf` and `func`. The regions keep their ops, for the other rules to convert."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

from tensorlab import ir
from tensorlab.ir import Op, Region, Value
from tensorlab.rewrite import Rewriter, rule


@rule("stablehlo.composite")
def composite_as_call(op: Op, builder: Rewriter) -> Op:
    return builder.create(
        "func.call", op.operands, attrs={"callee": op["decomposition"]}, results=ir.types_of(op.results)
    )


@rule("stablehlo.if | stablehlo.case")
def structured_branch(op: Op, builder: Rewriter) -> Op:
    """An index that is out of range chooses the last case, so that one is the default."""
    chosen = builder.create("tensor.extract", op.operands, results=op.operands[0].type.scalar).result
    regions = [builder.region([], partial(builder.inline, region.entry), "scf.yield") for region in op.regions]
    types = ir.types_of(op.results)
    if op.name == "stablehlo.if":
        return builder.create("scf.if", [chosen], regions=regions, results=types)
    *cases, default = regions
    number = builder.create("arith.index_cast", [chosen], results=ir.index).result
    attrs = {"cases": list(range(len(cases)))}
    return builder.create("scf.index_switch", [number], attrs=attrs, regions=[default, *cases], results=types)


@rule("stablehlo.while")
def structured_while(op: Op, builder: Rewriter) -> Op:
    test, body = (region.entry for region in op.regions)

    def before(*carried: Value) -> Sequence[Value]:
        (holds,) = builder.inline(test, carried)
        return [builder.create("tensor.extract", [holds], results=ir.i1).result, *carried]

    def region(fill: Callable[..., Sequence[Value]], end: str) -> Region:
        return builder.region([Value(arg.type, arg.name) for arg in body.args], fill, end)

    regions = [region(before, "scf.condition"), region(lambda *carried: builder.inline(body, carried), "scf.yield")]
    return builder.create("scf.while", op.operands, results=ir.types_of(op.results), regions=regions)


RULES = [composite_as_call, structured_branch, structured_while]
