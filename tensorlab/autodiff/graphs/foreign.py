"""The gradients of the StableHLO ops in an `nn` graph, which an imported model has wherever `nn` lacks an op."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial

from tensorlab import ir
from tensorlab.autodiff.graphs.rules import Forward, Gradients, Rule
from tensorlab.dialects.nn.tensors import Tensor
from tensorlab.ir import Builder, Cloner, Module, Op, Value
from tensorlab.ir.builder import splice
from tensorlab.rewrite import Log, OpRule, Rewriter, apply, rewrite_greedily

Differentiate = Callable[[Module, str, Sequence[int]], Module]
"""`tl.grad` for a graph of StableHLO."""


def _extreme(wins: str, op: Forward, g: Tensor) -> Gradients:
    """A tie gives half to each."""
    a, b = op.lhs, op.rhs
    shared = g.where(a == b, g * 0.5)
    return [shared.where(b.apply(wins, a), 0), shared.where(a.apply(wins, b), 0)]


RULES: dict[str, Rule] = {
    "stablehlo.logistic": lambda op, g: g * op.result * (1 - op.result),
    "stablehlo.maximum": partial(_extreme, "gt"),
    "stablehlo.minimum": partial(_extreme, "lt"),
}
"""The commonest, in `nn`. Any other op is differentiated on its own, as a graph of StableHLO."""


def stops_gradient(op: Op) -> bool:
    return op.name == "stablehlo.composite" and op["name"] == "jax.lax.stop_gradient"


def pulled_back(
    op: Op,
    module: Module,
    constants: Mapping[Value, Op],
    wrt: Sequence[Value],
    cotangents: Sequence[Value],
    builder: Builder,
    differentiate: Differentiate,
) -> Sequence[Value]:
    """Adds the ops for the gradients of `wrt`. Constants stay beside the op, since a loop is counted by them."""
    taken = [value for value in ir.free_values(op) if value not in constants]
    alone = Builder(op.location)

    def body(*args: Value) -> Sequence[Value]:
        ops = [*(constants[value] for value in ir.free_values(op) if value in constants), op]
        alone.ops += Cloner(zip(taken, args, strict=True)).ops(ops)
        return alone.ops[-1].results

    alone.function("alone", ir.types_of(taken), body)
    helpers = [each.replace(attrs={"sym_visibility": "private"}) for each in module.ops if each.name == "func.func"]
    program = apply(Module(module.with_ops([*alone.ops, *helpers]).op), "symbol-dce,convert-nn-to-stablehlo")
    gradient = differentiate(program, "alone", [*map(taken.index, wrt)])
    block = rewrite_greedily(gradient, [OpRule("open", "stablehlo.composite", _opened)], Log())["alone"].body
    return splice(block, [*taken, *cotangents], builder)


def _opened(op: Op, rewriter: Rewriter) -> Sequence[Value]:
    return rewriter.inline(Cloner().region(rewriter.symbol(op["decomposition"]).regions[0]).entry, op.operands)
