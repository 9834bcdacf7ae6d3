"""Names for the costly ops of a model, by which a pass is told where to act. Like layers have one name."""

from __future__ import annotations

from collections.abc import Callable

from tensorlab.dialects.stablehlo.checks import type_of
from tensorlab.dialects.stablehlo.convolution import layout_of
from tensorlab.dialects.stablehlo.sizes import is_static
from tensorlab.ir import Error, Module, Op
from tensorlab.rewrite import Log, PatternRule, rewrite_greedily

KINDS = "product", "convolution", "depthwise", "pooling", "reduction"

_KIND_OF = {
    "stablehlo.dot_general": "product",
    "stablehlo.convolution": "convolution",
    "stablehlo.reduce_window": "pooling",
    "stablehlo.reduce": "reduction",
}


def layer_kind(op: Op) -> str | None:
    """One of `KINDS`, if the op is of one and its sizes are known."""
    kind = _KIND_OF.get(op.name)
    if kind is None or not is_static(op):
        return None
    if kind == "convolution" and op["feature_group_count"] > 1:
        depth = type_of(op.operands[1]).static_shape[layout_of(op["dimension_numbers"], "kernel")[1]]
        return "depthwise" if depth == 1 else kind
    return kind


def site_of(op: Op) -> str | None:
    """The kind and the shapes of the operands, as in `product:128x384*384x1536`."""
    shapes = (shape for value in op.operands if (shape := type_of(value).static_shape))
    return (kind := layer_kind(op)) and f"{kind}:{'*'.join('x'.join(map(str, shape)) for shape in shapes)}"


def chooser(at: str) -> Callable[[Op], bool]:
    """Reads a pass's option `at`: kinds and sites, with commas between them. If it is empty, all are chosen."""
    names = set(filter(None, at.split(","))) or set(KINDS)
    for name in sorted(names):
        if (kind := name.partition(":")[0]) not in KINDS:
            raise Error(f"'{kind}' is no kind of layer. The kinds are {', '.join(KINDS)}.")
    return lambda op: layer_kind(op) in names or site_of(op) in names


def rewrite_at(at: str, rule: PatternRule, module: Module, log: Log) -> Module:
    return rewrite_greedily(module, [rule.where(chooser(at))], log)
