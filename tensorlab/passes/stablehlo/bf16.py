"""The `stablehlo-dots-to-bf16` pass."""

from __future__ import annotations

from tensorlab.dialects.stablehlo.checks import type_of
from tensorlab.dialects.stablehlo.contractions import NARROWED
from tensorlab.ir import UNIT, Module, Op, Value, all_ops, bf16, f32
from tensorlab.ir.uses import symbols_reached
from tensorlab.rewrite import Log, Rewriter, rewrite_greedily, rule


def _under_derivative_rules(module: Module) -> set[Value]:
    """The values in the decompositions of JAX's composites. A rule no longer fits a function that rounds otherwise."""
    composites = [op for op in module.walk() if op.name == "stablehlo.composite" and op["name"].startswith("jax.")]
    return {result for op in all_ops(symbols_reached(composites, module.symbols.get)) for result in op.results}


def _narrowed(value: Value, builder: Rewriter) -> Value:
    source = builder.definition(value)
    if source and source.name == "stablehlo.convert" and source.operands[0].type.scalar is bf16:
        return source.operands[0]
    narrow: Value = builder.stablehlo.convert(value, results=type_of(value).with_scalar(bf16))
    return narrow


def dots_to_bf16(module: Module, log: Log) -> Module:
    """Rounds the f32 operands of matrix products and convolutions to bf16. They still accumulate in f32.

    Results keep two or three digits, so `tl.check` needs a tolerance such as `rtol=0.02`. Gradients pass through the
    conversions, and are rounded too. The pass leaves alone an op that asks for an algorithm or for more than the
    default precision. It also leaves a function that has its own derivative rule, which would no longer fit it.

    Each changed op is marked `tensorlab.narrowed`. On a CPU, the `jax` backend widens the operands of such a product
    again, because the XLA of JAX 0.10 cannot run a bf16 product with an f32 result in every layout. So on a CPU the
    pass shows what bf16 does to a model's accuracy, but cannot speed up its products. A model's own bf16 products go to
    XLA as they are.
    """
    protected = _under_derivative_rules(module)

    @rule("stablehlo.dot_general | stablehlo.convolution")
    def narrow_operands(op: Op, builder: Rewriter) -> Op | None:
        is_f32 = all(value.type.scalar is f32 for value in (*op.operands, op.result))
        is_exacting = "algorithm" in op.attrs or set(op["precision_config"] or ()) - {"DEFAULT"}
        if not is_f32 or is_exacting or op.result in protected:
            return None
        operands = [_narrowed(value, builder) for value in op.operands]
        return op.replace(operands=operands, attrs={NARROWED: UNIT}, location=builder.location)

    return rewrite_greedily(module, [narrow_operands], log)
