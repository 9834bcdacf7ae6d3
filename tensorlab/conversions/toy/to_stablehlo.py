"""The `convert-toy-to-stablehlo` pass."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tensorlab.conversions.toy.common import convert_functions, origin
from tensorlab.ir import Block, Builder, Module, Op, Value
from tensorlab.rewrite import Log

_NAME = "convert-toy-to-stablehlo"


def convert_toy_to_stablehlo(module: Module, log: Log) -> Module:
    """Turns Toy's functions into `func` and `stablehlo` ops. Only `toy.print` stays.

    Every shape must be known: run `inline,canonicalize,toy-shape-inference` first.
    """
    return convert_functions(module, log, _NAME, _convert)


def _reshape(builder: Builder, op: Op, x: Any) -> Any:
    if x.type.rank:
        return builder.stablehlo.reshape(x, results=op.result.type)
    return builder.stablehlo.broadcast_in_dim(x, broadcast_dimensions=[], results=op.result.type)


_CONVERSIONS: dict[str, Callable[..., Any]] = {
    "toy.constant": lambda builder, op: builder.stablehlo.constant(value=op.attr("value")),
    "toy.add": lambda builder, op, a, b: builder.stablehlo.add(a, b),
    "toy.mul": lambda builder, op, a, b: builder.stablehlo.multiply(a, b),
    "toy.transpose": lambda builder, op, x: builder.stablehlo.transpose(x, permutation=range(x.type.rank)[::-1]),
    "toy.reshape": _reshape,
    "toy.cast": lambda builder, op, x: x,
    "toy.print": lambda builder, op, x: builder.toy.print(x),
    "toy.return": lambda builder, op, *results: builder.func.return_(*results),
}


def _convert(body: Block) -> Block:
    builder, values = Builder(), dict[Value, Value](zip(body.args, body.args, strict=True))
    for op in body.ops:
        builder.location = origin(op, _NAME)
        made = _CONVERSIONS[op.name](builder, op, *(values[operand] for operand in op.operands))
        values.update(dict.fromkeys(op.results, made))
    return body.with_ops(builder.ops)
