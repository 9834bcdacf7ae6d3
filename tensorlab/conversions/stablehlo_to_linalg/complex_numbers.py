"""What each element-wise op does to complex numbers."""

from __future__ import annotations

from tensorlab.dialects.complex.counterparts import ON_NUMBERS
from tensorlab.ir import Builder, Op, UnsupportedError, Value

_OPS = ON_NUMBERS | {"chlo.conj": "complex.conj", "chlo.tan": "complex.tan"}
_COMPARISONS = {"EQ": "complex.eq", "NE": "complex.neq"}


def on_complex(builder: Builder, name: str, op: Op, *xs: Value) -> Value:
    """`name` is that of the op, or of a step in it."""
    if name in _OPS:
        return builder.create(_OPS[name], xs).result
    if name == "stablehlo.compare" and op["comparison_direction"] in _COMPARISONS:
        return builder.create(_COMPARISONS[op["comparison_direction"]], xs).result
    if name == "chlo.square":
        return builder.create("complex.mul", xs * 2).result
    if name == "stablehlo.logistic":
        one, ops = builder.constant(1, xs[0].type, "complex"), builder.complex
        return builder.create("complex.div", [one, ops.add(one, ops.exp(ops.neg(*xs)))]).result
    raise UnsupportedError(f"cannot become loops over elements of type {xs[-1].type}.")
