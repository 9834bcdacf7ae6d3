"""The `stablehlo-push-slices` pass.

What each value's users read is found from the last op to the first. An op is then replaced by the part that is read,
padded to the old shape. Its users take the part in their turn, and the padding goes with the last of them.
"""

from __future__ import annotations

from collections import defaultdict

from tensorlab import ir
from tensorlab.dialects.stablehlo import stablehlo
from tensorlab.dialects.stablehlo.checks import shape_of, type_of
from tensorlab.ir import Module, Op, Value
from tensorlab.passes.stablehlo.elementwise import Elementwise
from tensorlab.passes.stablehlo.layout_rules import padded, ranges_of
from tensorlab.passes.stablehlo.parts import Box, Need, Parts, around, can_have_parts, whole
from tensorlab.rewrite import Log, OpRule, Rewriter, rewrite_greedily


def push_slices(module: Module, log: Log) -> Module:
    """Computes only what slices keep: for the last token's scores, only that token's row after the last attention.

    Slices move up through element-wise ops, products, reshapes, and reductions, pads or concatenations along other
    dimensions. An op with several users computes the least box that holds what they all read.

    So `f(x)[:, -1]` becomes `f(x[:, -1])`. Sums may round differently.
    """
    parts = Parts(Elementwise(module))
    needs = _needs(module, parts)

    def narrow(op: Op, builder: Rewriter) -> Value | None:
        if len(op.results) != 1 or not (need := needs.pop(op.result, None)):
            return None
        if need.result == whole(op.result):  # A slice, where the demand starts.
            return parts.get(op["operand"], ranges_of(op), builder) if op["operand"] in parts.made else None
        part, zero = parts.compute(op, need, builder), builder.constant(0, type_of(op.result).with_shape(()), stablehlo)
        edges = [
            (at[0], size - at[-1] - 1, at.step - 1) for at, size in zip(need.result, shape_of(op.result), strict=True)
        ]
        return padded(part, zero, edges, builder)

    rule = OpRule("compute-part", lambda decl: bool(decl.results), narrow)
    return parts.elementwise.finish(rewrite_greedily(module, [rule], log), log)


def _needs(module: Module, parts: Parts) -> dict[Value, Need]:
    uses, read, needs = ir.use_counts(module.ops), defaultdict[Value, list[Box]](list), dict[Value, Need]()
    for op in filter(can_have_parts, reversed(list(module.walk()))):
        boxes = read[op.result]
        need = parts.need(op, around(boxes)) if len(boxes) == uses[op.result] > 0 else None
        if not need and op.name == "stablehlo.slice":
            need = Need(whole(op.result), [ranges_of(op)])
        if need:
            needs[op.result] = need
            for value, box in zip(op.operands, need.operands, strict=True):
                read[value].append(box)
    return needs
