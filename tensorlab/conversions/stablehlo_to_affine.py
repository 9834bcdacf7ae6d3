"""The `convert-stablehlo-to-affine` pass: the whole way from tensors to loops."""

from __future__ import annotations

from tensorlab.conversions.linalg_to_loops import SIMPLIFICATIONS, lowered, needs_loops, prepared
from tensorlab.conversions.stablehlo_to_linalg import convert_stablehlo_to_linalg
from tensorlab.ir import Module
from tensorlab.passes.cse import cse
from tensorlab.passes.linalg.fusion import fusion_rules
from tensorlab.rewrite import Log, rewrite_greedily


def convert_stablehlo_to_affine(module: Module, log: Log) -> Module:
    """Turns the ops on tensors into nests of `affine` loops over memrefs, which can be scheduled.

    It does the work of `convert-stablehlo-to-linalg`, `linalg-fuse-elementwise-ops` and
    `convert-linalg-to-affine-loops`, and also fuses paddings and the element-wise ops of `arith` and `math`.
    """
    if not any(map(needs_loops, module.ops)):
        return module
    module = prepared(module, log)
    if any(op.name == "loop.read_slice" for op in module.walk()):  # Whole-array Python reads an array at each mention.
        module = cse(module, log)
    module = convert_stablehlo_to_linalg(module, log)
    return lowered(rewrite_greedily(module, [*SIMPLIFICATIONS, *fusion_rules(module)], log), log)
