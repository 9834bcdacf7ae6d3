"""Reading the pass's `shapes` option: what types the function's arguments get."""

from __future__ import annotations

import re

from tensorlab import ir
from tensorlab.dialects._shaped import joined
from tensorlab.ir import Error, Op, ShapedType, Type, Value
from tensorlab.passes.shape.specialize.knowledge import CASTS

_SHAPE = re.compile(r"(\?|\d{1,18})(x(\?|\d{1,18}))*", re.ASCII)


def argument_types(function: Op, shapes: str) -> list[Type]:
    args = function.body.args
    if not shapes.strip():
        return list(ir.types_of(args))
    shaped, items = [arg for arg in args if type(arg.type) in CASTS], [item.strip() for item in shapes.split(",")]
    if len(items) != len(shaped):
        raise Error(
            f"@{function.symbol} has {ir.counted(len(shaped), 'argument')} with a shape,"
            f" {ir.listed(ir.types_of(shaped))}, but shapes={shapes} gives {len(items)}.",
            function.location,
        )
    given = {arg: _refined(function, arg, item) for arg, item in zip(shaped, items, strict=True)}
    return [given.get(arg, arg.type) for arg in args]


def argument_name(function: Op, arg: Value) -> str:
    return f"%{arg.name}" if arg.is_named else f"%arg{function.body.args.index(arg)}"


def _refined(function: Op, arg: Value, item: str) -> Type:
    assert isinstance(arg.type, ShapedType)
    if item == "_":
        return arg.type
    if item != "scalar" and not _SHAPE.fullmatch(item):
        raise Error(
            f"cannot read {item!r} as a shape. Write 2x3, ?x3 to leave a size open, scalar, or _ for no change."
        )
    dims = () if item == "scalar" else tuple(None if size == "?" else int(size) for size in item.split("x"))
    if not ir.compatible_shapes(arg.type.dims, dims):
        message = f"the shape {item} does not fit {argument_name(function, arg)} of @{function.symbol}, a {arg.type}."
        raise Error(message, function.location)
    return arg.type.with_shape(joined(arg.type.dims, dims))
