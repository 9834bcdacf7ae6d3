"""The `stablehlo-channels-last` pass.

Each convolution gets a transpose on either side. The one after it then sinks through the ops that follow, until it
meets its inverse before the next convolution, or an op that needs the old order.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from tensorlab.dialects.stablehlo import rules
from tensorlab.dialects.stablehlo.checks import shape_of, type_of
from tensorlab.dialects.stablehlo.dialect import is_hlo
from tensorlab.ir import Module, Op, Value
from tensorlab.passes.cse import cse
from tensorlab.passes.stablehlo import layout_rules
from tensorlab.passes.stablehlo.convolutions import CONVOLUTION, channels_last_orders
from tensorlab.passes.stablehlo.elementwise import Elementwise, is_on_known_tensors
from tensorlab.passes.stablehlo.layout_rules import reshaped
from tensorlab.passes.stablehlo.permuting import PERMUTED, Permuted, in_order, restored
from tensorlab.passes.stablehlo.products import DOT
from tensorlab.passes.stablehlo.sites import chooser
from tensorlab.passes.stablehlo.views import View
from tensorlab.rewrite import Log, OpRule, Rewriter, rewrite_greedily, rule

_VIEWS = "stablehlo.transpose", "stablehlo.reshape"
_TIDYING = [*rules.UNCHANGED_TYPES, rules.dimensions_stay_in_place, rules.merge_reshapes, *layout_rules.RULES]


def channels_last(module: Module, log: Log, *, at: str = "") -> Module:
    """Puts the channels of convolutions last (NHWC, with HWIO kernels), and keeps them there in the ops between.

    Transposes are left at the arguments, the results and the kernels; `stablehlo-fold-weights` removes those of
    constant kernels. They also stay around a loop, a sort, or a function with a derivative rule of your own. Sums may
    round differently.

    `at` restricts the pass to some convolutions, by kind or by the shapes of their operands, as in
    `stablehlo-native-layers`.
    """
    is_chosen = chooser(at)
    layout = _Layout(module, [op for op in module.walk() if _has_other_layout(op) and is_chosen(op)])
    sinking = OpRule("sink_transpose", is_hlo, layout.sink)
    after = rewrite_greedily(module, [rule(CONVOLUTION)(layout.put_channels_last), sinking], log)
    if after is module:
        return module
    return cse(rewrite_greedily(layout.elementwise.finish(after, log), _TIDYING, log), log)


def _has_other_layout(op: Op) -> bool:
    is_convolution = op.name == CONVOLUTION and is_on_known_tensors(op)
    return is_convolution and any(order != sorted(order) for order in channels_last_orders(op))


def _numbers(rank: int) -> dict[str, object]:
    image = {"batch_dimension": 0, "spatial_dimensions": range(1, rank - 1), "feature_dimension": rank - 1}
    return {
        **{f"{tensor}_{name}": dims for tensor in ("input", "output") for name, dims in image.items()},
        "kernel_spatial_dimensions": range(rank - 2),
        "kernel_input_feature_dimension": rank - 2,
        "kernel_output_feature_dimension": rank - 1,
    }


class _Layout:
    def __init__(self, module: Module, convolutions: list[Op]) -> None:
        self.elementwise, self.waiting = Elementwise(module), {op.result for op in convolutions}
        self.done: set[Value] = set()
        """The results of the ops that were made here."""
        self.transposed: set[Value] = set()
        """What the program itself transposes on the way to a convolution. Those transposes sink too."""
        feeding = {op["lhs"] for op in convolutions}
        for op in reversed(list(module.walk())):
            if not feeding.isdisjoint(op.results) and self._passes_order_on(op):
                feeding.update(op.operands)
                if op.name in _VIEWS:
                    self.transposed.add(op["operand"])

    def _passes_order_on(self, op: Op) -> bool:
        return op.name in _VIEWS or (op.name in PERMUTED and op.name != DOT) or self.elementwise.accepts(op)

    def put_channels_last(self, op: Op, builder: Rewriter) -> list[Value] | None:
        if op.result not in self.waiting or not _has_other_layout(op):
            return None
        *orders, order = channels_last_orders(op)
        new = op.replace(
            operands=[in_order(value, each, builder) for value, each in zip(op.operands, orders, strict=True)],
            results=[Value(type_of(op.result).with_shape(shape_of(op.result)[dim] for dim in order))],
            attrs={"dimension_numbers": _numbers(len(order))},
            location=builder.location,
        )
        return self._restored(Permuted(builder.add(new).results, order), builder)

    def sink(self, op: Op, builder: Rewriter) -> list[Value] | None:
        if not self.done.isdisjoint(op.results) or not is_on_known_tensors(op):
            return None
        views = dict(self._permuted_operands(op, builder))
        if not views:
            return None
        if op.name == "stablehlo.transpose":
            return [views[0].transposed(op["permutation"]).built(builder)]
        is_elementwise = self.elementwise.accepts(op)
        for position, view in views.items():
            if len(order := view.order) == len(view.dims):
                if is_elementwise:
                    shape = [shape_of(op.result)[dim] for dim in order]
                    new = self.elementwise.resized(op, shape, partial(in_order, order=order, builder=builder), builder)
                    return self._restored(Permuted([new], order), builder)
                if permuted := op.name in PERMUTED and PERMUTED[op.name](op, position, order, builder):
                    return self._restored(permuted, builder)
        view = next(iter(views.values()))
        return self._split(op, view, builder) if is_elementwise or op.name == "stablehlo.reduce" else None

    def _permuted_operands(self, op: Op, builder: Rewriter) -> Iterator[tuple[int, View]]:
        """A broadcast takes any order for nothing, so it comes last."""
        views = [(at, View.of(value, builder)) for at, value in enumerate(op.operands)]
        for at, view in sorted(views, key=lambda pair: _is_broadcast(builder.definition(pair[1].source))):
            if view.is_permuted and (view.source in self.done or view.source in self.transposed):
                yield at, view

    def _split(self, op: Op, view: View, builder: Rewriter) -> list[Value]:
        """Dimensions that were merged from parts that lie apart, as in a group norm, are taken apart again."""
        shape = [run.size for run in view.runs]
        change = partial(reshaped, shape=shape, builder=builder)
        if op.name != "stablehlo.reduce":
            return [reshaped(self.elementwise.resized(op, shape, change, builder), shape_of(op.result), builder)]
        is_reduced = [dim in op["dimensions"] for dim, runs in enumerate(view.dims) for _ in runs]
        dims = [dim for dim in range(len(shape)) if is_reduced[dim]]
        results = builder.stablehlo.reduce(
            [*map(change, op["inputs"])], op["init_values"], dimensions=dims, body=op["body"]
        )
        return [reshaped(new, shape_of(old), builder) for new, old in zip(results, op.results, strict=True)]

    def _restored(self, permuted: Permuted, builder: Rewriter) -> list[Value]:
        self.done.update(permuted.results)
        return restored(permuted, builder)


def _is_broadcast(op: Op | None) -> bool:
    return op is not None and "broadcast" in op.decl.traits
