"""The `convert-nn-to-stablehlo` pass."""

from __future__ import annotations

from collections.abc import Hashable, Sequence

from tensorlab.ir import Block, Cloner, Error, Module, Op, OpDecl, UnsupportedError, Value
from tensorlab.rewrite import Log, Rewriter, Rule, register, rewrite_greedily

_NAME = "convert-nn-to-stablehlo"


@register(_NAME)
def convert_nn_to_stablehlo(module: Module, log: Log) -> Module:
    """Replaces each `nn` op by the StableHLO that its JAX rule traces to. Drops go, and fused groups are opened.

    What needs more than one device's plain tensors stays: `nn.all_reduce`, and the `nn.quantize` and
    `nn.dequantize` of a quantised tensor that crosses the edge of a function or a region.
    """
    return rewrite_greedily(module, [_Conversion()], log)


class _Conversion(Rule):
    name = _NAME

    def __init__(self) -> None:
        self.blocks: dict[Hashable, Block] = {}

    def suits(self, decl: OpDecl) -> bool:
        # A quantize is converted with each dequantize that reads it, so that every step leaves a valid program.
        return decl.name.startswith("nn.") and "terminator" not in decl.traits and decl.name not in _LEFT

    def attempt(self, op: Op, rewriter: Rewriter) -> Sequence[Value] | None:
        rewriter.start(op, self.name)
        if "drop" in op.decl.traits:
            return ()
        if "fused" in op.decl.traits:
            return rewriter.inline(op.body)
        if op.name != "nn.dequantize":
            return self.expand(op, op.operands, rewriter)
        source = rewriter.definition(op["x"])
        if source is None or source.name != "nn.quantize":
            return None
        return self.expand(op, self.expand(source, source.operands, rewriter), rewriter)

    def expand(self, op: Op, operands: Sequence[Value], rewriter: Rewriter) -> Sequence[Value]:
        if op.signature not in self.blocks:
            self.blocks[op.signature] = _traced(op)
        block = self.blocks[op.signature]
        *ops, end = Cloner(zip(block.args, operands, strict=True), lambda _: rewriter.location).ops(block.ops)
        for each in ops:
            rewriter.add(each)
        return end.operands


_LEFT = ("nn.all_reduce", "nn.quantize")


def _traced(op: Op) -> Block:
    from tensorlab.dialects.nn.jax_rules.lowering import lowered

    try:
        return lowered(op)
    except Error as error:
        raise UnsupportedError(f"'{op.name}' {error.message}", op.location) from None
